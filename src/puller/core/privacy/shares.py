"""How much of a record or a list is the erased person's, once we know who is in each value."""

from dataclasses import dataclass
from typing import Any

from .. import keys
from ..json_tree import embedded_json
from .mentions import is_distinctive
from .ownership import WRAPPERS, Field
from .recognise import Owner, Recogniser


@dataclass
class Found:
    """Who is in a value. The person is in it only as long as it is still to be blanked."""

    person: bool = False
    others: bool = False


def share_of_record(
    node: Any, found: dict[Any, Found], fields: dict[Any, Field], owner: Owner
) -> list[Any] | None:
    """The fields to blank, or None if the whole record is the person's."""
    # A stray address, such as an editor's, makes no second person. A nested record does.
    shared = {
        key
        for key, each in found.items()
        if each.others
        and (each.person or (type(node) is dict and _is_nested_record(node[key], fields[key])))
    }
    if not shared:
        return None
    return [
        key
        for key in fields
        if found.get(key, Found()).person or (owner is Owner.PERSON and key not in shared)
    ]


def share_of_list(elements: list[Any], found: dict[Any, Found]) -> list[Any] | None:
    """The person's elements of a batch, or None if it is all theirs, as a row's cells are."""
    mentions = [index for index, each in found.items() if each.person]
    if any(each.others for each in found.values()):
        return mentions
    rest = (element for index, element in enumerate(elements) if index not in mentions)
    is_batch = any(_could_be_somebody_else(element, elements[mentions[0]]) for element in rest)
    return mentions if is_batch else None


def share_of_columns(
    who: Recogniser, record: dict[str, Any], fields: dict[Any, Field]
) -> list[tuple[list[Any], int]] | None:
    """An Aggregate node gives a list for each field. The person's place in each, as list and index.

    None unless the record's own keys are such lists, with the person and somebody else in them.
    """
    columns = {name: value for name, value in record.items() if type(value) is list}
    own = [name for name, its_field in fields.items() if its_field.is_own]
    if columns.keys().isdisjoint(own) or any(
        any(fields[name].keys_in(record[name])) for name in own if name not in columns
    ):
        return None
    is_erased = {
        (name, row): bool(who.tombstone_of(key, text))
        for name, column in columns.items()
        for row, cell in enumerate(column)
        for key, text in fields[name].keys_in(cell)
        if name in own and (key.kind != "id" or is_distinctive(key.value))
    }
    persons = [place for place, erased in is_erased.items() if erased]
    with_others = {name for (name, _), erased in is_erased.items() if not erased}
    if not any(name in with_others for name, _ in persons):
        return None
    # The node leaves empty values out, so only the longest lists are sure to be in step.
    longest = max(map(len, columns.values()))
    rows = {row for name, row in persons if len(columns[name]) == longest}
    beside = [(name, row) for name in columns if len(columns[name]) == longest for row in rows]
    return [
        (columns[name], row) for name, row in persons + beside if is_erased.get((name, row), True)
    ]


def _is_nested_record(value: Any, its_field: Field) -> bool:
    if type(value) is str:
        return embedded_json(value) is not None
    return type(value) in (dict, list) and not (its_field.is_own and _is_wrapper(value))


def _is_wrapper(value: Any) -> bool:
    """Whether an object or a list only wraps a value, and is no record."""
    if type(value) is list:
        return all(type(each) not in (dict, list) or _is_wrapper(each) for each in value[:10])
    return type(value) is dict and not WRAPPERS.isdisjoint(value)


def _could_be_somebody_else(element: Any, persons: Any) -> bool:
    """Of an element that stands in a list beside the person's, and holds no key that we know."""
    if type(element) is dict and type(persons) is dict:
        return not element.keys().isdisjoint(persons)
    if type(element) in (dict, list):
        return True
    # Cells of a row differ in shape. In a list of numbers or ids they are alike.
    return _shape(element) == _shape(persons)


def _shape(value: Any) -> tuple[bool, bool, bool]:
    text = str(value)
    return "@" in text, len(keys.digits_of(text)) >= 7, any(map(str.isalpha, text))
