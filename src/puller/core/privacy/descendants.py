"""What is left of a person in a payload once their keys are gone, and still tells of them."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from ..json_tree import dig
from ..n8n.lineage import Item, Lineage
from .mentions import ERASED

NAME_FIELD = re.compile(r"(full|lead|contact|customer|first|last|sur)?[ _-]?name", re.I)


def full_names(record: dict[str, Any]) -> set[str]:
    """One word is too likely to be somebody else's name as well."""
    names = {
        (match[1] or "").lower(): value.strip()
        for key, value in record.items()
        if type(value) is str and (match := NAME_FIELD.fullmatch(key))
    }
    last = names.pop("last", None) or names.pop("sur", "")
    joined = f"{names.pop('first', '')} {last}".strip()
    return {name for name in (joined, *names.values()) if " " in name}


def blank_names(names: set[str], places: list[tuple[Any, Any]]) -> None:
    """Each place is an object or a list, and the key of a text in it."""
    for name in sorted(names, reverse=True):
        pattern = re.compile(rf"(?<![\w-]){re.escape(name)}(?![\w-])", re.I)
        for node, key in places:
            if type(dig(node, key)) is str:
                node[key] = pattern.sub(ERASED, node[key])


def blank_descendants(payload: Any, has_others: Callable[[Any], bool]) -> None:
    """What a node made of the person's item alone, such as a lookup's answer, is theirs too."""
    lineage = Lineage(payload)
    blanked = []
    for item, parent in _only_children(lineage):
        entry = lineage.entry(item)
        if lineage.json(parent) == {ERASED: True} and type(entry) is dict and not has_others(entry):
            blanked.append(entry.get("json"))
            _blank(entry)
    # A loop, and a node that has yet to run, hold second copies of items.
    for entry in _entries(dig(payload, "data", "executionData")):
        if entry["json"] in blanked:
            _blank(entry)


def _only_children(lineage: Lineage) -> Iterator[tuple[Item, Item]]:
    """Each item that a node made one for one, with its parent. Earlier ones come first."""
    for node, run in lineage.in_order():
        items = lineage.all_outputs(node, run)
        if len(items) == 1 and len(lineage.inputs(node, run)) > 1:
            continue  # n8n may pair a summary of many items with the first of them
        parents_of = {item: tuple(lineage.parents(item)) for item in items}
        children = Counter(parents_of.values())
        for item, parents in parents_of.items():
            if len(parents) == children[parents] == 1:
                yield item, parents[0]


def _entries(tree: Any) -> Iterator[dict[str, Any]]:
    pending = [tree]
    while pending:
        node = pending.pop()
        if type(node) is dict and "json" in node:
            yield node
        elif type(node) in (dict, list):
            pending += node.values() if type(node) is dict else node


def _blank(entry: dict[str, Any]) -> None:
    entry["json"] = {ERASED: True}
    entry.pop("binary", None)
