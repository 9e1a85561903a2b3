"""What one rule makes of executions: events, errors, and the items of erased people.

Deriving, `rules try` and erasure all read through here. It writes nothing.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from .. import keys
from ..database import Row
from ..json_tree import dump
from ..n8n.lineage import PLACEHOLDER, Item, has_failed
from ..privacy.blanks import ERASED, is_blank
from ..privacy.redact import REDACTED
from ..privacy.tombstones import Tombstones
from ..store.archive import Archived
from .casts import KEY_KINDS, cast
from .deriver import Batch
from .matching import Match, RuleReadError, find_matches, select
from .rule import BoundRule, Value, country_of, values_of

MATCHES_AT_ONCE = 1000
# For one rule and one execution. Past either, the rule makes no event there.
MOST_EVENTS = 100_000
MOST_FIELD_BYTES = 16_000_000


@dataclass
class Reading:
    """Of one execution."""

    execution: Archived
    items: int = 0  # that the node gave, before `where`
    events: list[Row] = field(default_factory=list)
    errors: Counter[tuple[str, str]] = field(default_factory=Counter)  # by reason and detail
    # The items that gave a lead an identifier, each with the key of its event.
    key_items: dict[Item, keys.Identifier] = field(default_factory=dict)
    erased_items: set[Item] = field(default_factory=set)  # that would have given an erased one's
    person_returned: bool = False  # and that person was erased before the execution started
    field_bytes: int = 0
    failed_input: set[Item] = field(default_factory=set)  # and all that it descends from

    @property
    def is_too_large(self) -> bool:
        return self.items > MOST_EVENTS or self.field_bytes > MOST_FIELD_BYTES


class Reader:
    def __init__(self, bound: BoundRule, batch: Batch, tombstones: Tombstones) -> None:
        self.bound = bound
        self.rule = bound.rule
        self.batch = batch
        self.tombstones = tombstones
        self.country = country_of(bound.rule)

    def read(self, executions: Sequence[Archived]) -> list[Reading]:
        """Of those that have their payload."""
        readings = {
            execution.id: Reading(execution)
            for execution in executions
            if execution.is_whole and self.batch.payload(execution)
        }
        matches = (match for reading in readings.values() for match in self._matches(reading))
        while some := list(islice(matches, MATCHES_AT_ONCE)):
            self.batch.db.poll()
            if "where" in self.rule:
                select(self.batch.db, some, self.rule["where"])
                some = [
                    match for match in some if self._passes(match, readings[match.execution.id])
                ]
            for value in values_of(self.rule):
                select(self.batch.db, some, value)
            for match in some:
                self._add_event(match, readings[match.execution.id])

        for reading in readings.values():
            if reading.is_too_large:
                limits = f"{MOST_EVENTS:,} items or {MOST_FIELD_BYTES // 10**6} MB of fields"
                reading.events = []
                reading.errors["too_large", f"one execution gives more than {limits}"] += 1
        return list(readings.values())

    def _matches(self, reading: Reading) -> Iterator[Match]:
        execution = reading.execution
        names = self.bound.node_names(execution, self.batch.definition(execution))
        if names is None:
            return
        lineage = self.batch.lineage(execution)
        if execution.error_node and lineage.runs(names[self.rule["node"]]):
            runs = lineage.runs(execution.error_node)
            if runs and has_failed(runs[-1]):
                given = lineage.inputs(execution.error_node, len(runs) - 1)
                reading.failed_input = lineage.ancestors(given)
        for match in find_matches(self.rule, execution, lineage, names):
            reading.items += 1
            if reading.is_too_large:
                return
            yield match

    def _passes(self, match: Match, reading: Reading) -> bool:
        """An erased person's item cannot be judged, so the rule might have made a lead of it."""
        try:
            if is_blank(match.lineage.json(match.origin(self.rule["where"]))):
                reading.person_returned |= match.execution.erased_person_returned
                return False
            answers = match.selected(self.rule["where"]).values
        except RuleReadError as error:
            self._report(match, reading, error)
            return False
        return not all(answer is False or answer is None for answer in answers)

    def _add_event(self, match: Match, reading: Reading) -> None:
        try:
            identifiers = self._identifiers(match, reading)
        except RuleReadError as error:
            self._report(match, reading, error)
            return
        if not identifiers:
            return
        rule, execution = self.rule, match.execution
        data = {"rule": rule["id"], "node": rule["node"], "order": match.order}
        if "status" in rule and (status := self._optional(match, reading, rule["status"])):
            data["status"] = status
        fields = {name: self._optional(match, reading, v) for name, v in rule["fields"].items()}
        data["fields"] = {name: value for name, value in fields.items() if value is not None}

        # A retry holds the finished node runs of what it retries, with their old times.
        is_copy = bool(execution.retry_of) and match.started_ms < round(
            (execution.started_at or 1e12) * 1000
        )
        items = {match.item, *identifiers.values()}
        reading.key_items |= dict.fromkeys(identifiers.values(), next(iter(identifiers)))
        key, *seen_behind = (identifier.tagged for identifier in identifiers)
        reading.events.append(
            {
                "archive_id": execution.id,
                "execution_id": execution.retry_of if is_copy else execution.execution_id,
                "source": execution.source,
                "workflow_id": execution.workflow_id,
                "occurred_at": match.occurred_at,
                "nth": match.nth,
                "is_retry_copy": is_copy,
                "in_failed_input": not items.isdisjoint(reading.failed_input),
                "key": key,
                "seen_behind": seen_behind,
                "data": data,
            }
        )

    def _identifiers(self, match: Match, reading: Reading) -> dict[keys.Identifier, Item]:
        """Each candidate that has a value, with its item. Empty if the lead was erased.

        If an erased key comes first, the item is that person's, unless it came after the erasure
        and has another valid key.
        """
        execution = match.execution
        found: dict[keys.Identifier, Item] = {}
        erased: set[Item] = set()
        is_persons, is_later = False, execution.erased_person_returned
        for candidate in self.rule["key"]:
            try:
                item = match.origin(candidate)
                key = self._key(match, candidate)
            except RuleReadError:
                if found or erased:
                    continue
                raise
            tombstone = self.tombstones.find_key(key, execution.started_at or 0) if key else None
            is_gone = is_blank(match.lineage.json(item))
            if tombstone or is_gone or _has_marker(match, candidate, ERASED):
                if not found:
                    is_later |= bool(
                        tombstone and (execution.started_at or 0) > tombstone.erased_at
                    )
                    is_persons |= is_gone or not is_later
                erased.add(item)
            elif key:
                found.setdefault(key, item)
        if erased and (is_persons or not found):
            reading.erased_items |= erased
            reading.person_returned |= is_later
            return {}
        if not found:
            paths = " or ".join(candidate["path"] for candidate in self.rule["key"])
            raise RuleReadError("no_key", f"no key at {paths}")
        return found

    def _key(self, match: Match, candidate: Value) -> keys.Identifier | None:
        if _has_marker(match, candidate, ERASED) or _has_marker(match, candidate, REDACTED):
            return None
        kind, path = KEY_KINDS[candidate["as"]], candidate["path"]
        try:
            answers = (a for a in match.selected(candidate).values if a is not None)
            found = {key for answer in answers if (key := keys.read(kind, answer, self.country))}
        except ValueError as error:
            raise RuleReadError("failed", f"{path} is no {candidate['as']}: {error}") from None
        if len(found) > 1:
            raise RuleReadError("failed", f"{path} selects several different values")
        if any(len(key.value) > keys.LONGEST for key in found):
            raise RuleReadError("failed", f"{path} is over {keys.LONGEST} characters long")
        return next(iter(found), None)

    def _optional(self, match: Match, reading: Reading, value: Value) -> Any:
        """A status or field that cannot be read is reported. The event stands without it."""
        if "value" in value:
            return value["value"]
        try:
            selection = match.selected(value)
            reading.field_bytes += selection.size
            return self._cast([a for a in selection.values if a is not None], value)
        except RuleReadError as error:
            self._report(match, reading, error)
            return None

    def _cast(self, answers: list[Any], value: Value) -> Any:
        if "as" not in value:
            return answers if len(answers) > 1 else next(iter(answers), None)
        if ERASED in answers:
            return ERASED
        try:
            found = {cast(value["as"], answer, self.country) for answer in answers} - {None}
        except ValueError as error:
            raise RuleReadError("failed", f"{value['path']} is no {value['as']}: {error}") from None
        if len(found) > 1:
            raise RuleReadError("failed", f"{value['path']} selects several different values")
        return next(iter(found), None)

    def _report(self, match: Match, reading: Reading, error: RuleReadError) -> None:
        """Unless erasure or a crash has taken values from the item, which is no fault of a rule."""
        if (error.reason, str(error)) not in reading.errors:
            for value in values_of(self.rule):
                with suppress(RuleReadError):
                    text = dump(match.lineage.json(match.origin(value)))
                    if ERASED in text or PLACEHOLDER in text:
                        return
        reading.errors[error.reason, str(error)] += 1


def _has_marker(match: Match, candidate: Value, marker: str) -> bool:
    return any(type(a) is str and marker in a for a in match.selected(candidate).values)
