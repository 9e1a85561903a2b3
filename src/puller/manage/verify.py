"""Compare all that n8n lists with the store. It changes nothing."""

import json
from dataclasses import dataclass, field

from ..core.pull.source import open_access
from ..hosts.psycopg import Psycopg
from . import sources

COMPARE = """
    SELECT s.id, CASE
        WHEN EXISTS (SELECT FROM puller._executions e
                     WHERE (e.source, e.execution_id) = (src.source, s.id)
                       AND e.workflow_id = s.workflow_id AND ended
                       AND e.started_at IS NOT DISTINCT FROM s.started_at) THEN 'stored'
        WHEN EXISTS (SELECT FROM puller._queue q
                     WHERE (q.source, q.execution_id) = (src.source, s.id)) THEN 'queued'
        WHEN coalesce(s.stopped_at, s.started_at) >= src.listed_at THEN 'newer'
        ELSE 'missing' END AS state
    FROM jsonb_populate_recordset(NULL::puller._sighting, %s::jsonb) s, puller._sources src
    WHERE src.source = %s AND s.phase = 'ended'
"""


@dataclass
class Comparison:
    """Of the ended executions that n8n lists."""

    stored: int = 0
    queued: int = 0
    newer: int = 0  # ended since the last tick listed
    missing: list[int] = field(default_factory=list)


def compare(db: Psycopg, source: str) -> Comparison:
    result = Comparison()
    with sources.client(db, source, open_access(db, source)) as n8n:
        for page in n8n.pages():
            rows = db.rows(COMPARE, json.dumps([s.as_row() for s in page.sightings]), source)
            states = [row["state"] for row in rows]
            result.stored += states.count("stored")
            result.queued += states.count("queued")
            result.newer += states.count("newer")
            result.missing += [row["id"] for row in rows if row["state"] == "missing"]
    return result
