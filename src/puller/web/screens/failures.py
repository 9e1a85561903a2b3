"""Failures by cause, with who is still owed and what to do."""

from functools import partial
from typing import Any

from ...read import failures as read
from ...read.failures import Cause, Failure, FailureFilter
from ...read.paging import as_needed
from ...read.retries import Retry, latest_retries
from ..tables import Column, Link, Table
from ..visit import Visit
from .links import client_column, execution_link, lead_links
from .versions import onset_link

LEADS_AMONG = 500  # of a cause's latest failures, on the page. CSV and JSON count all leads.


def owed_leads(visit: Visit, failure: Failure) -> list[Link]:
    """The failure's leads, as links. A person whom no rule has read has no page, and so no link."""
    unread = set(failure.unread_keys)
    links = lead_links(visit, failure.lead_keys, failure.client)
    return [Link(link.text, None) if link.text in unread else link for link in links]


def owed_link(visit: Visit, failure: Failure) -> Link | None:
    if failure.resolved or not visit.may_open("owed"):
        return None
    return Link("Still owed", visit.url("owed", failure=failure.id))


def failures(visit: Visit) -> dict[str, Any]:
    alarm, cause = visit.get("alarm"), visit.get("cause")
    only_open = visit.one_of("state", ["open", "all"]) == "open"
    choice = visit.period("all" if alarm or only_open else "7d")
    wanted = FailureFilter(choice.period, only_open, alarm, cause, visit.client_shown)
    empty = "Nothing failed in this period, as of the last pull. For more, choose a longer one."

    def to_cause(each: Cause) -> Link:
        url = visit.here(
            alarm=each.alarm_id, cause=each.cause, failures_after=None, **choice.parameters
        )
        return Link(each.error_node or "(no node)", url)

    def leads_of(each: Cause) -> int | str | None:
        return (each.leads or None) if each.has_all_leads else f"at least {each.leads:,}"

    def causes(_: object) -> list[Cause]:
        is_download = visit.get("csv") or visit.get("json")
        return read.causes(visit.db, wanted, None if is_download else LEADS_AMONG)

    def to_act_on(failure: Failure) -> Link | None:
        if failure.retry_execution_id is None:
            return owed_link(visit, failure)
        return Link(f"Retry {failure.retry_execution_id}", visit.url("retry", failure=failure.id))

    by_cause: list[Column[Cause]] = [
        Column("Node", to_cause, "name"),
        *client_column(visit, lambda c: c.client),
        Column("Workflow", lambda c: c.workflow_name),
        Column("Latest error", lambda c: c.error_message, "long"),
        Column("Since", lambda c: onset_link(visit, c.latest_id)),
        Column("Failures", lambda c: c.failures, "number"),
        Column("Open", lambda c: c.open, "bad"),
        Column("Leads", leads_of, "number", data=lambda c: c.leads or None),
        Column("Latest", lambda c: c.latest_at, "time"),
    ]
    one_by_one: list[Column[Failure]] = [
        Column(
            "Execution", lambda f: execution_link(visit, f.source, f.execution_id, f.id), "name"
        ),
        Column("State", lambda f: f.state, "status"),
        *client_column(visit, lambda f: f.client),
        Column("Source", lambda f: f.source),
        Column("Workflow", lambda f: f.workflow_name),
        Column("Node", lambda f: f.error_node),
        Column("Leads", lambda f: owed_leads(visit, f)),
        Column("Advice", lambda f: f.advice, "long"),
        Column("Next", to_act_on),
        Column("Failed at", lambda f: f.failed_at, "time"),
        Column("Retry at", lambda f: f.retry_url, is_only_in_csv=True),
        Column("Error", lambda f: f.error_message, is_only_in_csv=True),
    ]
    asked: list[Column[Retry]] = [
        Column("Execution", lambda r: execution_link(visit, r.source, r.execution_id), "name"),
        Column("Outcome", lambda r: r.outcome, "status"),
        *client_column(visit, lambda r: r.client),
        Column("Retried as", lambda r: str(r.new_execution_id or "") or None),
        Column("Workflow", lambda r: "as saved" if r.saved_workflow else "as it had run"),
        Column("Asked by", lambda r: r.asked_by),
        Column("Asked at", lambda r: r.asked_at, "time"),
    ]
    newest = partial(latest_retries, visit.db, visit.client)
    return {
        "has_retries": visit.may_use("retries") and bool(newest(1)),
        "retries": Table(visit, "retries", asked, lambda _: as_needed(newest), ""),
        "choice": choice,
        "may_be_all_time": bool(alarm or only_open),
        "has_older_open": not alarm
        and read.has_open_before(visit.db, choice.period.start, visit.client_shown),
        "is_narrowed": bool(alarm or cause),
        "causes": Table(visit, "causes", by_cause, causes, empty),
        "failures": Table(
            visit,
            "failures",
            one_by_one,
            lambda after: read.list_failures(visit.db, wanted, after),
            empty,
            read.place_of,
            count=lambda: read.count(visit.db, wanted),
        ),
    }
