"""Blank erased people out of a payload, and leave everyone else in it.

1. Find each mention of a key (mentions.py).
2. Climb from it to the largest record that is about that person alone, such as a whole item or
   one row of a batch (ownership.py), and blank that.
3. Blank what later nodes made of a blanked item, and the name that stood beside the key
   (descendants.py).

Nothing leaves a list, so every other item keeps its index and its lineage.
"""

import base64
import json
from collections.abc import Iterator
from contextlib import suppress
from enum import IntEnum
from typing import Any

from .. import values
from . import descendants, ownership
from .mentions import ERASED, Tombstones, decode
from .ownership import Part


class Zone(IntEnum):
    FRAME = 0  # n8n's own ids, times and node names, where only an email can be a person
    TEXT = 1  # a value that mentions the person goes
    RECORDS = 2  # users' data, where a record goes whole


ZONES = {
    **dict.fromkeys(("error", "binary", "parameters", "notes", "hints", "metadata"), Zone.TEXT),
    **dict.fromkeys(("json", "context", "customData"), Zone.RECORDS),
}
BY_NODE_NAME = ("runData", "pinData", "connections", "waitingExecution")


class Eraser:
    """`key_fields` gives the kind of key in each field that a rule reads keys from."""

    def __init__(self, salt: str, fingerprints: dict[str, int], key_fields: dict[str, str]) -> None:
        self.tombstones = Tombstones(salt, fingerprints)
        self.key_fields = key_fields
        self._harmless: set[Any] = set()

    def erase(self, tree: Any, zone: Zone = Zone.FRAME) -> bool:
        """Change the tree in place, and say whether it changed."""
        if not self.tombstones.fingerprints or not tree or not self._may_mention(tree):
            return False
        walk = _Walk(self.tombstones, self.key_fields)
        walk.visit(tree, zone, Part())
        if walk.changed:
            descendants.blank_names(walk.names, walk.texts)
            descendants.blank_descendants(tree, walk.has_others)
        return walk.changed

    def _may_mention(self, tree: Any) -> bool:
        """Most payloads mention nobody erased, and most texts repeat. This spares them the walk."""
        if len(self._harmless) > 20_000:
            self._harmless.clear()
        pending = [tree]
        while pending:
            node = pending.pop()
            if type(node) is dict:
                if _is_file(node):
                    return True
                pending += [*node, *node.values()]
            elif type(node) is list:
                pending += node
            elif type(node) in (str, int, float) and node not in self._harmless:
                if self.tombstones.may_mention(decode(text := values.text(node))):
                    return True
                if len(text) < 2000:
                    self._harmless.add(node)
        return False


class _Walk:
    """One pass over a tree, from the leaves up."""

    def __init__(self, tombstones: Tombstones, key_fields: dict[str, str]) -> None:
        self.tombstones = tombstones
        self.key_fields = key_fields
        self.changed = False
        self.names: set[str] = set()  # that stood beside the person's key
        self.texts: list[tuple[Any, Any]] = []  # where a bare name could be the person's

    def visit(self, node: Any, zone: Zone, whole: Part) -> None:
        """Note in `whole` who is in the node. If that is the person alone, the caller blanks it."""
        if zone and type(node) is dict:
            self._drop_keys(node)
        texts_before = len(self.texts)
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
            del self.texts[texts_before:]  # a name in here is a namesake's
        if any(part.person for part in parts.values()):
            self._blank_share(node, parts, zone, is_form, whole)

    def has_others(self, entry: dict[str, Any]) -> bool:
        self.visit(entry, Zone.FRAME, whole := Part())
        return whole.others

    def _blank_share(
        self, node: Any, parts: dict[Any, Part], zone: Zone, is_form: bool, whole: Part
    ) -> None:
        self.changed = True
        share: list[Any] | None = [key for key, part in parts.items() if part.person]
        if zone is Zone.RECORDS and type(node) is list and not is_form:
            share = ownership.share_of_list(node, parts)
        elif zone is Zone.RECORDS:
            share = ownership.share_of_record(parts)
            if not is_form and ownership.is_about_person(parts):
                self.names |= descendants.full_names(node)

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
        is_file = key == "data" and _is_file(node)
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
            self.texts.append((node, key))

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


def _is_file(node: dict[str, Any]) -> bool:
    """Unless n8n keeps files on disk, their content is here in base64."""
    return "mimeType" in node and type(node.get("data")) is str
