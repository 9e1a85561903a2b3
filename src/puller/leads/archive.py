"""Read stored payloads, a few at a time."""

from collections.abc import Iterator
from typing import Any, LiteralString

from ..core.derive import Derivation
from ..core.erase import Eraser
from ..core.matching import Match, find_matches
from ..hosts.psycopg import Psycopg


def stream(db: Psycopg, query: LiteralString, *parameters: object) -> Iterator[dict[str, Any]]:
    with db.conn.transaction(), db.conn.cursor(f"rows_{id(parameters)}") as cursor:
        cursor.itersize = 20
        yield from cursor.execute(query, parameters)


def latest_payloads(db: Psycopg, source: str, workflow_id: str, most: int) -> Iterator[Any]:
    for row in stream(
        db,
        "SELECT payload FROM puller._executions WHERE (source, workflow_id) = (%s, %s)"
        " AND missing IS NULL ORDER BY ran_at DESC LIMIT %s",
        *(source, workflow_id, most),
    ):
        yield row["payload"]


def new_derivation(db: Psycopg) -> Derivation:
    return Derivation(Eraser(**db.call("_tombstones")))


def matches_in(db: Psycopg, source: str, payload: Any) -> Iterator[Match]:
    """Under today's rules."""
    return find_matches(db, [payload], db.call("_rules_for", source, [payload["workflowId"]]))
