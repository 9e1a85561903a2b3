"""What needs a person, and how each source is doing."""

from dataclasses import dataclass
from datetime import datetime

from ..hosts.psycopg import Psycopg
from . import completeness


@dataclass(frozen=True)
class Alarm:
    id: str
    kind: str
    severity: str
    source: str | None
    since: datetime | None
    summary: str
    next_step: str
    detail: str | None
    muted_until: datetime | None
    can_be_dismissed: bool
    leads: int


@dataclass(frozen=True)
class SourceStatus:
    source: str
    succeeded_at: datetime | None
    backlog: int
    open: int
    workflows: int


@dataclass(frozen=True)
class Mute:
    alarm_id: str
    kind: str
    source: str | None
    summary: str
    until: datetime


@dataclass(frozen=True)
class OpenFailure:
    alarm_id: str
    source: str
    execution_id: int
    retry_execution_id: int | None
    lead_keys: list[str]


def alarms(db: Psycopg) -> list[Alarm]:
    """Worst first."""
    rows = db.rows(
        "SELECT id, kind, severity, source, since, summary, next_step, detail, muted_until,"
        " can_be_dismissed, cardinality(lead_keys) AS leads FROM puller.needs_you"
    )
    return [Alarm(**row) for row in rows]


def leads_of(db: Psycopg, alarm_id: str) -> list[str]:
    return db.column("SELECT unnest(lead_keys) FROM puller.needs_you WHERE id = %s", alarm_id)


def sources(db: Psycopg) -> list[SourceStatus]:
    """Those that are pulled, as `puller status` gives them."""
    return [
        SourceStatus(s.source, s.succeeded_at, s.backlog, s.open, s.workflows)
        for s in completeness.sources(db)
        if not s.removed_at
    ]


def mutes(db: Psycopg) -> list[Mute]:
    rows = db.rows("SELECT alarm_id, kind, source, summary, until FROM puller.mutes ORDER BY until")
    return [Mute(**row) for row in rows]


def open_failures(db: Psycopg, alarm_id: str, most: int) -> list[OpenFailure]:
    """Of one alarm, newest first."""
    rows = db.rows(
        "SELECT alarm_id, source, execution_id, retry_execution_id, lead_keys FROM puller.failures"
        " WHERE alarm_id = %s AND open ORDER BY failed_at DESC LIMIT %s",
        *(alarm_id, most),
    )
    return [OpenFailure(**row) for row in rows]
