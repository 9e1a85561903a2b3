"""How much of an object or a list that mentions an erased person is theirs."""

import re
from dataclasses import dataclass
from typing import Any

from .mentions import is_full_phone

EMAIL_FIELD = re.compile(r"mail", re.I)
PHONE_FIELD = re.compile(r"phone|mobile|^tel(?![a-z])", re.I)
# A record's own address or number, unlike referrer_email or buyer_phone.
PLAIN_FIELD = re.compile(
    r"(e[\W_]?)?mail([\W_]?address)?|((tele|cell[\W_]?)?phone|mobile|tel)([\W_]?number)?", re.I
)
# A form's answer, such as {"name": "email", "values": [...]}.
LABELS = ("name", "key", "label", "question", "field")
ANSWERS = {"value", "values", "answer"}


@dataclass(slots=True)
class Part:
    """One field of an object, or one element of a list, and who is in it."""

    name: str = ""
    holds: str | None = None  # the kind of key that a field of this name is for
    plain: bool = False  # its name is a plain one, or one that a rule reads keys from
    nested: bool = False
    person: frozenset[str] = frozenset()  # the kinds of key by which it mentions the person
    others: bool = False


def part_named(name: str, key_fields: dict[str, str]) -> Part:
    if holds := key_fields.get(name.lower()):
        return Part(name, holds, plain=True)
    holds = "email" if EMAIL_FIELD.search(name) else "phone" if PHONE_FIELD.search(name) else None
    return Part(name, holds, plain=bool(holds and PLAIN_FIELD.fullmatch(name)))


def label_of(node: Any) -> str | None:
    """The question, if this is one of a form's answers."""
    if type(node) is dict and ("field" in node or not ANSWERS.isdisjoint(node)):
        return next((str(node[key]) for key in LABELS if node.get(key)), None)
    return None


def is_form(elements: list[Any]) -> bool:
    """One person's answers, as opposed to a batch of people."""
    labels = {label_of(element) for element in elements}
    if None in labels or len(labels) < len(elements):
        return False
    contacts = [key for element in elements for key in element if PLAIN_FIELD.fullmatch(key)]
    return len(contacts) == len(set(contacts))


def is_about_person(parts: dict[Any, Part]) -> bool | None:
    """Whether a record's own key is the person's or somebody else's. None if it has no key."""
    keys = [p for p in parts.values() if p.holds and not p.nested and (p.person or p.others)]
    if any(key.holds == "text" and key.person for key in keys):
        return True
    # An id that we do not know says nothing against an email or a phone that we do.
    if any(part.person - {"text"} for part in parts.values()):
        keys = [key for key in keys if key.holds != "text"]
    own = min(keys, key=lambda k: (not k.plain, k.holds != "email", len(k.name)), default=None)
    return bool(own.person) if own else None


def share_of_record(parts: dict[Any, Part]) -> list[Any] | None:
    """The fields to blank, or None if the whole record is the person's."""
    mentions = [key for key, part in parts.items() if part.person]
    about_person = is_about_person(parts)
    if about_person is False:
        return mentions
    # A stray address, such as an editor's, makes no second person. A nested record does.
    shared = {key for key, p in parts.items() if p.others and (p.nested or p.person)}
    if not shared:
        return None
    return [key for key in parts if key in mentions or (about_person and key not in shared)]


def share_of_list(elements: list[Any], parts: dict[Any, Part]) -> list[Any] | None:
    """The person's elements of a batch, or None if it is all theirs, as a row's cells are."""
    mentions = [index for index, part in parts.items() if part.person]
    if any(part.others for part in parts.values()):
        return mentions
    first, kinds = elements[mentions[0]], parts[mentions[0]].person
    rest = (elements[index] for index, part in parts.items() if not part.person)
    return mentions if any(_is_peer(element, first, kinds) for element in rest) else None


def _is_peer(element: Any, persons: Any, kinds: frozenset[str]) -> bool:
    """Whether an element could be somebody else, though it holds no key that we recognise."""
    if type(element) is dict and type(persons) is dict:
        return not element.keys().isdisjoint(persons)
    if type(element) is list or "text" in kinds:
        return True
    return "phone" in kinds and is_full_phone(str(element))
