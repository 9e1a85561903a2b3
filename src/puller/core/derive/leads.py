"""Keep identifiers and leads up with the events of one set of rules."""

from ..database import Database
from ..store import derived
from .deriver import FollowUp
from .links import Evidence, resolve


class UpdateLeads(FollowUp):
    def __init__(self, name: str, rule_set: int) -> None:
        self.name = name
        self._rule_set = rule_set

    def step(self, db: Database) -> bool:
        rows = derived.take_stale_identifiers(db, self._rule_set)
        if rows:
            links = resolve(Evidence(**row) for row in rows)
            derived.write_leads(db, self._rule_set, links=list(map(vars, links.values())))
        return bool(rows)
