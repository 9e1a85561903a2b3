"""The tools. An assistant reads each docstring and each description of a parameter."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field

from ..core.errors import PullerError
from ..core.n8n.lineage import Item
from ..core.plurals import counted
from ..hosts.psycopg import Psycopg
from ..read import execution as executions
from ..read import failures as read_failures
from ..read import health, incomplete, leads
from ..read import revenue as read_revenue
from ..read.books import read_books
from ..read.definition import working_nodes
from ..read.execution import Execution, Run
from ..read.execution_list import place_of
from ..read.failed_item import failed_item, run_of_interest
from ..read.find import find
from ..read.months import Months, read_month
from ..read.paging import until_pause
from ..read.period import ALL_TIME, Period, Place
from ..read.rights import may_read

R = TypeVar("R")

ROWS = 15  # of a list, in one answer
ITEMS = 5  # of a node's input, and of its output

Client = Annotated[str | None, Field(description="Only this client, if the store has clients.")]
After = Annotated[str | None, Field(description="To go on: `more_after` of the last answer.")]


def needs_you(db: Psycopg, client: Client = None) -> object:
    """What needs a person now: the open alarms, worst first, each with its next step.

    Start here for "is anything wrong?". An empty list means that all was well at the last pull.
    Give the id of an alarm of the kind execution_failed to the tool `failures`.
    """
    return health.alarms(db, leads.require_client(db, client))


def failures(
    db: Psycopg,
    state: Literal["open", "all"] = "open",
    days: Annotated[int | None, Field(ge=1, le=3660, description="Only the last days.")] = None,
    alarm_id: Annotated[str | None, Field(description="Only those of this alarm.")] = None,
    client: Client = None,
    after: After = None,
) -> object:
    """Failed executions, newest first: the node, the error, who is still owed, and advice.

    A sub-workflow and the parents that failed with it are one failure. Recommend a retry only where
    retry_execution_id is set, as any other may deliver a lead twice. To see why one failed, give
    its execution_id to the tool `execution`.
    """
    period = Period(datetime.now(UTC) - timedelta(days), ALL_TIME.end) if days else ALL_TIME
    wanted = read_failures.FailureFilter(
        period, state == "open", alarm_id, client=leads.require_client(db, client)
    )
    rows = list(islice(read_failures.list_failures(db, wanted, _place(after)), ROWS + 1))
    last = read_failures.place_of(rows[ROWS - 1]) if rows[ROWS:] else None
    return {**_why_incomplete(db, period), "failures": rows[:ROWS], "more_after": _as_text(last)}


def execution(
    db: Psycopg,
    execution_id: Annotated[int, Field(ge=0, lt=2**63, description="n8n's number for it.")],
    source: Annotated[str | None, Field(description="The n8n instance, if several.")] = None,
    node: Annotated[str | None, Field(description="By default, the node that failed.")] = None,
    run: Annotated[int | None, Field(description="Of that node in a loop, from 0.")] = None,
    first_item: Annotated[int, Field(ge=0, description="To page through its items.")] = 0,
) -> object:
    """One execution node by node, also one that n8n has pruned.

    Gives each node's status, time and number of items, and the related executions. For one node it
    also gives the parameters, the error, the item that failed, and five items of its input and
    output. Credentials are removed.
    """
    found = executions.with_number(db, execution_id, source)
    if len(sources := sorted({each.source for each in found})) > 1:
        raise PullerError(f"Several sources have it. Give one as source: {', '.join(sources)}.")
    if not (shown := found and executions.read_execution(db, found[0].id)):
        raise executions.why_not_stored(db, execution_id, source)
    runs = [each for each in shown.runs if node in (None, each.node) and run in (None, each.run)]
    if not runs and (node or run is not None):
        raise PullerError("That node or run is not in this execution. Ask again without it.")
    chosen = run_of_interest(runs, shown.summary.error_node)
    relatives = {
        "retries": shown.retries,
        "sub_workflows": sorted(shown.children, key=lambda each: not each.has_failed),
        "error_workflows": shown.error_workflows,
    }
    return {
        "execution": shown.summary,
        "error_details": shown.error_details,
        "node": chosen and _node(shown, chosen, first_item),
        "nodes": _overview(shown.runs),
        **{
            name: [f"{e.execution_id}: {e.workflow_name}, {e.status}" for e in some]
            for name, some in relatives.items()
        },
        "leads": shown.lead_keys,
        "custom_data": shown.custom_data,
    }


def search(
    db: Psycopg,
    text: Annotated[str, Field(description="An email, a phone, an id, words, or key=value.")],
    client: Client = None,
    after: After = None,
) -> object:
    """The leads and the executions that hold some text, newest first, with what matched.

    Emails, phones and ids are found in the whole archive at once. Other text is searched for a
    second at a time, so go on with `after` while `more_after` is set.
    """
    found = find(db, text, leads.require_client(db, client))
    hits, last = _first_rows(found.executions(_place(after)))
    if hits[ROWS:]:
        last = place_of(hits[ROWS - 1])
    by_field, _ = _first_rows(iter(()) if after else found.leads_by_field())
    return {
        **_why_incomplete(db, ALL_TIME, is_search=True),
        "leads": [] if after else [*found.leads, *by_field][:ROWS],
        "executions_with_this_number": found.numbered,
        "executions": [{**vars(each), "match": found.match_in(each)} for each in hits[:ROWS]],
        "more_after": _as_text(last),
    }


def lead(
    db: Psycopg,
    key: Annotated[str, Field(description="Any email, phone or id of the person.")],
    client: Client = None,
) -> object:
    """One person: their status, fields, identifiers, submissions and events, newest first."""
    name = leads.find_lead(db, key, leads.require_client(db, client))
    if not (found := name and leads.read_lead(db, name)):
        raise PullerError("No lead has that key. The tool `search` also finds other mentions.")
    newest_first = {"events": found.events[::-1], "submissions": found.submissions[::-1]}
    return _why_incomplete(db, ALL_TIME) | vars(found) | newest_first


def revenue(
    db: Psycopg,
    month: Annotated[str, Field(description='Such as 2026-11 or "last month".')] = "this month",
    last_month: Annotated[str | None, Field(description="For several months.")] = None,
    client: Client = None,
) -> object:
    """Sales, refunds and net from the ledger: in all, by month and buyer, and by client.

    A total may be wrong if its unbooked_sales or unbooked_refunds is above 0, or if the answer has
    may_be_incomplete. Say so to the user.
    """
    books = read_books(db)
    if not books.has_sales:
        raise PullerError("The rules declare no sale, so there is no revenue. See docs/money.md.")
    months = Months(*sorted(read_month(m, books.this_month) for m in (month, last_month or month)))
    wanted = read_revenue.LedgerFilter(months, leads.require_client(db, client))
    totals = read_revenue.totals(db, wanted)
    return {
        **_why_incomplete(db, books.period_of_months(months)),
        "months": str(months),
        "currency": books.currency,
        "in_all": totals.in_all(),
        "by_month_and_buyer": totals.by("month", "buyer"),
        "by_client": totals.by("client"),
        "sources_not_pulled_to_the_end": read_revenue.sources_behind(
            db, books.period_of(months.last).end
        ),
    }


def _why_incomplete(db: Psycopg, period: Period, is_search: bool = False) -> dict[str, Any]:
    """The key may_be_incomplete for a client, or no key. Put it first, where no cut reaches."""
    if may_read(db, incomplete.FULL_ACCOUNT):
        return {}
    reasons = incomplete.reasons(db, period, is_search)
    return {"may_be_incomplete": reasons} if reasons else {}


def _node(shown: Execution, run: Run, first_item: int) -> dict[str, Any]:
    lineage = shown.lineage
    if not lineage.nodes():
        why = shown.summary.payload_missing or "closed to this role"
        return {"name": run.node, "status": run.status, "items": f"The payload is {why}."}

    def page(items: list[Item]) -> dict[str, Any]:
        some = items[first_item : first_item + ITEMS]
        return {"count": len(items), "first": first_item, "items": list(map(lineage.json, some))}

    failed = failed_item(shown, run)
    return {
        "name": run.node,
        "run": run.run,
        "status": run.state,
        "error": run.error,
        "failed_item": failed and {"index": failed.item.item, "json": lineage.json(failed.item)},
        "parameters": working_nodes(shown.workflow).get(run.node, {}).get("parameters"),
        "input": page(lineage.inputs(run.node, run.run)),
        "output": page(lineage.all_outputs(run.node, run.run)),
    }


def _overview(runs: list[Run]) -> list[str]:
    """One line for each node, however often it ran."""
    by_node: dict[str, list[Run]] = {}
    for run in runs:
        by_node.setdefault(run.node, []).append(run)
    return [
        f"{node}: {'/'.join(dict.fromkeys(run.state for run in own))}, {counted(len(own), 'run')}, "
        f"{counted(sum(run.items for run in own), 'item')}, "
        f"{sum(run.duration.total_seconds() for run in own):.3f} s"
        for node, own in by_node.items()
    ]


def _first_rows(rows: Iterator[R]) -> tuple[list[R], Place | None]:
    return until_pause(islice(rows, ROWS + 1))


def _as_text(place: Place | None) -> str | None:
    return f"{place.time.isoformat()} {place.key}" if place else None


def _place(text: str | None) -> Place | None:
    if not text:
        return None
    time, _, key = text.partition(" ")
    try:
        return Place(datetime.fromisoformat(time).astimezone(UTC), str(int(key)))
    except ValueError:
        raise PullerError("`after` is garbled. Give `more_after` of the last answer.") from None


# Each tool, with the view or function without which it is not offered.
TOOLS: dict[Callable[..., object], str] = {
    needs_you: "needs_you",
    failures: "failures",
    execution: "executions",
    search: "search",
    lead: "leads",
    revenue: "ledger",
}
