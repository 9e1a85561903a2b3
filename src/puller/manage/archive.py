"""Read stored payloads, a few at a time."""

from collections.abc import Iterator
from itertools import count
from typing import Any, LiteralString

from ..core.derive.matching import Match, find_matches
from ..core.privacy.erase import Eraser
from ..hosts.psycopg import Psycopg

CURSORS = count()


def stream(
    db: Psycopg, query: LiteralString, *parameters: object, batch: int = 20
) -> Iterator[dict[str, Any]]:
    with db.conn.transaction(), db.conn.cursor(f"rows_{next(CURSORS)}") as cursor:
        cursor.itersize = batch
        yield from cursor.execute(query, parameters)


def latest_payloads(db: Psycopg, source: str, workflow_id: str, most: int) -> Iterator[Any]:
    for row in stream(
        db,
        "SELECT payload FROM puller._executions WHERE (source, workflow_id) = (%s, %s)"
        " AND missing IS NULL ORDER BY ran_at DESC LIMIT %s",
        *(source, workflow_id, most),
    ):
        yield row["payload"]


def eraser(db: Psycopg) -> Eraser:
    return Eraser(**db.call("_tombstones"))


def matches_in(db: Psycopg, source: str, payload: Any) -> Iterator[Match]:
    """Under today's rules."""
    if payload:
        rules = db.call("_rules_for", source, [payload["workflowId"]])
        yield from find_matches(db, [payload], rules)
