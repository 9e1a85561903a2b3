"""Whether a key, a mention or a record in one tree is an erased person's. It changes nothing."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

from .. import keys
from ..json_tree import walk
from . import ownership
from .mentions import Certainty, Mention, decode, find_mentions, is_distinctive, phone_term
from .ownership import Field, KeyFields, Rank
from .tombstones import Tombstone, Tombstones, key_term


class Owner(Enum):
    PERSON = "the erased person"
    STRANGER = "somebody else, whose own key it has"
    PERHAPS_STRANGER = "it has only a party's address or an `id`, or was made of a stranger's item"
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
    # The id() of objects in three sorts of item. See relatives.py.
    upstream: set[int] = field(default_factory=set)  # that the person's own items came from
    after_strangers: set[int] = field(default_factory=set)
    repeating: set[int] = field(default_factory=set)
    person_returned: bool = False  # it has met somebody who was erased before `started_at`
    _known: dict[tuple[keys.Identifier, str], Tombstone | None] = field(default_factory=dict)

    def owner_of(self, record: Any, fields: dict[Any, Field], question: str | None) -> Owner:
        """Going by the keys in its own fields. `question` is set for a form's list of answers."""
        persons: list[tuple[Field, keys.Identifier, Tombstone]] = []
        strangers: list[tuple[Field, keys.Identifier]] = []
        for place, its_field in fields.items():
            value = record[place]
            if question is not None:
                value = ownership.answer_in(value, question)
            for key, text in its_field.keys_in(value):
                if key in self.other_keys and its_field.is_own:
                    return Owner.STRANGER
                if not (tombstone := self.tombstone_of(key, text)):
                    strangers.append((its_field, key))
                elif key.kind != "id" or is_distinctive(key.value) or id(record) in self.upstream:
                    persons.append((its_field, key, tombstone))

        is_after_strangers = id(record) in self.after_strangers
        may_be_persons = persons and id(record) not in self.repeating
        if may_be_persons and self._outweighs(persons, strangers, is_after_strangers):
            return Owner.PERSON
        if any(its_field.names_owner for its_field, _ in strangers):
            return Owner.STRANGER
        if persons or strangers or is_after_strangers:
            return Owner.PERHAPS_STRANGER
        return Owner.UNKNOWN

    def _outweighs(
        self,
        persons: list[tuple[Field, keys.Identifier, Tombstone]],
        strangers: list[tuple[Field, keys.Identifier]],
        is_after_strangers: bool,
    ) -> bool:
        """Whether the person's keys make a record theirs, beside those that are not erased."""
        tombstones = [tombstone for *_, tombstone in persons]
        own = {key: its_field.rank(key.kind) for its_field, key in strangers if its_field.is_own}
        # The person's record has always had the rest, such as a household's phone.
        new = [
            rank
            for key, rank in own.items()
            if not any(self.tombstones.is_companion(key, each) for each in tombstones)
        ]
        if all(self.started_at > tombstone.erased_at for tombstone in tombstones):
            self.person_returned = True
            if new:
                return False  # it came later, and with a valid key of its own
        ranks = {its_field.rank(key.kind) for its_field, key, _ in persons}
        if ranks == {Rank.OTHER_CONTACT}:
            return not own and not is_after_strangers
        if Rank.OWN_ID in ranks:
            return True
        # An email says more than a phone. Of two emails, or two phones, neither says more.
        return min(ranks) not in new and all(min(ranks) <= rank for rank in own.values())

    def owner_of_item(self, item: Any) -> Owner:
        """By the keys at its top, which a batch does not have."""
        if type(item) is not dict:
            return Owner.UNKNOWN
        fields = ownership.fields_of(item, ownership.NO_FIELD, self.key_fields, None)
        return self.owner_of(item, fields, None)

    def owners_in(self, tree: Any, in_lists: bool = True) -> set[Owner]:
        """Whose own keys it has, at any depth."""
        owners = set()
        for its_field, key, text in keys_in(tree, self.key_fields, in_lists):
            if its_field.is_own and self.tombstone_of(key, text):
                if key.kind != "id" or is_distinctive(key.value):
                    owners.add(Owner.PERSON)
            elif its_field.names_owner or (its_field.is_own and key in self.other_keys):
                owners.add(Owner.STRANGER)
        return owners

    def has_others(self, tree: Any) -> bool:
        """Whether anybody else's key is in it, be it only a sender's address."""
        for _, key, text in keys_in(tree, self.key_fields):
            if key in self.other_keys or (key.kind != "id" and not self.tombstone_of(key, text)):
                return True
        return any(self._others_in(tree))

    def has_other_leads(self, tree: Any) -> bool:
        """An address in a text counts only if it is a lead's: every mail has some that are not."""
        for its_field, key, text in keys_in(tree, self.key_fields):
            if its_field.is_own and not self.tombstone_of(key, text):
                return True
        return any(
            mention.kind != "email" or self._is_lead(keys.Identifier("email", mention.term[2:]))
            for mention in self._others_in(tree)
        )

    def _others_in(self, tree: Any) -> Iterator[Mention]:
        for text in walk(tree):
            if type(text) is str:
                yield from self.people_in(decode(text)).others

    def _is_lead(self, key: keys.Identifier) -> bool:
        return key in self.other_keys or self.is_identifier(key.tagged)

    def tombstone_of(self, key: keys.Identifier, text: str) -> Tombstone | None:
        if (key, text) not in self._known:
            # A phone as it is written, which says whether it has its country code.
            is_phone = key.kind == "phone"
            term = phone_term(keys.first_number(text) or "") if is_phone else key_term(key)
            self._known[key, text] = self.tombstones.find(term, self.started_at)
        return self._known[key, text]

    def people_in(
        self, text: str, its_field: Field = ownership.NO_FIELD, owner: Owner = Owner.UNKNOWN
    ) -> People:
        """In decoded text. `owner` is that of the record around it."""
        if not (mentions := list(find_mentions(text))):
            return People([], [])
        erased = [m for m in mentions if self._is_person(m, text, its_field, owner)]
        among_phones = "phone" in its_field.kinds or any(m.kind == "phone" for m in erased)
        rest = [m for m in mentions if not any(m.start < e.end and e.start < m.end for e in erased)]
        others = [
            m
            for m in rest
            if m.kind == "email" or m.term[0] == "+" or (m.kind == "phone" and among_phones)
        ]
        return People(erased, others + self._other_ids(rest, erased))

    def _other_ids(self, rest: list[Mention], erased: list[Mention]) -> list[Mention]:
        """Those as long as the person's, if one of the first is a lead's: a buyer's report."""
        lengths = {len(m.term) for m in erased if m.kind == "id"}
        alike = [m for m in rest if m.kind == "id" and len(m.term) in lengths]
        first = (keys.Identifier("id", mention.term[2:]) for mention in alike[:20])
        return alike if any(map(self._is_lead, first)) else []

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
    before = text[max(mention.start - 30, 0) : mention.start]
    return bool(ownership.OTHER_NUMBER_LABEL.search(before))


def _is_another_id(mention: Mention, tombstone: Tombstone, its_field: Field, owner: Owner) -> bool:
    """Digits alone may be anything, and a hash of format 1 knows no case."""
    if mention.certainty is not Certainty.BARE and tombstone.format != 1:
        return False
    return (
        owner is Owner.STRANGER
        or not is_distinctive(mention.term[2:])
        or "phone" in its_field.kinds
    )


def keys_in(
    tree: Any, key_fields: KeyFields, in_lists: bool = True
) -> Iterator[tuple[Field, keys.Identifier, str]]:
    """Each valid key in a field for keys, with the field and the text that it was read from."""
    pending = [tree]
    while pending:
        node = pending.pop()
        if type(node) is list and in_lists:
            pending += node
        elif type(node) is dict:
            pending += node.values()
            for name, value in node.items():
                its_field = Field.named(name, key_fields)
                for key, text in its_field.keys_in(value):
                    yield its_field, key, text


def addresses_in(tree: Any) -> set[str]:
    return {key.value for _, key, _ in keys_in(tree, {}) if key.kind == "email"}
