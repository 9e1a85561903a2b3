"""Blank erased people out of a payload, and leave everyone else in it.

1. The items that gave the person's lead its key go whole. The caller finds them, by the rules.
2. Each mention of one of their identifiers goes (mentions.py), and with it the largest record that
   is about them alone, such as an item or one row of a batch. A record whose own key is somebody
   else's loses only the mention (ownership.py).
3. What later nodes made of a blanked item goes, and so does the person's name (descendants.py).

Nothing leaves a list, so every other item keeps its index and its lineage.
"""

import json
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import Any

from .. import keys
from ..json_tree import as_dict, embedded_json, walk
from ..n8n.lineage import BY_NODE_NAME, Item, Lineage
from . import descendants, ownership
from .blanks import ERASED, blank_item, blank_record, is_blank
from .mentions import Certainty, Mention, decode, find_mentions, phone_term
from .ownership import Field, KeyFields, Rank
from .terms import TermFinder, file_text, is_file
from .tombstones import Tombstone, Tombstones

NOW = float("inf")  # in place of a start, for what belongs to no execution


class Zone(IntEnum):
    FRAME = 0  # n8n's own ids, times and names, where only the mention itself is replaced
    TEXT = 1  # a value that mentions the person goes
    RECORDS = 2  # users' data, where a record goes whole


ZONES = {
    **dict.fromkeys(("error", "binary", "parameters", "notes", "hints", "metadata"), Zone.TEXT),
    **dict.fromkeys(("json", "context", "customData"), Zone.RECORDS),
}


class Owner(Enum):
    PERSON = "the erased person"
    STRANGER = "somebody else"
    UNKNOWN = "it has no key of its own"


@dataclass
class Found:
    """Who is in a value. The person is in it only as long as it is still to be blanked."""

    person: bool = False
    others: bool = False


@dataclass(frozen=True)
class ReadByRules:
    """What the rules make of one execution."""

    own_items: Collection[Item] = ()  # that gave the person's lead its key, and no other lead's
    other_keys: Collection[keys.Identifier] = ()  # of other leads


@dataclass
class Result:
    changed: bool = False
    person_returned: bool = False  # it mentions somebody who was erased before it started


class Eraser:
    """`is_identifier` says whether some lead has a tagged identifier."""

    def __init__(
        self,
        tombstones: Tombstones,
        key_fields: Callable[[str, str], KeyFields] = lambda source, workflow_id: {},
        is_identifier: Callable[[str], bool] = lambda tagged: False,
    ) -> None:
        self.tombstones = tombstones
        self.key_fields = key_fields
        self.is_identifier = is_identifier
        self._terms = TermFinder()
        self._harmless: set[str] = set()

    def erase_payload(
        self,
        payload: Any,
        definition: Any = None,
        *,
        source: str = "",
        started_at: float | None = None,
        rules: ReadByRules | None = None,
    ) -> Result:
        """Change the payload in place."""
        if not self.tombstones or not ((rules and rules.own_items) or self.may_mention(payload)):
            return Result()
        key_fields = self.key_fields(source, str(as_dict(payload).get("workflowId")))
        rules = rules or ReadByRules()
        walker = _Walk(self, key_fields, started_at or 0, rules.other_keys, _addresses_in(payload))
        lineage = Lineage(payload, definition)
        blanked = walker.blank_own_items(lineage, rules.own_items)
        walker.visit(payload, Zone.FRAME, Field(), Owner.UNKNOWN)
        if walker.result.changed:
            descendants.blank_names(walker.names, walker.texts)
            descendants.blank_descendants(payload, lineage, walker.has_others, blanked)
        return walker.result

    def erase_values(self, tree: Any, zone: Zone, started_at: float | None = NOW) -> bool:
        """For a definition, an error or an event's fields. Returns whether the tree changed."""
        if not self.tombstones or not self.may_mention(tree):
            return False
        walker = _Walk(self, {}, started_at or 0, (), _addresses_in(tree))
        walker.visit(tree, zone, Field(), Owner.STRANGER)
        return walker.result.changed

    def erase_node_names(self, payload: Any, started_at: float | None) -> bool:
        """Only n8n's own frame, and none of the items."""
        if not self.tombstones or not self.may_mention(list(Lineage(payload).nodes())):
            return False
        walker = _Walk(self, {}, started_at or 0, (), set(), deepest=Zone.FRAME)
        walker.visit(payload, Zone.FRAME, Field(), Owner.STRANGER)
        return walker.result.changed

    def erase_name(self, name: str) -> str:
        names = [name]
        self.erase_values(names, Zone.FRAME)
        return names[0]

    def may_mention(self, tree: Any) -> bool:
        """Most payloads mention nobody who was erased. This spares them the walk."""
        if len(self._harmless) > 100_000:
            self._harmless.clear()
        for term in self._terms.find(tree) - self._harmless:
            readings = {"f": [f"e{term[1:]}"], "n": [term, f"i{term[1:]}"], "w": []}.get(
                term[0], [term]
            )
            if any(self.tombstones.all_of(reading) for reading in readings):
                return True
            self._harmless.add(term)
        return False


@dataclass
class _Walk:
    """One pass over a tree. Whose a record is goes down, and who is in it comes up."""

    eraser: Eraser
    key_fields: KeyFields
    started_at: float
    other_keys: Collection[keys.Identifier]
    addresses: set[str]  # that stand alone in a field for addresses, and so are somebody's whole
    deepest: Zone = Zone.RECORDS
    result: Result = field(default_factory=Result)
    names: set[str] = field(default_factory=set)  # that stood beside the person's key
    texts: list[tuple[Any, Any]] = field(default_factory=list)  # where such a name may be theirs
    upstream: set[int] = field(default_factory=set)  # the id() of objects that own items came from

    def blank_own_items(self, lineage: Lineage, items: Collection[Item]) -> list[Any]:
        """Returns what they held."""
        held = []
        for ancestor in lineage.ancestors(items):
            self.upstream |= {
                id(node) for node in walk(lineage.json(ancestor)) if type(node) is dict
            }
        for entry in map(lineage.entry, items):
            if type(entry) is dict and not is_blank(entry.get("json")):
                held.append(entry.get("json"))
                self._note_names(entry.get("json"))
                blank_item(entry)
                self.result.changed = True
        return held

    def visit(
        self, node: Any, zone: Zone, around: Field, owner: Owner, question: str | None = None
    ) -> Found:
        """Blank the person's part of an object or a list. If that is all of it, the caller does."""
        if type(node) is dict:
            self._erase_field_names(node, zone)
        own_question = (
            ownership.question_key(node) if zone is Zone.RECORDS and type(node) is list else None
        )
        fields = ownership.fields_of(node, around, self.key_fields, question)
        if own_question is not None:
            fields = {i: Field.named(str(e[own_question]), {}) for i, e in enumerate(node)}
        own_owner = Owner.UNKNOWN
        if zone is Zone.RECORDS and (type(node) is dict or own_question is not None):
            own_owner = self._owner(node, fields, own_question)
        owner = owner if own_owner is Owner.UNKNOWN else own_owner

        texts_before = len(self.texts)
        found: dict[Any, Found] = {}
        for key, its_field in fields.items():
            value = node[key]
            if type(value) in (dict, list):
                inner = zone if around.name in BY_NODE_NAME else max(zone, ZONES.get(key, zone))
                if inner > self.deepest:
                    continue
                its_owner = self._item_owner(value) if inner > zone else owner
                found[key] = self.visit(value, inner, its_field, its_owner, own_question)
            elif zone is Zone.FRAME and type(value) is str:
                node[key] = self._without_mentions(value)
            elif zone is not Zone.FRAME and type(value) in (str, int, float):
                found[key] = self._read(node, key, zone, its_field, owner)
        if own_owner is Owner.STRANGER:
            del self.texts[texts_before:]  # a name in here is a namesake's

        others = own_owner is Owner.STRANGER or any(each.others for each in found.values())
        mentions = [key for key, each in found.items() if each.person]
        if not mentions and own_owner is not Owner.PERSON:
            return Found(others=others)
        self.result.changed = True
        share: list[Any] | None = mentions
        if zone is Zone.RECORDS and own_owner is not Owner.STRANGER:
            if own_owner is Owner.PERSON:
                self._note_names(node, deep=False)
            is_record = type(node) is dict or own_question is not None
            share = (
                _share_of_record(node, found, fields, own_owner)
                if is_record
                else _share_of_list(node, found)
            )
        if share is None:
            return Found(person=True)
        for key in share:
            node[key] = self._blanked(node[key], found.get(key, Found()))
        if "json" in share:
            node.pop("binary", None)
        return Found(others=True)

    def has_others(self, tree: Any) -> bool:
        """Whether anybody else's key is in it."""
        for node in walk(tree):
            for name, value in node.items() if type(node) is dict else ():
                for key, text in Field.named(name, self.key_fields).keys_in(value):
                    if key in self.other_keys or (
                        key.kind != "id" and not self._tombstone_of(key, text)
                    ):
                        return True
            if type(node) is str and any(
                not erased for _, erased in self._people_in(decode(node), Field())
            ):
                return True
        return False

    def _item_owner(self, item: Any) -> Owner:
        """Before any of its records has said whose it is."""
        return Owner.STRANGER if self.has_others(item) else Owner.UNKNOWN

    def _owner(self, node: Any, fields: dict[Any, Field], question: str | None) -> Owner:
        persons: list[tuple[Rank, Tombstone]] = []
        strangers: list[Rank] = []
        for place, its_field in fields.items():
            value = node[place] if question is None else ownership.answer_in(node[place], question)
            for key, text in its_field.keys_in(value):
                if key in self.other_keys and its_field.is_own:
                    return Owner.STRANGER
                tombstone = self._tombstone_of(key, text)
                is_plain = key.kind == "id" and not _is_distinctive(key.value)
                if tombstone and is_plain and id(node) not in self.upstream:
                    continue  # a plain word or a short number, outside the lead's own items
                if tombstone:
                    persons.append((its_field.rank(key.kind), tombstone))
                else:
                    strangers.append(its_field.rank(key.kind))
        if not persons:
            return Owner.STRANGER if set(strangers) - {Rank.OWN_ID} else Owner.UNKNOWN
        if all(self.started_at > tombstone.erased_at for _, tombstone in persons):
            self.result.person_returned = True
            if set(strangers) - {Rank.OTHER_CONTACT}:
                return Owner.STRANGER  # it came later, and with a valid key of its own
        ranks = [rank for rank, _ in persons]
        is_persons = Rank.OWN_ID in ranks or min(ranks) <= min(strangers, default=Rank.OWN_ID)
        return Owner.PERSON if is_persons else Owner.STRANGER

    def _tombstone_of(self, key: keys.Identifier, text: str) -> Tombstone | None:
        if key.kind == "phone":  # as it is written, which says whether it has its country code
            return self.eraser.tombstones.find(
                phone_term(keys.first_number(text) or ""), self.started_at
            )
        return self.eraser.tombstones.find_key(key, self.started_at)

    def _read(self, node: Any, key: Any, zone: Zone, its_field: Field, owner: Owner) -> Found:
        value = node[key]
        if key == "data" and is_file(node):
            quoted = self._people_in(decode(file_text(node) or ""), Field())
            return Found(person=any(erased for _, erased in quoted))
        if type(value) is str and (tree := embedded_json(value)) and self.eraser.may_mention(tree):
            found = self.visit(tree, Zone.RECORDS, its_field, owner)
            node[key] = (
                json.dumps(tree, ensure_ascii=False) if tree != embedded_json(value) else value
            )
            return found

        text = decode(keys.text(value))
        found = Found()
        for mention, erased in self._people_in(text, its_field, owner):
            if erased and mention.certainty is Certainty.PARTIAL:
                node[key] = self._without_mentions(node[key])  # not sure enough to take more
            else:
                found.person |= erased
                found.others |= not erased
        for its_key, written in its_field.keys_in(value):
            is_sure = its_key.kind != "id" or (
                _is_distinctive(its_key.value) and not written.isdecimal()
            )
            found.person |= is_sure and bool(self._tombstone_of(its_key, written))
            found.others |= its_key in self.other_keys
        if type(value) is str:
            self.texts.append((node, key))
        return found

    def _people_in(
        self, text: str, its_field: Field, owner: Owner = Owner.UNKNOWN
    ) -> list[tuple[Mention, bool]]:
        """The mentions of the person, and those that are plainly of somebody else."""
        mentions = list(find_mentions(text))
        erased = [m for m in mentions if self._is_person(m, text, its_field, owner)]
        among_phones = "phone" in its_field.kinds or any(m.kind == "phone" for m in erased)
        others = [
            m
            for m in mentions
            if (m.kind == "email" or m.term[0] == "+" or (m.kind == "phone" and among_phones))
            and not any(m.start < e.end and e.start < m.end for e in erased)
        ]
        return [(m, True) for m in erased] + [(m, False) for m in others]

    def _is_person(self, mention: Mention, text: str, its_field: Field, owner: Owner) -> bool:
        tombstone = self.eraser.tombstones.find(mention.term, self.started_at)
        if not tombstone:
            return False
        is_alone = mention.end - mention.start == len(text)
        whole = keys.email(text) if "email" in its_field.kinds and text.count("@") == 1 else None
        if mention.kind == "email" and whole and f"e:{whole}" != mention.term:
            return False  # in a field for addresses, an address is taken as it stands
        if mention.certainty is Certainty.PARTIAL:
            longer = mention.within
            if longer in self.addresses or self.eraser.is_identifier(f"email:{longer}"):
                return False
        elif mention.kind == "id" and (
            mention.certainty is Certainty.BARE or tombstone.format == 1
        ):
            if (
                owner is Owner.STRANGER
                or not _is_distinctive(mention.term[2:])
                or "phone" in its_field.kinds
            ):
                return False
        elif mention.certainty is Certainty.BARE and "phone" not in its_field.kinds:
            label = (
                its_field.name
                if is_alone
                else " ".join(text[max(mention.start - 30, 0) : mention.start].split()[-2:])
            )
            if ownership.OTHER_NUMBER_NAME.search(label) or "id" in its_field.kinds:
                return False
            if is_alone and owner is Owner.STRANGER:
                return False
        self.result.person_returned |= self.started_at > tombstone.erased_at
        return True

    def _without_mentions(self, name: str) -> str:
        """Names stay distinct, and the same everywhere, as rules and lineage go by them."""
        text = decode(name)
        erased = [m for m, is_erased in self._people_in(text, Field(), Owner.STRANGER) if is_erased]
        if not erased:
            return name
        self.result.changed = True
        return _replace(
            text,
            erased,
            lambda m: f"[erased {self.eraser.tombstones.all_of(m.term)[0].fingerprint[:4]}]",
        )

    def _erase_field_names(self, node: dict[str, Any], zone: Zone) -> None:
        """A node's runs move to its new name. In a map of people by address, the person goes."""
        for name in list(node):
            if (new := self._without_mentions(name)) != name:
                value = node.pop(name)
                if zone is Zone.FRAME:
                    node[new] = value

    def _note_names(self, record: Any, deep: bool = True) -> None:
        for node in walk(record) if deep else [record]:
            if type(node) is dict:
                self.names |= descendants.full_names(node)
            elif type(node) is list and (question := ownership.question_key(node)):
                answers = {str(e[question]): ownership.answer_in(e, question) for e in node}
                self.names |= descendants.full_names({q: a[-1] for q, a in answers.items() if a})

    def _blanked(self, value: Any, found: Found) -> Any:
        if type(value) is dict:
            return blank_record(value)
        if type(value) is not str or not (found.person and found.others):
            return ERASED
        return "\n".join(map(self._blanked_line, value.split("\n")))

    def _blanked_line(self, line: str) -> str:
        """A line about several people loses only the mentions."""
        text = decode(line)
        people = self._people_in(text, Field())
        erased = [mention for mention, is_erased in people if is_erased]
        if not erased:
            return line
        return ERASED if len(erased) == len(people) else _replace(text, erased, lambda _: ERASED)


def _share_of_record(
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


def _is_nested_record(value: Any, its_field: Field) -> bool:
    if type(value) is str:
        return embedded_json(value) is not None
    return type(value) in (dict, list) and not (its_field.is_own and ownership.is_wrapper(value))


def _share_of_list(elements: list[Any], found: dict[Any, Found]) -> list[Any] | None:
    """The person's elements of a batch, or None if it is all theirs, as a row's cells are."""
    mentions = [index for index, each in found.items() if each.person]
    if any(each.others for each in found.values()):
        return mentions
    rest = (element for index, element in enumerate(elements) if index not in mentions)
    is_batch = any(
        ownership.could_be_somebody_else(element, elements[mentions[0]]) for element in rest
    )
    return mentions if is_batch else None


def _is_distinctive(id: str) -> bool:
    """Whether an id means the person wherever it stands, unlike 42 or "email"."""
    return len(id) >= 7 if id.isdecimal() else len(id) >= 5 and bool(re.search(r"\d", id))


def _addresses_in(tree: Any) -> set[str]:
    return {key.value for key in _keys_in(tree) if key.kind == "email"}


def _keys_in(tree: Any) -> Iterator[keys.Identifier]:
    for node in walk(tree):
        for name, value in node.items() if type(node) is dict else ():
            if type(value) is not dict and "@" in str(value if type(value) is str else "@"):
                yield from (key for key, _ in Field.named(name, {}).keys_in(value))


def _replace(text: str, mentions: list[Mention], marker: Callable[[Mention], str]) -> str:
    done = len(text)
    for mention in sorted(mentions, key=lambda m: (m.start, m.end), reverse=True):
        if mention.start < done:
            text = text[: mention.start] + marker(mention) + text[min(mention.end, done) :]
            done = mention.start
    return text
