"""Lead events from stored payloads. First derivation and re-derivation are this same code."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from .. import values
from ..database import Database
from ..json_tree import dump
from ..n8n.lineage import Untraceable
from ..privacy.erase import Eraser
from ..privacy.mentions import ERASED
from ..privacy.redact import REDACTED
from ..pull.record import digest
from .matching import PLACEHOLDER, Match, Rule, Value, find_matches

LONGEST_KEY = 320


class Trouble(Exception):
    """Its text names paths and nodes, and never quotes a value."""

    def __init__(self, kind: str, detail: str) -> None:
        super().__init__(detail)
        self.kind = kind


@dataclass
class Derivation:
    eraser: Eraser
    events: list[dict[str, Any]] = field(default_factory=list)
    troubles: list[dict[str, Any]] = field(default_factory=list)
    _hollow: dict[int, bool] = field(default_factory=dict)  # by the id() of an item

    def add(self, db: Database, payloads: list[Any], rules: dict[str, list[Rule]]) -> None:
        self._hollow.clear()
        for match in find_matches(db, payloads, rules):
            try:
                self._derive(match)
            except Trouble as trouble:
                self._report(match, trouble)

    def _derive(self, match: Match) -> None:
        rule = match.rule
        if "where" in rule:
            answers = _selected(match, rule["where"])
            if all(answer is False or answer is None for answer in answers):
                return
        key = _key(match)
        if key is None or self.eraser.tombstones.knows(key):
            return

        data = {"rule": rule["id"], "node": rule["node"], "order": match.order}
        status = self._optional(match, rule["status"]) if "status" in rule else None
        if status:
            data["status"] = status
        fields = {name: self._optional(match, value) for name, value in rule["fields"].items()}
        data["fields"] = {name: value for name, value in fields.items() if value is not None}

        where = _whereabouts(match)
        copied = _is_copy(match)
        run = f"{match.occurred_at} {match.run} {match.order[2]}"
        self.events.append(
            {
                **where,
                "execution_id": int(match.payload["retryOf"]) if copied else where["execution_id"],
                "owner": 0 if copied else where["execution_id"],
                "key": digest(f"{rule['id']} {where['workflow_id']} {run} {key}"),
                "type": rule["event"],
                "lead_key": key,
                "data": data,
            }
        )

    def _optional(self, match: Match, value: Value) -> Any:
        """A status or field that cannot be read is reported. The event stands without it."""
        try:
            return read(match, value)
        except Trouble as trouble:
            self._report(match, trouble)
            return None

    def _report(self, match: Match, trouble: Trouble) -> None:
        if not any(map(self._is_hollow, match.items.values())):
            self.troubles.append(
                {**_whereabouts(match), "kind": trouble.kind, "detail": str(trouble)}
            )

    def _is_hollow(self, item: Any) -> bool:
        """Erasure or a crash has taken values from it, which is no fault of a rule."""
        if isinstance(item, Untraceable):
            return False
        if id(item) not in self._hollow:
            text = dump(item)
            self._hollow[id(item)] = ERASED in text or PLACEHOLDER in text
        return self._hollow[id(item)]


def append_lead_events(db: Database, source: str, payloads: list[Any], eraser: Eraser) -> int:
    workflow_ids = list({payload["workflowId"] for payload in payloads})
    rules = db.call("_rules_for", source, workflow_ids) if payloads else {}
    derived = Derivation(eraser)
    derived.add(db, payloads, rules)
    if not derived.events and not derived.troubles:
        return 0
    derived.events.sort(key=turn)
    appended: int = db.call("_append_lead_events", source, derived.events, derived.troubles)
    return appended


def turn(event: dict[str, Any]) -> tuple[str, int, list[int]]:
    """The order of events, as in puller._turn."""
    return event["occurred_at"], event["execution_id"], event["data"]["order"]


def derive_next(db: Database, source: str) -> int | None:
    """Show the rules the next page of the archive that they have not seen, if there is one."""
    payloads = db.call("_take_underived", source)
    if payloads is None:
        return None
    return append_lead_events(db, source, payloads, Eraser(**db.call("_tombstones")))


def read(match: Match, value: Value) -> Any:
    if "value" in value:
        return value["value"]
    answers = [answer for answer in _selected(match, value) if answer is not None]
    if "as" not in value:
        return answers if len(answers) > 1 else next(iter(answers), None)
    if ERASED in answers:
        return ERASED
    try:
        cast = {values.CASTS[value["as"]](answer) for answer in answers} - {None}
    except ValueError as error:
        raise Trouble("failed", f"{value['path']} is no {value['as']}: {error}") from None
    if len(cast) > 1:
        raise Trouble("failed", f"{value['path']} selects several different values")
    return next(iter(cast), None)


def _selected(match: Match, value: Value) -> list[Any]:
    item = match.items[value.get("from")]
    if isinstance(item, Untraceable):
        raise Trouble("lineage", str(item))
    answers: list[Any] | str = match.selected[value.get("from"), value["path"]]
    if isinstance(answers, str):
        # Newer servers quote the offending value in the message.
        cause = " ... ".join(answers.split('"')[::2])
        raise Trouble("failed", f"{value['path']} failed: {cause}")
    return answers


def _key(match: Match) -> str | None:
    """The first candidate that has a value, or None if the person was erased."""
    for candidate in match.rule["key"]:
        key: str | None = read(match, candidate)
        if key and ERASED in key:
            return None
        if key and len(key) > LONGEST_KEY:
            raise Trouble("failed", f"{candidate['path']} is over {LONGEST_KEY} characters long")
        if key and REDACTED not in key:
            return key
    paths = " or ".join(candidate["path"] for candidate in match.rule["key"])
    raise Trouble("no_key", f"no key at {paths}")


def _whereabouts(match: Match) -> dict[str, Any]:
    return {
        "rule_id": match.rule["id"],
        "workflow_id": match.payload["workflowId"],
        "execution_id": int(match.payload["id"]),
        "occurred_at": match.occurred_at,
    }


def _is_copy(match: Match) -> bool:
    """A retry holds the finished node runs of what it retries, with their old times."""
    if not match.payload["retryOf"]:
        return False
    ran, started = datetime.fromisoformat(match.occurred_at), match.payload["startedAt"]
    return not started or ran < datetime.fromisoformat(started)
