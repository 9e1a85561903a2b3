"""What needs you, how complete the store is, and the period against the one before."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from ...core.plurals import counted
from ...read import activity, ai_cost, completeness, lead_list
from ...read.activity import ModelFigures, Workflow
from ...read.completeness import SourceFigures
from ...read.execution_list import FAILED
from ...read.period import Period
from .. import charts, wording
from ..alarm_cards import alarm_cards
from ..tables import Column, Link, Table
from ..visit import Visit


@dataclass(frozen=True)
class Tile:
    label: str
    value: str
    note: str
    url: str | None
    doubt: str | None = None  # why the value may be wrong


def overview(visit: Visit, default_period: str = "7d") -> dict[str, Any]:
    db, choice = visit.db, visit.period(default_period)
    figures = figures_of(visit, choice.period, choice.parameters)
    new, new_before = (
        lead_list.count_new(db, p, visit.client) for p in (choice.period, choice.period.before)
    )
    to_leads = visit.url("leads", date="first", **choice.parameters)
    figures["tiles"].insert(
        2, Tile("New leads", wording.number(new), wording.change(new, new_before), to_leads)
    )
    return {
        **figures,
        "choice": choice,
        **alarm_cards(visit),
        "is_pulled": bool(visit.last_pulls()),
        **(_completeness(visit) if visit.may_open("health") else {"sources": None, "behind": 0}),
        "statuses": lead_list.by_status(db, visit.client),
        "to_status": lambda status: visit.url("leads", status=status),
        "event_types": lead_list.events_by_type(db, choice.period, visit.client),
    }


def _completeness(visit: Visit) -> dict[str, Any]:
    db = visit.db
    sources = completeness.sources(db)
    gaps = completeness.gap_totals(db)
    in_gaps: Counter[str] = Counter()
    for gap in gaps:
        in_gaps[gap.source] += gap.ids
    columns: list[Column[SourceFigures]] = [
        Column(
            "Source",
            lambda s: s.source + " (removed)" * bool(s.removed_at),
            "name",
            data=lambda s: s.source,
        ),
        Column("Removed", lambda s: s.removed_at, "time", is_only_in_json=True),
        Column(
            "Last pulled",
            lambda s: s.succeeded_at or "never",
            "time",
            data=lambda s: s.succeeded_at,
        ),
        Column("Stored", lambda s: s.stored, "number"),
        Column("Open", lambda s: s.open, "number"),
        Column("To fetch", lambda s: s.backlog, "number"),
        Column("In gaps", lambda s: Link(in_gaps[s.source], visit.url("health")), "number"),
    ]
    return {
        "sources": Table(visit, "sources", columns, lambda _: sources, "There is no source yet."),
        "behind": max((deriver.behind for deriver in completeness.derivers(db)), default=0),
    }


def figures_of(
    visit: Visit, period: Period, parameters: dict[str, str], only: Workflow | None = None
) -> dict[str, Any]:
    """The tiles and charts of all workflows, or of one."""
    hours = activity.hours(visit.db, Period(period.before.start, period.end), only, visit.client)
    now = [hour for hour in hours if hour.hour >= period.start]
    ran, failed = sum(h.executions for h in now), sum(h.failed for h in now)
    ran_before, failed_before = (
        sum(h.executions for h in hours) - ran,
        sum(h.failed for h in hours) - failed,
    )
    models, models_before = (
        activity.model_figures(visit.db, each, only, visit.client)
        for each in (period, period.before)
    )
    scope = {"source": only.source, "workflow": only.workflow_id} if only else {}
    tiles = [
        Tile(
            "Executions",
            wording.number(ran),
            wording.change(ran, ran_before),
            visit.url("executions", **scope, **parameters),
        ),
        Tile(
            "Failed",
            wording.number(failed),
            f"{wording.percent(failed / max(ran, 1))} of all; "
            f"{wording.change(failed, failed_before)}",
            visit.url("executions", status=FAILED, **scope, **parameters),
        ),
    ]
    if models or models_before:
        url = None if only else visit.url("workflows", **parameters)
        tiles.append(_ai_cost_tile(models, models_before, url))
    return {
        "tiles": tiles,
        "models": models,
        "executions_chart": charts.over_time(hours, period, "executions", visit.zone),
        "failures_chart": charts.over_time(hours, period, "failed", visit.zone),
    }


def _ai_cost_tile(models: list[ModelFigures], before: list[ModelFigures], url: str | None) -> Tile:
    """Only exact costs are compared."""
    cost, cost_before = (ai_cost.total(m.cost for m in each) for each in (models, before))
    doubts = {
        "without a price": sum(m.calls for m in models if m.dollars is None),
        "with tokens missing": sum(m.incomplete_calls for m in models if m.dollars is not None),
        "estimated": sum(m.estimated_calls for m in models if m.dollars is not None),
    }
    if cost.certainty != "exact":
        note = "; ".join(f"{counted(n, 'call')} {why}" for why, n in doubts.items() if n)
    elif cost_before.certainty != "exact":
        note = f"in the period before: {wording.cost(cost_before)}"
    else:
        note = wording.change(cost.dollars or 0, cost_before.dollars or 0)
    amount = "unknown" if cost.dollars is None else wording.cost(replace(cost, estimated=False))
    return Tile("AI cost" + " (estimated)" * cost.estimated, amount, note, url)
