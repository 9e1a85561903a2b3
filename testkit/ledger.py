"""Compare what a poller holds with n8n's own table of executions."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from .real_n8n import RealN8n
from .store import Store

OPEN = ("new", "running", "waiting", "unknown")
IS_END_EVENT = "starts_with(type, 'execution.') AND type <> 'execution.corrected'"


@dataclass(frozen=True)
class Differences:
    """Ids. Those in `misstated` have another status in n8n, or n8n does not have them."""

    lost: tuple[int, ...] = ()
    doubled: tuple[int, ...] = ()
    misstated: tuple[int, ...] = ()


@dataclass(frozen=True)
class Change:
    """n8n gave an execution that had ended another status."""

    id: int
    before: str
    after: str


@dataclass
class StatusHistory:
    """What n8n's table showed at each look. A status that came and went in between is missed."""

    waited: set[int] = field(default_factory=set)
    changes: list[Change] = field(default_factory=list)
    _ended: dict[int, str] = field(default_factory=dict)

    def look(self, n8n: RealN8n) -> None:
        for row in n8n.sql('SELECT id, status, "waitTill" FROM execution_entity'):
            id, status = row["id"], row["status"]
            if status == "waiting":
                self.waited.add(id)
            # A restart takes a waiting execution through `crashed` and back. That is no end.
            if status in OPEN or (status == "crashed" and row["waitTill"]):
                continue
            before = self._ended.get(id, status)
            if before != status:
                self.changes.append(Change(id, before, status))
            self._ended[id] = status


def open_in(n8n: RealN8n) -> dict[int, str]:
    return {row["id"]: row["status"] for row in n8n.rows() if row["status"] in OPEN}


def ended_in(n8n: RealN8n) -> dict[int, str]:
    return {row["id"]: row["status"] for row in n8n.rows() if row["status"] not in OPEN}


def compare(truth: dict[int, str], held: Iterable[tuple[int, str]]) -> Differences:
    held = list(held)
    copies = Counter(id for id, _ in held)
    return Differences(
        lost=tuple(id for id in truth if not copies[id]),
        doubled=tuple(id for id, count in copies.items() if count > 1),
        misstated=tuple(id for id, status in held if truth.get(id) != status),
    )


def compare_store(truth: dict[int, str], store: Store) -> Differences:
    """An execution counts only with its row, its whole payload and its `execution.<status>` event.

    A second row or a second such event doubles it. Its status is that of the row.
    """
    rows = store.rows(
        "SELECT execution_id, status"
        " FROM puller.events JOIN puller.executions USING (source, execution_id)"
        f" WHERE {IS_END_EVENT} AND payload IS NOT NULL AND payload_missing IS NULL"
    )
    return compare(truth, ((row["execution_id"], row["status"]) for row in rows))


def first_statuses(store: Store) -> dict[int, str]:
    """The status with which each execution was first stored as ended."""
    rows = store.rows(f"SELECT execution_id, type FROM puller.events WHERE {IS_END_EVENT}")
    return {row["execution_id"]: row["type"].removeprefix("execution.") for row in rows}


def corrected_ids(store: Store) -> set[int]:
    query = "SELECT execution_id FROM puller.events WHERE type = 'execution.corrected'"
    return set(store.column(query))


def unlogged_changes(truth: dict[int, str], store: Store) -> set[int]:
    """Ids whose event names another status than n8n, with no `execution.corrected` to say so."""
    outdated = {id for id, status in first_statuses(store).items() if truth.get(id) != status}
    return outdated - corrected_ids(store)
