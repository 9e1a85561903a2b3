"""What the page shows, read from the public views in one snapshot."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from ...hosts.psycopg import Psycopg
from .charts import MOST_COLUMNS, bucket_for
from .privacy import without_leads

QUERIES = Path(__file__).with_name("queries")
LATEST_LEADS = 100
# A status can be whatever someone typed into a cell. One that this many leads share names nobody.
COMMON_STATUS = 5

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Figures:
    now: datetime
    alarms: Rows
    sources: Rows
    gaps: Rows
    bucket: timedelta
    buckets: Rows
    workflows: Rows
    statuses: list[tuple[str, int]]
    event_types: list[tuple[str, int]]
    ticks: Rows
    leads: Rows


def read_figures(db: Psycopg, with_leads: bool) -> Figures:
    def rows(name: str, **parameters: object) -> Rows:
        return db.conn.execute(_query(name), parameters or None).fetchall()

    with db.conn.transaction():
        db.conn.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        workflows = rows("workflows")
        times = [w[end] for w in workflows for end in ("first_at", "last_at") if w[end]]
        bucket = bucket_for(max(times) - min(times) if times else timedelta())
        figures = Figures(
            now=db.value("SELECT now()"),
            alarms=db.rows("SELECT * FROM puller.needs_you"),
            sources=rows("sources"),
            gaps=rows("gaps"),
            bucket=bucket,
            buckets=rows("buckets", bucket=bucket),
            workflows=workflows,
            statuses=[(row["status"], row["count"]) for row in rows("statuses")],
            event_types=[(row["type"], row["count"]) for row in rows("event_types")],
            ticks=rows("ticks", most=MOST_COLUMNS),
            leads=rows("leads", most=LATEST_LEADS) if with_leads else [],
        )
        return figures if with_leads else _anonymous(db, figures)


def _anonymous(db: Psycopg, figures: Figures) -> Figures:
    """Two things on the page come from executions' data: alarms' details, and leads' statuses."""
    details = {alarm["detail"] for alarm in figures.alarms if alarm["detail"]}
    rare = {status for status, count in figures.statuses if count < COMMON_STATUS}
    safe = without_leads(details | rare, _every_lead(db))
    statuses: Counter[str] = Counter()
    for status, count in figures.statuses:
        statuses[safe[status] if status in rare else status] += count
    alarms = [{**alarm, "detail": safe.get(alarm["detail"])} for alarm in figures.alarms]
    return replace(figures, alarms=alarms, statuses=statuses.most_common())


def _every_lead(db: Psycopg) -> Iterator[tuple[str, Any]]:
    with db.conn.cursor("every_lead") as cursor:
        cursor.itersize = 5000
        for row in cursor.execute(_query("every_lead")):
            yield row["lead_key"], row["fields"]


def _query(name: str) -> bytes:
    return (QUERIES / f"{name}.sql").read_bytes()
