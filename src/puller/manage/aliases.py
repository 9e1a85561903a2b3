"""The other emails and phones of a lead: its key's other candidates, and what stands beside it."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ..core import values
from ..core.derive.lead_events import Trouble, read
from ..core.derive.matching import Match
from ..core.privacy.mentions import EMAIL, ERASED, PHONE
from ..core.privacy.ownership import part_named


def keys_of(match: Match) -> tuple[str | None, set[str]]:
    """The lead key of a matched item, and its aliases."""
    found = []
    for candidate in match.rule["key"]:
        with suppress(Trouble):
            if (value := read(match, candidate)) and ERASED not in value:
                found.append((value, candidate))
    if not found:
        return None, set()
    key, candidate = found[0]
    aliases = {value for value, _ in found if is_contact(value)}
    for record in _objects(match.items[candidate.get("from")]):
        contacts = set(_own_contacts(record))
        as_text = (values.text(v) for v in record.values() if isinstance(v, str | int))
        if key in contacts or (candidate["as"] == "text" and key in as_text):
            aliases |= contacts
    return key, aliases - {key}


def is_contact(value: str) -> bool:
    """Not a filler such as 0000000000, which strangers share."""
    return bool(EMAIL.fullmatch(value) or (PHONE.fullmatch(value) and len(set(value)) > 2))


def _own_contacts(record: dict[str, Any]) -> Iterator[str]:
    for name, value in record.items():
        part = part_named(name, {})
        if part.holds and part.plain and isinstance(value, str | int):
            contact = values.NORMALISERS[part.holds](value)
            if contact and is_contact(contact):
                yield contact


def _objects(item: Any) -> Iterator[dict[str, Any]]:
    pending = [item]
    while pending:
        node = pending.pop()
        if isinstance(node, dict):
            yield node
            pending += node.values()
