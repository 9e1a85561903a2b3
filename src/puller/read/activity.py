"""Executions, node runs and AI calls over a period, from the rollups."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import LiteralString

from ..hosts.psycopg import Psycopg
from .ai_cost import Cost
from .clients import OF_CLIENT, OF_CLIENT_OR_OF_NONE
from .period import Period

SAMPLE = 200  # percentiles are of a workflow's newest executions in the period
FAILED: LiteralString = "status IN ('error', 'crashed')"
IN_SCOPE: LiteralString = (
    f"hour >= %(start)s AND hour < %(end)s AND {OF_CLIENT}"
    " AND ((source, workflow_id) = (%(source)s, %(workflow)s) OR %(workflow)s IS NULL)"
)
# With a plain =, Postgres reads the index of all start times instead. ANY rules that out.
# The CASE hides how rare a client is, as Postgres would then prefer that index again.
# The last SELECT hides the limit, or Postgres may sort the whole period for each workflow.
NEWEST_EXECUTIONS: LiteralString = (
    "SELECT id, stopped_at - started_at AS took FROM puller.executions e"
    " WHERE e.workflow_id = ANY (ARRAY[w.workflow_id]) AND e.source = w.source AND ended"
    f" AND started_at >= %(start)s AND started_at < %(end)s"
    f" AND CASE WHEN {OF_CLIENT} THEN true END"
    " ORDER BY e.workflow_id DESC, started_at DESC LIMIT (SELECT %(sample)s)"
)


@dataclass(frozen=True)
class Workflow:
    source: str
    workflow_id: str
    name: str
    active: bool | None
    last_run_at: datetime | None


@dataclass(frozen=True)
class Hour:
    hour: datetime
    executions: int
    failed: int


@dataclass(frozen=True)
class WorkflowFigures(Workflow):
    executions: int
    failed: int
    median: timedelta | None
    p95: timedelta | None
    ai_dollars: Decimal | None
    ai_estimated: bool | None  # None without a call
    ai_at_least: bool | None

    @property
    def ai_cost(self) -> Cost | None:
        if self.ai_at_least is None:
            return None
        return Cost(self.ai_dollars, bool(self.ai_estimated), self.ai_at_least)


@dataclass(frozen=True)
class NodeFigures:
    node: str
    node_type: str | None
    runs: int
    failures: int
    total: timedelta
    items: int
    p95: timedelta | None


@dataclass(frozen=True)
class ModelFigures:
    model: str | None
    calls: int
    estimated_calls: int
    incomplete_calls: int
    input_tokens: int
    output_tokens: int
    dollars: Decimal | None

    @property
    def cost(self) -> Cost:
        return Cost(self.dollars, self.estimated_calls > 0, self.incomplete_calls > 0)


def workflows(db: Psycopg, client: str | None = None) -> list[Workflow]:
    """A client's workflows, and the workflows without a client, which any client may call.

    A client's role knows a shared workflow only from the executions that it had there.
    """
    rows = db.named_rows(
        "SELECT source, workflow_id, coalesce(name, workflow_id) AS name, active, last_run_at"
        f" FROM puller.workflows WHERE {OF_CLIENT_OR_OF_NONE} UNION"
        " SELECT source, workflow_id, coalesce(workflow_name, workflow_id), NULL, NULL"
        " FROM puller.workflow_totals WHERE NOT has_table_privilege('puller.pulls', 'SELECT')"
        "  AND (source, workflow_id) NOT IN (SELECT source, workflow_id FROM puller.workflows)"
        " ORDER BY 3, 1",
        {"client": client},
    )
    return [Workflow(**row) for row in rows]


def latest_start(db: Psycopg) -> datetime | None:
    """Of an ended execution. A rollup's view would be added up whole to find its last hour."""
    start: datetime | None = db.value(
        "SELECT started_at FROM puller.executions WHERE ended AND started_at IS NOT NULL"
        " ORDER BY 1 DESC LIMIT 1"
    )
    return start


def earliest_start(db: Psycopg) -> datetime | None:
    start: datetime | None = db.value(
        "SELECT started_at FROM puller.executions WHERE started_at IS NOT NULL ORDER BY 1 LIMIT 1"
    )
    return start


def hours(
    db: Psycopg, period: Period, only: Workflow | None = None, client: str | None = None
) -> list[Hour]:
    rows = db.named_rows(
        "SELECT hour, sum(executions)::bigint AS executions,"
        f" coalesce(sum(executions) FILTER (WHERE {FAILED}), 0)::bigint AS failed"
        f" FROM puller.workflow_hours WHERE {IN_SCOPE} GROUP BY 1",
        _scope(period, only, client),
    )
    return [Hour(**row) for row in rows]


def workflow_figures(
    db: Psycopg, period: Period, client: str | None = None
) -> list[WorkflowFigures]:
    """Most failures first. A shared workflow counts with what it ran for the client."""
    rows = db.named_rows(
        "SELECT source, workflow_id, coalesce(name, workflow_id) AS name, active, last_run_at,"
        " coalesce(executions, 0) AS executions, coalesce(failed, 0) AS failed,"
        " took[1] AS median, took[2] AS p95, ai_dollars, ai_estimated, ai_at_least"
        " FROM puller.workflows w"
        " LEFT JOIN (SELECT source, workflow_id, sum(executions)::bigint AS executions,"
        f"  sum(executions) FILTER (WHERE {FAILED})::bigint AS failed FROM puller.workflow_hours"
        f"  WHERE {IN_SCOPE} GROUP BY 1, 2) counts USING (source, workflow_id)"
        " LEFT JOIN (SELECT source, workflow_id, sum(cost) AS ai_dollars,"
        "   bool_or(estimated_calls > 0 AND cost IS NOT NULL) AS ai_estimated,"
        "   bool_or(incomplete_calls > 0 OR cost IS NULL) AS ai_at_least"
        f"  FROM (SELECT * FROM puller.ai_hours WHERE {IN_SCOPE}"
        "     OFFSET 0) hours"  # so that each price is looked up once
        "   GROUP BY 1, 2) costs USING (source, workflow_id),"
        " LATERAL (SELECT percentile_cont('{0.5,0.95}'::float8[]) WITHIN GROUP (ORDER BY took)"
        f"  AS took FROM ({NEWEST_EXECUTIONS}) newest) durations"
        f" WHERE {OF_CLIENT} OR executions > 0 ORDER BY failed DESC, executions DESC, name, source",
        _scope(period, None, client),
    )
    return [WorkflowFigures(**row) for row in rows]


def node_figures(
    db: Psycopg, period: Period, workflow: Workflow, client: str | None = None
) -> list[NodeFigures]:
    """Most time first."""
    rows = db.named_rows(
        "SELECT * FROM (SELECT node, max(node_type) AS node_type, sum(runs) AS runs,"
        "   sum(failures) AS failures, sum(total_duration) AS total, sum(items)::bigint AS items"
        f"  FROM puller.node_hours WHERE {IN_SCOPE} GROUP BY 1) sums"
        " LEFT JOIN (SELECT node, percentile_cont(0.95) WITHIN GROUP (ORDER BY duration) AS p95"
        "   FROM puller.node_runs WHERE id = ANY (ARRAY("
        "     SELECT id FROM (VALUES (%(source)s, %(workflow)s)) w (source, workflow_id),"
        f"    LATERAL ({NEWEST_EXECUTIONS}) newest)) GROUP BY 1) sampled USING (node)"
        " ORDER BY total DESC, node",
        _scope(period, workflow, client),
    )
    return [NodeFigures(**row) for row in rows]


def model_figures(
    db: Psycopg, period: Period, only: Workflow | None = None, client: str | None = None
) -> list[ModelFigures]:
    """Dearest first. Calls without a price have rows of their own."""
    rows = db.named_rows(
        "SELECT model, sum(calls)::bigint AS calls,"
        " sum(estimated_calls)::bigint AS estimated_calls,"
        " sum(incomplete_calls)::bigint AS incomplete_calls,"
        " sum(input_tokens)::bigint AS input_tokens, sum(output_tokens)::bigint AS output_tokens,"
        " sum(cost) AS dollars"
        f" FROM (SELECT * FROM puller.ai_hours WHERE {IN_SCOPE}"
        "  OFFSET 0) hours"  # so that each price is looked up once
        " GROUP BY model, hours.cost IS NULL ORDER BY dollars DESC NULLS LAST, 1",
        _scope(period, only, client),
    )
    return [ModelFigures(**row) for row in rows]


def executions_of_all_time(db: Psycopg) -> dict[tuple[str, ...], int]:
    """By source, workflow id and status."""
    rows = db.rows(
        "SELECT source, workflow_id, status, sum(executions)::bigint AS executions"
        " FROM puller.workflow_totals GROUP BY 1, 2, 3"
    )
    return {(row["source"], row["workflow_id"], row["status"]): row["executions"] for row in rows}


def tokens_of_all_time(db: Psycopg) -> dict[tuple[str, ...], int]:
    """By source, workflow id, model, and "input" or "output"."""
    rows = db.rows(
        "SELECT source, workflow_id, coalesce(model, '') AS model, sum(input_tokens) AS input,"
        " sum(output_tokens) AS output FROM puller.ai_totals GROUP BY 1, 2, 3"
    )
    return {
        (row["source"], row["workflow_id"], row["model"], way): int(row[way])
        for row in rows
        for way in ("input", "output")
    }


def calls_of_all_time(db: Psycopg) -> dict[str, dict[tuple[str, ...], int]]:
    """For "calls", "estimated_calls" and "incomplete_calls": by source, workflow id and model."""
    rows = db.rows(
        "SELECT source, workflow_id, coalesce(model, '') AS model, sum(calls) AS calls,"
        " sum(estimated_calls) AS estimated_calls, sum(incomplete_calls) AS incomplete_calls"
        " FROM puller.ai_totals GROUP BY 1, 2, 3"
    )
    return {
        name: {(row["source"], row["workflow_id"], row["model"]): int(row[name]) for row in rows}
        for name in ("calls", "estimated_calls", "incomplete_calls")
    }


def _scope(period: Period, only: Workflow | None, client: str | None) -> dict[str, object]:
    return {
        **vars(period),
        "source": only and only.source,
        "workflow": only and only.workflow_id,
        "client": client,
        "sample": SAMPLE,
    }
