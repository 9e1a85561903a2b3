"""Which fields of a record hold keys, and how much each says about whose the record is."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import Any

from .. import keys

KeyFields = Mapping[str, frozenset[keys.Kind]]  # the names that rules read keys from, in lower case

EMAIL_NAME = re.compile(r"mail", re.I)
PHONE_NAME = re.compile(
    r"phone|mobile|whatsapp|msisdn|(?<![a-z])(tel|cell|fax|wa.?id)(?![a-z])", re.I
)
# A record's own address or number, unlike referrer_email or buyer_phone.
OWN_NAME = re.compile(
    r"(q\d+|your|lead|contact|customer|user|work|home)?[\W_]?"
    r"((e[\W_]?)?mail([\W_]?address)?|((tele|cell[\W_]?|mobile[\W_]?)?phone|mobile|tel)([\W_]?number)?)",
    re.I,
)
PARTY_NAME = re.compile(r"from|to|cc|bcc|sender|recipients?|reply[\W_]?to|caller", re.I)
# Under these, a number is not a phone.
OTHER_NUMBERS = "order|invoice|ticket|sku|product|amount|price|total|account|tracking|serial|policy"
OTHER_NUMBER_NAME = re.compile(OTHER_NUMBERS, re.I)
OTHER_NUMBER_LABEL = re.compile(  # at the end of the text before it
    rf"""({OTHER_NUMBERS})s?[ _-]?(no|nr|num|number|id|ref|is)?[ .:#=/"'-]*$""", re.I
)
# Wrappers around one value, as in "phone": {"full": ...}.
WRAPPERS = {"value", "values", "full", "address", "emailAddress", "number", "text"}
QUESTION_NAMES = ("name", "key", "label", "question", "field", "title")
ANSWER_NAMES = {"value", "values", "answer"}


class Rank(IntEnum):
    """How much a field says about whose its record is. The lowest decides."""

    OWN_EMAIL = 0
    OWN_PHONE = 1
    OTHER_CONTACT = 2  # a party to a message, a referrer
    OWN_ID = 3


@dataclass(frozen=True)
class Field:
    name: str = ""
    kinds: frozenset[keys.Kind] = frozenset()  # of key that a field of this name is for
    is_own: bool = False

    @classmethod
    def named(cls, name: str, key_fields: KeyFields) -> "Field":
        if kinds := key_fields.get(name.lower()):
            return cls(name, kinds, is_own=True)
        if len(name) > 80 or "@" in name:
            return cls(name)
        return _field_by_name(name)

    @property
    def names_owner(self) -> bool:
        """Its key says whose the record is. Anything may have a plain `id`."""
        return self.is_own and self.name.lower() != "id"

    def rank(self, kind: keys.Kind) -> Rank:
        if kind == "id":
            return Rank.OWN_ID
        if not self.is_own:
            return Rank.OTHER_CONTACT
        return Rank.OWN_EMAIL if kind == "email" else Rank.OWN_PHONE

    def keys_in(self, value: Any) -> Iterator[tuple[keys.Identifier, str]]:
        """Each valid key in the value, with the text that it was read from."""
        for text in map(keys.text, _unwrapped(value)) if self.kinds else ():
            for kind in sorted(self.kinds, key=lambda kind: kind == "id"):
                if key := _read(kind, text):
                    yield key, text
                    break


NO_FIELD = Field()

# A batch is gone through several times, and later nodes repeat its keys.
_read_remembered = lru_cache(maxsize=30_000)(keys.read)


def _read(kind: keys.Kind, text: str) -> keys.Identifier | None:
    return _read_remembered(kind, text) if len(text) < 100 else keys.read(kind, text)


@lru_cache(maxsize=2000)
def _field_by_name(name: str) -> Field:
    if PARTY_NAME.fullmatch(name):
        return Field(name, frozenset(("email", "phone")))
    kind: keys.Kind | None = "phone" if PHONE_NAME.search(name) else None
    kind = "email" if EMAIL_NAME.search(name) else kind
    return Field(name, frozenset([kind] if kind else []), bool(OWN_NAME.fullmatch(name)))


def fields_of(
    node: Any, around: Field, key_fields: KeyFields, question: str | None
) -> dict[Any, Field]:
    """The field that each value of an object or a list stands in.

    `question` is the key under which this object has its question, if it is a form's answer.
    """
    if type(node) is list:
        return dict.fromkeys(range(len(node)), around)
    fields = {}
    for name in node:
        own = Field.named(name, key_fields)
        if question is not None:
            fields[name] = Field(name) if name == question else around if around.kinds else own
        else:
            fields[name] = around if around.kinds and name in WRAPPERS else own
    return fields


def fields_of_answers(answers: list[Any], question: str) -> dict[Any, Field]:
    return {place: Field.named(str(answer[question]), {}) for place, answer in enumerate(answers)}


def question_key(elements: list[Any]) -> str | None:
    """If this list is one person's answers to a form, the key under which each has its question."""
    if not elements or any(type(element) is not dict for element in elements):
        return None
    contacts = [name for element in elements for name in element if OWN_NAME.fullmatch(name)]
    if len(contacts) > len(set(contacts)):
        return None  # several rows have an email, so they are several people
    for name in elements[0]:
        labels = [str(element.get(name) or "") for element in elements]
        if all(labels) and len(set(labels)) == len(labels):
            names_a_contact = any(Field.named(label, {}).is_own for label in labels)
            has_answers = name == "field" or all(not ANSWER_NAMES.isdisjoint(e) for e in elements)
            if names_a_contact or (name in QUESTION_NAMES and has_answers):
                return str(name)
    return None


def answer_in(element: dict[str, Any], question: str) -> list[Any]:
    return [value for name, value in element.items() if name != question]


def _unwrapped(value: Any, depth: int = 4) -> Iterator[Any]:
    if type(value) in (str, int, float):
        yield value
    elif depth and type(value) is list:
        for each in value[:50]:
            yield from _unwrapped(each, depth - 1)
    elif depth and type(value) is dict:
        for name in WRAPPERS.intersection(value):
            yield from _unwrapped(value[name], depth - 1)
