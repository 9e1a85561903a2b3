"""The eraser for the store as it is now, kept from one write to the next."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from .. import keys
from ..database import Database, Row
from ..store import privacy, rules
from .erase import Eraser
from .ownership import KeyFields
from .tombstones import Tombstones

LAST_STEP = re.compile(r'\.(?:"([^"]+)"|([^][").(?@ ]+))(?:\[[^]]*\])*$')


class CurrentEraser:
    def __init__(self, db: Database) -> None:
        self._db = db
        self.version: int | None = None
        self._eraser = Eraser(Tombstones(""))

    def get(self) -> Eraser:
        """Reads the tombstones again only if somebody was erased or readmitted since."""
        if changed := privacy.get_tombstones(self._db, known_version=self.version):
            self.version = changed["version"]
            tombstones = Tombstones.from_rows(changed["salt"], changed["tombstones"])
            self._eraser = make_eraser(self._db, tombstones)
        return self._eraser


def make_eraser(db: Database, tombstones: Tombstones) -> Eraser:
    if not tombstones:
        return Eraser(tombstones)
    return Eraser(tombstones, key_fields_of(db), partial(privacy.is_identifier, db))


def key_fields_of(db: Database) -> Callable[[str, str], KeyFields]:
    """The last step of each key's path. A plain `id` is a lead's only where a rule reads it."""
    all_rules = rules.get_all_rules(db)
    kinds: dict[str, frozenset[keys.Kind]] = defaultdict(frozenset)
    reading_id: list[Row] = []
    for rule in all_rules:
        for candidate in rule["key"]:
            if step := LAST_STEP.search(candidate["path"]):
                name = (step[1] or step[2]).lower()
                if name == "id":
                    reading_id.append(rule)
                else:
                    kinds[name] |= {keys.Identifier.from_tagged(candidate["as"]).kind}
    with_id = {(reach.source, reach.workflow_id) for reach in rules.get_reach(db, reading_id)}
    everywhere = dict(kinds)
    there: KeyFields = {**everywhere, "id": frozenset(["id"])}
    return lambda source, workflow_id: there if (source, workflow_id) in with_id else everywhere
