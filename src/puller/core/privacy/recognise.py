"""Whether a key, a mention or a record in one tree is an erased person's. It changes nothing."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

from .. import keys
from ..json_tree import walk
from . import ownership
from .mentions import Certainty, Mention, decode, find_mentions, phone_term
from .ownership import Field, KeyFields, Rank
from .tombstones import Tombstone, Tombstones


class Owner(Enum):
    PERSON = "the erased person"
    STRANGER = "somebody else"
    UNKNOWN = "it has no key of its own"


class People(NamedTuple):
    """The mentions in a text."""

    erased: list[Mention]
    others: list[Mention]  # that are plainly of somebody else


@dataclass
class Recogniser:
    tombstones: Tombstones
    is_identifier: Callable[[str], bool]
    started_at: float
    addresses: set[str]  # that stand alone in a field for addresses, and so are somebody's whole
    key_fields: KeyFields = field(default_factory=dict)
    other_keys: Collection[keys.Identifier] = ()
    upstream: set[int] = field(default_factory=set)  # the id() of objects that own items came from
    person_returned: bool = False  # it has met somebody who was erased before `started_at`

    def owner_of(self, record: Any, fields: dict[Any, Field], question: str | None) -> Owner:
        """Going by the keys in its own fields. `question` is set for a form's list of answers."""
        persons: list[tuple[Rank, Tombstone]] = []
        strangers: list[Rank] = []
        for place, its_field in fields.items():
            value = record[place]
            if question is not None:
                value = ownership.answer_in(value, question)
            for key, text in its_field.keys_in(value):
                if key in self.other_keys and its_field.is_own:
                    return Owner.STRANGER
                if not (tombstone := self.tombstone_of(key, text)):
                    strangers.append(its_field.rank(key.kind))
                elif key.kind != "id" or is_distinctive(key.value) or id(record) in self.upstream:
                    persons.append((its_field.rank(key.kind), tombstone))
        if not persons:
            return Owner.STRANGER if set(strangers) - {Rank.OWN_ID} else Owner.UNKNOWN
        if all(self.started_at > tombstone.erased_at for _, tombstone in persons):
            self.person_returned = True
            if set(strangers) - {Rank.OTHER_CONTACT}:
                return Owner.STRANGER  # it came later, and with a valid key of its own
        ranks = [rank for rank, _ in persons]
        is_persons = Rank.OWN_ID in ranks or min(ranks) <= min(strangers, default=Rank.OWN_ID)
        return Owner.PERSON if is_persons else Owner.STRANGER

    def has_others(self, tree: Any) -> bool:
        """Whether anybody else's key is in it."""
        for _, key, text in keys_in(tree, self.key_fields):
            if key in self.other_keys or (key.kind != "id" and not self.tombstone_of(key, text)):
                return True
        return any(self.people_in(decode(text)).others for text in walk(tree) if type(text) is str)

    def tombstone_of(self, key: keys.Identifier, text: str) -> Tombstone | None:
        if key.kind == "phone":  # as it is written, which says whether it has its country code
            return self.tombstones.find(phone_term(keys.first_number(text) or ""), self.started_at)
        return self.tombstones.find_key(key, self.started_at)

    def people_in(
        self, text: str, its_field: Field = ownership.NO_FIELD, owner: Owner = Owner.UNKNOWN
    ) -> People:
        """In decoded text. `owner` is that of the record around it."""
        mentions = list(find_mentions(text))
        erased = [m for m in mentions if self._is_person(m, text, its_field, owner)]
        among_phones = "phone" in its_field.kinds or any(m.kind == "phone" for m in erased)
        others = [
            m
            for m in mentions
            if (m.kind == "email" or m.term[0] == "+" or (m.kind == "phone" and among_phones))
            and not any(m.start < e.end and e.start < m.end for e in erased)
        ]
        return People(erased, others)

    def _is_person(self, mention: Mention, text: str, its_field: Field, owner: Owner) -> bool:
        tombstone = self.tombstones.find(mention.term, self.started_at)
        if not tombstone:
            return False
        if mention.kind == "email":
            is_chance = self._is_another_address(mention, text, its_field)
        elif mention.kind == "phone":
            is_chance = _is_another_number(mention, text, its_field, owner)
        else:
            is_chance = _is_another_id(mention, tombstone, its_field, owner)
        if not is_chance:
            self.person_returned |= self.started_at > tombstone.erased_at
        return not is_chance

    def _is_another_address(self, mention: Mention, text: str, its_field: Field) -> bool:
        whole = keys.email(text) if "email" in its_field.kinds and text.count("@") == 1 else None
        if whole and f"e:{whole}" != mention.term:
            return True  # in a field for addresses, an address is taken as it stands
        return mention.certainty is Certainty.PARTIAL and (
            mention.within in self.addresses or self.is_identifier(f"email:{mention.within}")
        )


def _is_another_number(mention: Mention, text: str, its_field: Field, owner: Owner) -> bool:
    if mention.certainty is not Certainty.BARE or "phone" in its_field.kinds:
        return False
    if "id" in its_field.kinds:
        return True
    if mention.end - mention.start == len(text):
        return owner is Owner.STRANGER or bool(ownership.OTHER_NUMBER_NAME.search(its_field.name))
    words_before = text[max(mention.start - 30, 0) : mention.start].split()[-2:]
    return bool(ownership.OTHER_NUMBER_NAME.search(" ".join(words_before)))


def _is_another_id(mention: Mention, tombstone: Tombstone, its_field: Field, owner: Owner) -> bool:
    """Digits alone may be anything, and a hash of format 1 knows no case."""
    if mention.certainty is not Certainty.BARE and tombstone.format != 1:
        return False
    return (
        owner is Owner.STRANGER
        or not is_distinctive(mention.term[2:])
        or "phone" in its_field.kinds
    )


def is_distinctive(id: str) -> bool:
    """Whether an id means the person wherever it stands, unlike 42 or "email"."""
    return len(id) >= 7 if id.isdecimal() else len(id) >= 5 and bool(re.search(r"\d", id))


def keys_in(tree: Any, key_fields: KeyFields) -> Iterator[tuple[Field, keys.Identifier, str]]:
    """Each valid key in a field for keys, with the field and the text that it was read from."""
    for node in walk(tree):
        for name, value in node.items() if type(node) is dict else ():
            its_field = Field.named(name, key_fields)
            for key, text in its_field.keys_in(value):
                yield its_field, key, text


def addresses_in(tree: Any) -> set[str]:
    return {key.value for _, key, _ in keys_in(tree, {}) if key.kind == "email"}
