"""Blank erased people out of a payload, and leave everyone else in it.

1. The items that gave the person's lead its key go whole. The caller finds them, by the rules.
2. Each mention of one of their identifiers goes (mentions.py, recognise.py), and with it the
   largest record that is about them alone, such as an item or one row of a batch. A record whose
   own key is somebody else's loses only the mention (blanking.py, shares.py).
3. Their name goes from the rest (names.py), and so do the items that theirs alone was made of, or
   that were made of theirs alone (relatives.py).

Nothing leaves a list, so every other item keeps its index and its lineage.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any

from .. import keys
from ..json_tree import as_dict, walk
from ..n8n.lineage import Item, Lineage
from .blanking import Blanking, Zone
from .blanks import blank_item, is_blank
from .ownership import NO_FIELD, KeyFields
from .recognise import Owner, Recogniser, addresses_in
from .relatives import Relatives
from .terms import erasable_terms, find_terms
from .tombstones import Tombstones

__all__ = ["Eraser", "ReadByRules", "Result", "Zone"]

NOW = float("inf")  # in place of a start, for what belongs to no execution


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
        renamed = self.erase_node_names(payload, started_at)  # first, as lineage goes by names
        rules = rules or ReadByRules()
        who = self._recogniser(payload, started_at)
        who.key_fields = self.key_fields(source, str(as_dict(payload).get("workflowId")))
        who.other_keys = rules.other_keys
        blanking, lineage = Blanking(who, self.may_mention), Lineage(payload, definition)
        who.upstream = _records_in(lineage, lineage.ancestors(rules.own_items))
        relatives = Relatives(who, lineage, rules.own_items)
        who.after_strangers = _records_in(lineage, relatives.after_strangers)
        who.repeating = {id(lineage.json(item)) for item in relatives.repeating}

        blanked = _blank_items(blanking, lineage, [*rules.own_items, *relatives.sources()])
        blanking.visit(payload, Zone.FRAME, NO_FIELD, Owner.UNKNOWN)
        if blanking.changed:
            blanking.names.blank()
            relatives.blank_descendants(payload, blanked)
        return Result(blanking.changed or renamed, who.person_returned)

    def erase_values(
        self, tree: Any, zone: Zone, started_at: float | None = NOW, bare_numbers: bool = False
    ) -> bool:
        """For a definition, an error or an event's fields. Returns whether the tree changed.

        With `bare_numbers`, digits alone are the person's also in a field that is not for phones.
        """
        if not self.tombstones or not self.may_mention(tree):
            return False
        blanking = Blanking(self._recogniser(tree, started_at), self.may_mention)
        blanking.visit(tree, zone, NO_FIELD, Owner.UNKNOWN if bare_numbers else Owner.STRANGER)
        return blanking.changed

    def erase_node_names(self, payload: Any, started_at: float | None) -> bool:
        """Only n8n's own frame, and none of the items."""
        if not self.tombstones or not self.may_mention(list(Lineage(payload).nodes())):
            return False
        blanking = Blanking(self._recogniser(None, started_at), self.may_mention, Zone.FRAME)
        blanking.visit(payload, Zone.FRAME, NO_FIELD, Owner.STRANGER)
        return blanking.changed

    def erase_name(self, name: str) -> str:
        names = [name]
        self.erase_values(names, Zone.FRAME)
        return names[0]

    def may_mention(self, tree: Any) -> bool:
        """Most payloads mention nobody who was erased. This spares them the walk."""
        if len(self._harmless) > 100_000:
            self._harmless.clear()
        for term in find_terms(tree) - self._harmless:
            if any(self.tombstones.all_of(reading) for reading in erasable_terms(term)):
                return True
            self._harmless.add(term)
        return False

    def _recogniser(self, tree: Any, started_at: float | None) -> Recogniser:
        return Recogniser(self.tombstones, self.is_identifier, started_at or 0, addresses_in(tree))


def _records_in(lineage: Lineage, items: Iterable[Item]) -> set[int]:
    """The id() of each object in them."""
    return {id(node) for item in items for node in walk(lineage.json(item)) if type(node) is dict}


def _blank_items(blanking: Blanking, lineage: Lineage, items: Iterable[Item]) -> list[Any]:
    """Returns what they held."""
    held = []
    for entry in map(lineage.entry, items):
        if type(entry) is dict and not is_blank(entry.get("json")):
            held.append(entry.get("json"))
            blanking.names.note_all(entry.get("json"))
            blank_item(entry)
            blanking.changed = True
    return held
