"""Blank erased people out of a payload, and leave everyone else in it.

1. Find each mention of a key (mentions.py).
2. Climb from it to the largest record that is about that person alone, such as a whole item or
   one row of a batch (ownership.py), and blank that.
3. Blank what later nodes made of a blanked item, and the name that stood beside the key.

Nothing leaves a list, so every other item keeps its index and its lineage.
"""

import base64
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from enum import IntEnum
from typing import Any

from . import ownership, values
from .lineage import Lineage
from .mentions import Tombstones, decode
from .ownership import Part
from .parse import dig

ERASED = "[erased]"


class Zone(IntEnum):
    FRAME = 0  # n8n's own ids, times and node names, where only an email can be a person
    TEXT = 1  # a value that mentions the person goes
    RECORDS = 2  # users' data, where a record goes whole


ZONES = {
    **dict.fromkeys(("error", "binary", "parameters", "notes", "hints", "metadata"), Zone.TEXT),
    **dict.fromkeys(("json", "context", "customData"), Zone.RECORDS),
}
BY_NODE_NAME = ("runData", "pinData", "connections", "waitingExecution")
NAME_FIELD = re.compile(r"(full|lead|contact|customer|first|last|sur)?[ _-]?name", re.I)


class Eraser:
    """`key_fields` gives the kind of key in each field that a rule reads keys from."""

    def __init__(self, salt: str, fingerprints: dict[str, int], key_fields: dict[str, str]) -> None:
        self.tombstones = Tombstones(salt, fingerprints)
        self.key_fields = key_fields

    def erase(self, tree: Any, zone: Zone = Zone.FRAME) -> bool:
        """Change the tree in place, and say whether it changed."""
        if not self.tombstones.fingerprints or not tree:
            return False
        walk = _Walk(self.tombstones, self.key_fields)
        walk.visit(tree, zone, Part())
        if walk.changed:
            walk.blank_names()
            walk.blank_descendants(tree)
        return walk.changed


class _Walk:
    def __init__(self, tombstones: Tombstones, key_fields: dict[str, str]) -> None:
        self.tombstones = tombstones
        self.key_fields = key_fields
        self.changed = False
        self._names: set[str] = set()
        self._texts: list[tuple[Any, Any]] = []  # where a bare name could be the person's

    def visit(self, node: Any, zone: Zone, whole: Part) -> None:
        """Note in `whole` who is in the node. If that is the person alone, the caller blanks it."""
        if zone and type(node) is dict:
            self._drop_keys(node)
        texts_before = len(self._texts)
        is_form = zone is Zone.RECORDS and type(node) is list and ownership.is_form(node)
        parts = dict(self._parts(node, whole, is_form))
        for key, part in parts.items():
            value = node[key]
            if type(value) in (dict, list):
                by_name = whole.name in BY_NODE_NAME
                self.visit(value, zone if by_name else max(zone, ZONES.get(key, zone)), part)
            elif type(value) is str or (zone and type(value) in (int, float)):
                self._read(node, key, zone, part)

        whole.others = any(part.others for part in parts.values())
        if whole.others and zone is Zone.RECORDS and ownership.is_about_person(parts) is False:
            del self._texts[texts_before:]  # a name in here is a namesake's
        share: list[Any] | None = [key for key, part in parts.items() if part.person]
        if not share:
            return
        self.changed = True
        if zone is Zone.RECORDS and type(node) is list and not is_form:
            share = ownership.share_of_list(node, parts)
        elif zone is Zone.RECORDS:
            share = ownership.share_of_record(parts)
            if ownership.is_about_person(parts):
                self._note_name(node, parts)

        whole.others = share is not None
        if share is None:
            whole.person = frozenset().union(*(part.person for part in parts.values()))
        for key in share or ():
            node[key] = self._blanked(node[key], parts[key])
        if share and "json" in share:
            node.pop("binary", None)

    def _parts(self, node: Any, whole: Part, is_form: bool) -> Iterator[tuple[Any, Part]]:
        label = ownership.label_of(node)
        for key, value in node.items() if type(node) is dict else enumerate(node):
            if is_form:
                part = ownership.part_named(ownership.label_of(value) or "", self.key_fields)
            elif type(node) is list:
                part = Part(holds=whole.holds)
            else:
                name = label if label and key in ownership.ANSWERS else str(key)
                part = ownership.part_named(name, self.key_fields)
                part.nested = type(value) in (dict, list)
            yield key, part

    def _drop_keys(self, node: dict[str, Any]) -> None:
        """As in an object of people by their address."""
        for key in [k for k in node if any(m.erased for m in self.tombstones.mentions(decode(k)))]:
            del node[key]
            self.changed = True

    def _read(self, node: Any, key: Any, zone: Zone, part: Part) -> None:
        text = decode(values.text(node[key]))
        is_file = key == "data" and "mimeType" in node and type(node[key]) is str
        if is_file:
            with suppress(ValueError):
                text = base64.b64decode(node[key], validate=True).decode(errors="replace")
        found = self.tombstones.mentions(text, part.holds) if zone else self.tombstones.emails(text)
        for mention in found:
            if mention.erased:
                part.person |= {mention.kind}
            elif not is_file:
                part.others = True
        if zone and type(node[key]) is str:
            self._texts.append((node, key))

    def _blanked(self, value: Any, part: Part) -> Any:
        if type(value) is dict:
            return {ERASED: True}
        if type(value) is not str or not (part.person and part.others):
            return ERASED
        with suppress(ValueError, RecursionError):
            if type(tree := json.loads(value)) in (dict, list):
                self.visit(tree, Zone.RECORDS, whole := Part())
                return ERASED if whole.person else json.dumps(tree)
        return "\n".join(map(self._blanked_line, value.split("\n")))

    def _blanked_line(self, line: str) -> str:
        """A line about several people loses only the mentions."""
        text = decode(line)
        found = sorted(self.tombstones.mentions(text), reverse=True)
        if not any(mention.erased for mention in found):
            return line
        if all(mention.erased for mention in found):
            return ERASED
        done = len(text)
        for start, end, _, erased in found:
            if erased:
                text, done = text[:start] + ERASED + text[min(end, done) :], start
        return text

    def _note_name(self, record: Any, parts: dict[Any, Part]) -> None:
        names = {
            (match[1] or "").lower(): record[key].strip()
            for key, part in parts.items()
            if type(record[key]) is str and (match := NAME_FIELD.fullmatch(part.name))
        }
        last = names.pop("last", None) or names.pop("sur", "")
        joined = f"{names.pop('first', '')} {last}".strip()
        self._names |= {name for name in (joined, *names.values()) if " " in name}

    def blank_names(self) -> None:
        for name in sorted(self._names, reverse=True):
            pattern = re.compile(rf"(?<![\w-]){re.escape(name)}(?![\w-])", re.I)
            for node, key in self._texts:
                if type(dig(node, key)) is str:
                    node[key] = pattern.sub(ERASED, node[key])

    def blank_descendants(self, payload: Any) -> None:
        """What a node made of the person's item alone, such as a lookup's answer, is theirs too."""
        lineage = Lineage(payload)
        blanked = []
        for node, run in lineage.in_order():
            items = lineage.all_outputs(node, run)
            if len(items) == 1 and len(lineage.inputs(node, run)) > 1:
                continue  # n8n pairs a summary of many items with the first of them
            parents = {item: tuple(lineage.parents(item)) for item in items}
            children = Counter(parents.values())
            for item, its in parents.items():
                if len(its) == children[its] == 1 and lineage.json(its[0]) == {ERASED: True}:
                    entry = lineage.entry(item)
                    self.visit([entry], Zone.FRAME, whole := Part())
                    if type(entry) is dict and not whole.others:
                        blanked.append(entry.get("json"))
                        _blank_item(entry)
        # An execution that failed or waits holds a second copy of its next node's input.
        for waiting in dig(payload, "data", "executionData", "nodeExecutionStack") or ():
            for entries in dig(waiting, "data", "main") or ():
                for entry in entries or ():
                    if type(entry) is dict and entry.get("json") in blanked:
                        _blank_item(entry)


def _blank_item(entry: dict[str, Any]) -> None:
    entry["json"] = {ERASED: True}
    entry.pop("binary", None)
