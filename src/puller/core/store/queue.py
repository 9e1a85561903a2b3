"""The queue, and the way from there into the archive."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..database import Database, Ids, Row


@dataclass(frozen=True)
class Queue:
    watermark: int
    queued: list[Row]


def get_workflows_due(db: Database, source: str) -> list[str]:
    result: list[str] = db.call("get_workflows_due", source=source)
    return result


def get_queue(db: Database, source: str, *, workflow_id: str, limit: int) -> Queue:
    return Queue(**db.call("get_queue", source=source, workflow_id=workflow_id, limit=limit))


def mark_served(db: Database, source: str, *, workflow_id: str, capped: bool) -> None:
    db.call("mark_served", source=source, workflow_id=workflow_id, capped=capped)


def record_failed_fetch(db: Database, source: str, *, id: int, error: str) -> None:
    db.call("record_failed_fetch", source=source, id=id, error=error)


def get_open_ids_to_recheck(
    db: Database, source: str, *, first_tick: int, limit: int, not_due: int
) -> list[int]:
    result: list[int] = db.call(
        "get_open_ids_to_recheck",
        source=source,
        first_tick=first_tick,
        limit=limit,
        not_due=not_due,
    )
    return result


def mark_rechecked(db: Database, source: str, *, ids: Iterable[int]) -> None:
    db.call("mark_rechecked", source=source, ids=Ids(ids))


def archive_executions(
    db: Database,
    source: str,
    *,
    records: list[Row],
    payloads: str,
    definitions: dict[str, Row],
    redaction: str,
    privacy_version: int,
    age_ms: int,
    highest_watermark: int | None,
) -> int | None:
    result: int | None = db.call(
        "archive_executions",
        source=source,
        records=records,
        payloads=payloads,
        definitions=definitions,
        redaction=redaction,
        privacy_version=privacy_version,
        age_ms=age_ms,
        highest_watermark=highest_watermark,
    )
    return result
