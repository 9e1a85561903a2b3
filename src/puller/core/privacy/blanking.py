"""One pass over a tree that blanks the person. Whose a record is goes down, and who is in it comes
up."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from .. import keys
from ..json_tree import embedded_json
from ..n8n.lineage import BY_NODE_NAME
from . import ownership
from .blanks import ERASED, blank_record
from .mentions import Certainty, decode, is_distinctive
from .names import Names
from .ownership import Field
from .recognise import Owner, Recogniser
from .shares import Found, share_of_columns, share_of_list, share_of_record
from .terms import file_text, is_file
from .texts import without_lines, without_lines_of_file, without_mentions


class Zone(IntEnum):
    FRAME = 0  # n8n's own ids, times and names, where only the mention itself is replaced
    TEXT = 1  # a value that mentions the person goes
    RECORDS = 2  # users' data, where a record goes whole


ZONES = {
    **dict.fromkeys(("error", "binary", "parameters", "notes", "hints", "metadata"), Zone.TEXT),
    **dict.fromkeys(("json", "context", "customData"), Zone.RECORDS),
}


@dataclass
class Blanking:
    who: Recogniser
    may_mention: Callable[[Any], bool]
    deepest: Zone = Zone.RECORDS
    changed: bool = False
    names: Names = field(default_factory=Names)

    def visit(
        self, node: Any, zone: Zone, around: Field, owner: Owner, question: str | None = None
    ) -> Found:
        """Blank the person's part of an object or a list. If that is all of it, the caller does.

        It calls itself directly, so that the deepest payload still fits Python's stack.
        """
        if type(node) is dict:
            self._erase_field_names(node, zone, owner)
        is_form = zone is Zone.RECORDS and type(node) is list
        own_question = ownership.question_key(node) if is_form else None
        if own_question is None:
            fields = ownership.fields_of(node, around, self.who.key_fields, question)
        else:
            fields = ownership.fields_of_answers(node, own_question)
        is_record = zone is Zone.RECORDS and (type(node) is dict or own_question is not None)
        own_owner = self._owner_of(node, fields, own_question) if is_record else Owner.UNKNOWN
        if own_owner in (Owner.PERSON, Owner.STRANGER):
            owner = own_owner
        is_anothers = own_owner in (Owner.STRANGER, Owner.PERHAPS_STRANGER)

        places_before = len(self.names.places)
        found: dict[Any, Found] = {}
        for key, its_field in fields.items():
            value = node[key]
            if type(value) in (dict, list):
                inner = zone if around.name in BY_NODE_NAME else max(zone, ZONES.get(key, zone))
                if inner <= self.deepest:
                    its_owner = self._item_owner(value) if inner > zone else owner
                    found[key] = self.visit(value, inner, its_field, its_owner, own_question)
            elif zone is Zone.FRAME and type(value) is str:
                node[key] = self._without_mentions(value, Owner.STRANGER)
            elif zone is not Zone.FRAME and type(value) in (str, int, float):
                found[key] = self._read(node, key, its_field, owner)
        if own_owner is Owner.STRANGER or id(node) in self.who.after_strangers:
            del self.names.places[places_before:]  # a name in here is a namesake's

        mentions = [key for key, each in found.items() if each.person]
        if not mentions and own_owner is not Owner.PERSON:
            return Found(others=is_anothers or any(each.others for each in found.values()))
        if own_owner is Owner.PERSON:
            self.names.note(node)
        if zone is not Zone.RECORDS or is_anothers or (is_record and owner is Owner.STRANGER):
            return self._blank(node, mentions, found)
        if is_record:
            return self._blank(node, share_of_record(node, found, fields, own_owner), found)
        return self._blank(node, share_of_list(node, found), found)

    def _owner_of(self, record: Any, fields: dict[Any, Field], question: str | None) -> Owner:
        """A record of columns is several people's. It loses the person's cells here."""
        cells = share_of_columns(self.who, record, fields) if type(record) is dict else None
        if cells is None:
            return self.who.owner_of(record, fields, question)
        for column, row in cells:
            column[row] = ERASED
        self.changed = True
        return Owner.PERHAPS_STRANGER

    def _blank(self, node: Any, share: list[Any] | None, found: dict[Any, Found]) -> Found:
        self.changed = True
        if share is None:
            return Found(person=True)
        for key in share:
            value, inside = node[key], found.get(key, Found())
            if type(value) is dict:
                node[key] = blank_record(value)
            elif type(value) is str and inside.person and inside.others:
                node[key] = without_lines(self.who, value)
            else:
                node[key] = ERASED
        if "json" in share:
            node.pop("binary", None)
        return Found(others=True)

    def _item_owner(self, item: Any) -> Owner:
        """Before any of its records has said whose it is. The rows of a batch say nothing."""
        owners = self.who.owners_in(item, in_lists=False)
        return Owner.STRANGER if Owner.STRANGER in owners else Owner.UNKNOWN

    def _read(self, node: Any, key: Any, its_field: Field, owner: Owner) -> Found:
        """Who is in a text or a number."""
        value = node[key]
        if key == "data" and is_file(node):
            return self._read_file(node)
        if type(value) is str and (tree := embedded_json(value)) and self.may_mention(tree):
            found = self.visit(tree, Zone.RECORDS, its_field, owner)
            if tree != embedded_json(value):
                node[key] = json.dumps(tree, ensure_ascii=False)
            return found

        erased, others = self.who.people_in(decode(keys.text(value)), its_field, owner)
        sure = [mention for mention in erased if mention.certainty is not Certainty.PARTIAL]
        if len(sure) < len(erased):
            node[key] = self._without_mentions(value, Owner.STRANGER)  # too unsure to take more
        found = Found(person=bool(sure), others=bool(others))
        for its_key, written in its_field.keys_in(value):
            if its_key.kind != "id" or (is_distinctive(its_key.value) and not written.isdecimal()):
                found.person |= bool(self.who.tombstone_of(its_key, written))
            found.others |= its_key in self.who.other_keys
        if type(value) is str:
            self.names.places.append((node, key))
        return found

    def _read_file(self, file: dict[str, Any]) -> Found:
        erased, others = self.who.people_in(decode(file_text(file) or ""))
        if erased and others and (rest := without_lines_of_file(self.who, file["data"])):
            file["data"], self.changed = rest, True
            return Found(others=True)
        return Found(person=bool(erased))

    def _without_mentions(self, name: str, owner: Owner) -> str:
        new = without_mentions(self.who, name, owner)
        self.changed |= new != name
        return new

    def _erase_field_names(self, node: dict[str, Any], zone: Zone, owner: Owner) -> None:
        """A node's runs move to its new name. In a map of people by address, the person goes."""
        owner = Owner.STRANGER if zone is Zone.FRAME else owner  # n8n's own numbers are no phones
        for name in list(node):
            if (new := self._without_mentions(name, owner)) != name:
                value = node.pop(name)
                if zone is Zone.FRAME:
                    node[new] = value
