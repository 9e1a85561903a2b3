"""The queue, and the way from there into the archive."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..database import Database, Row
from .routine import routine


@dataclass(frozen=True)
class Queue:
    watermark: int
    queued: list[Row]


@dataclass(frozen=True)
class Written:
    events: int
    revisions: dict[str, int]  # of the new rows, by n8n's id


@routine
def get_workflows_due(db: Database, source: str) -> list[str]: ...


@routine
def get_queue(db: Database, source: str, *, workflow_id: str, limit: int) -> Queue: ...


@routine
def mark_served(db: Database, source: str, *, workflow_id: str, capped: bool) -> None: ...


@routine
def record_failed_fetch(db: Database, source: str, *, id: int, error: str) -> None: ...


@routine
def get_open_ids_to_recheck(
    db: Database, source: str, *, first_tick: int, limit: int, not_due: int
) -> list[int]: ...


@routine
def mark_rechecked(db: Database, source: str, *, ids: Iterable[int]) -> None: ...


@routine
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
) -> Written | None: ...
