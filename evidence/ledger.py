"""Compare what a poller holds with n8n's own table of executions."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from testkit.real_n8n import RealN8n
from testkit.store import Store

OPEN = ("new", "running", "waiting", "unknown")


@dataclass(frozen=True)
class Differences:
    """Ids. Those in `misstated` have another status in n8n, or n8n does not have them."""

    lost: tuple[int, ...] = ()
    doubled: tuple[int, ...] = ()
    misstated: tuple[int, ...] = ()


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
    """An execution counts only with both its event and its whole payload, and they must agree."""
    rows = store.rows(
        "SELECT execution_id, CASE type WHEN 'execution.' || status THEN status END AS status"
        " FROM puller.events JOIN puller.executions USING (source, execution_id)"
        " WHERE type LIKE 'execution.%' AND payload IS NOT NULL AND payload_missing IS NULL"
    )
    return compare(truth, ((row["execution_id"], row["status"]) for row in rows))
