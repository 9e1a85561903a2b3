"""Failures, one by one and by cause."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import LiteralString

from ..hosts.psycopg import Psycopg
from .activity import FAILED
from .clients import OF_CLIENT
from .leads import Lead
from .paging import Count, count_newest
from .period import Period, Place, in_pages, upper_bound
from .rights import may_read

CHOSEN: LiteralString = (
    "failed_at >= %(start)s AND (open OR NOT %(only_open)s)"
    " AND (alarm_id = %(alarm)s OR %(alarm)s IS NULL)"
    f" AND (cause = %(cause)s OR %(cause)s IS NULL) AND {OF_CLIENT}"
)
FAILURE: LiteralString = (
    "id, source, execution_id, coalesce(workflow_name, workflow_id) AS workflow_name, error_node,"
    " left(error_message, 500) AS error_message, failed_at, open, resolved, retry_execution_id,"
    " lead_keys, client, state, verdict, advice, retry_with_saved_workflow, alarm_id, workflow_id"
)
RETRY_URL: LiteralString = (
    "(SELECT min(url) FROM puller.executions e"
    " WHERE e.execution_id = f.retry_execution_id AND e.source = f.source)"
)
UNREAD_KEYS: LiteralString = (
    "ARRAY(SELECT key FROM unnest(lead_keys) key"
    " WHERE (SELECT true FROM puller.leads WHERE lead_key = key LIMIT 1) IS NULL)"
)


@dataclass(frozen=True)
class FailureFilter:
    period: Period
    only_open: bool
    alarm_id: str | None = None
    cause: str | None = None
    client: str | None = None

    def values(self) -> dict[str, object]:
        return {
            "start": self.period.start,
            "end": self.period.end,
            "only_open": self.only_open,
            "alarm": self.alarm_id,
            "cause": self.cause,
            "client": self.client,
        }


@dataclass(frozen=True)
class Cause:
    """One kind of error at one node."""

    alarm_id: str
    cause: str
    client: str
    workflow_name: str
    error_node: str | None
    error_message: str | None  # the latest
    failures: int
    open: int
    leads: int
    has_all_leads: bool  # otherwise there are at least so many
    latest_at: datetime
    latest_id: int


@dataclass(frozen=True)
class Failure:
    id: int
    source: str
    execution_id: int
    workflow_name: str
    error_node: str | None
    error_message: str | None
    failed_at: datetime
    open: bool
    resolved: bool
    retry_execution_id: int | None
    retry_url: str | None  # its page in n8n
    lead_keys: list[str]
    unread_keys: list[str]  # the lead_keys that are not in puller.leads
    client: str
    state: str
    verdict: str
    advice: str
    retry_with_saved_workflow: bool | None
    alarm_id: str
    workflow_id: str


def causes(db: Psycopg, wanted: FailureFilter, leads_among: int | None) -> list[Cause]:
    """Most open failures first.

    Finding a failure's leads is slow, so they are counted among so many of a cause's latest
    failures. None stands for all.
    """
    rows = db.named_rows(
        "SELECT alarm_id, cause, counts.client, failures, counts.open, latest_at, latest_id,"
        " coalesce(workflow_name, workflow_id) AS workflow_name, error_node,"
        " left(error_message, 500) AS error_message, failures <= cardinality(ids) AS has_all_leads,"
        # OFFSET 0 makes Postgres look each failure up.
        " (SELECT count(DISTINCT (lead_key, f.client)) FROM unnest(ids) counted (id), LATERAL ("
        "    SELECT lead_keys, client FROM puller.failures WHERE id = counted.id OFFSET 0) f,"
        "  unnest(lead_keys) lead_key) AS leads"
        " FROM (SELECT alarm_id, cause, min(client) AS client, count(*) AS failures,"
        "   count(*) FILTER (WHERE open) AS open, max(failed_at) AS latest_at,"
        "   (array_agg(id ORDER BY failed_at DESC, id DESC))[1] AS latest_id,"
        "   (array_agg(id ORDER BY failed_at DESC, id DESC))[:%(most)s] AS ids"
        f"  FROM puller.failures WHERE {CHOSEN} AND failed_at < %(end)s GROUP BY 1, 2) counts,"
        " LATERAL (SELECT workflow_name, workflow_id, error_node, error_message"
        "   FROM puller.failures WHERE id = latest_id OFFSET 0) latest"
        " ORDER BY counts.open DESC, failures DESC, latest_at DESC",
        wanted.values() | {"most": leads_among or 2**31 - 1},
    )
    return [Cause(**row) for row in rows]


def select_failures(db: Psycopg, clauses: str, values: Mapping[str, object]) -> list[Failure]:
    """The ids come first. A failure's leads and advice are slow to plan, even for no row."""
    ids = [row["id"] for row in db.named_rows(f"SELECT id FROM puller.failures {clauses}", values)]
    return _with_ids(db, ids)


def _with_ids(db: Psycopg, ids: list[int]) -> list[Failure]:
    if not ids:
        return []
    unread = UNREAD_KEYS if may_read(db, "leads") else "lead_keys"
    # OFFSET 0 makes Postgres look each one up, and compute each costly column once.
    rows = db.named_rows(
        f"SELECT f.*, {RETRY_URL} AS retry_url, {unread} AS unread_keys"
        " FROM unnest(%(ids)s::bigint[]) WITH ORDINALITY chosen (id, place),"
        f" LATERAL (SELECT {FAILURE} FROM puller.failures WHERE id = chosen.id OFFSET 0) f"
        " ORDER BY place",
        {"ids": ids},
    )
    return [Failure(**row) for row in rows]


def place_of(failure: Failure) -> Place:
    return Place(failure.failed_at, str(failure.id))


def list_failures(db: Psycopg, wanted: FailureFilter, after: Place | None) -> Iterator[Failure]:
    def fetch(after: Place | None, limit: int) -> list[Failure]:
        place = {"end": upper_bound(wanted.period, after), "id": after.key if after else "0"}
        return select_failures(
            db,
            f"WHERE {CHOSEN} AND failed_at <= %(end)s"
            " AND (failed_at, id) < (%(end)s, %(id)s::text::bigint)"
            " ORDER BY failed_at DESC, id DESC LIMIT %(limit)s",
            {**wanted.values(), **place, "limit": limit},
        )

    return in_pages(fetch, place_of, after)


def count(db: Psycopg, wanted: FailureFilter) -> Count:
    rows = f"SELECT FROM puller.failures WHERE {CHOSEN} AND failed_at < %(end)s"
    return count_newest(db, "true", rows, wanted.values())


def has_open_before(db: Psycopg, time: datetime, client: str | None) -> bool:
    query = f"SELECT FROM puller.failures WHERE open AND failed_at < %(at)s AND {OF_CLIENT} LIMIT 1"
    return bool(db.named_rows(query, {"at": time, "client": client}))


def owing(db: Psycopg, lead: Lead) -> list[Failure]:
    """The open failures that name a lead, among its latest executions and their sub-workflows."""
    clauses = (
        "WHERE id = ANY (ARRAY(SELECT id FROM puller.executions"
        f"  WHERE {FAILED} AND source = ANY (%(sources)s::text[]) AND ("
        "   execution_id = ANY (%(ids)s::bigint[])"
        "   OR parent_execution_id = ANY (%(ids)s::bigint[]))))"
        " AND open AND client IN (%(client)s, '') ORDER BY failed_at DESC"
    )
    latest = lead.events[-200:]
    values = {
        "ids": list({event.execution_id for event in latest}),
        "sources": list({event.source for event in latest}),
        "client": lead.client,
    }
    return [f for f in select_failures(db, clauses, values) if lead.lead_key in f.lead_keys][:10]


def of_execution(db: Psycopg, id: int) -> list[Failure]:
    """The failure that this execution is, or those of the sub-workflows that it failed with."""
    ids = db.column(
        "WITH RECURSIVE failed AS ("
        " SELECT id, source, execution_id FROM puller.executions"
        f" WHERE id = %s AND {FAILED}"
        " UNION SELECT e.id, e.source, e.execution_id FROM failed JOIN puller.executions e"
        "  ON (e.source, e.parent_execution_id) = (failed.source, failed.execution_id)"
        f" WHERE {FAILED} AND mode <> 'error')"  # an error workflow is no sub-workflow
        " SELECT id FROM failed",
        id,
    )
    clauses = "WHERE id = ANY (%(ids)s::bigint[]) ORDER BY id <> %(id)s, id LIMIT 10"
    found = select_failures(db, clauses, {"ids": ids, "id": id}) if ids else []
    return [each for each in found if each.id == id] or found
