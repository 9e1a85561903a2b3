"""Conversion and revenue, by any field."""

from collections.abc import Callable
from typing import Any

from ...core.privacy.mentions import find_mentions
from ...read import funnel as read
from ...read import lead_list
from ...read.funnel import Group, Question
from ...read.lead_list import COMMON, RARE, Rule
from ..tables import Column, Link, Table
from ..visit import Visit
from .leads import DATES, NO_RULES, chosen_date

NONE = "-"  # in the URL: no field, or any status
BY_EVENT = "event:"  # in the URL, before the type whose event dates a lead
USUAL_STEPS = 7
USUAL_SPLITS = ("buyer", "source")


def funnel(visit: Visit) -> dict[str, Any]:
    rules = lead_list.rules(visit.db)
    types = lead_list.field_types(rules)
    events = list(dict.fromkeys(rule.event for rule in rules))
    splits = [f for f, kind in types.items() if visit.sees_people or kind not in ("email", "phone")]
    sums = [f for f, kind in types.items() if kind == "number" or (visit.sees_people and not kind)]
    counted = lead_list.by_status(visit.db, may_name_people=visit.sees_people)
    stated = [rule.status for rule in rules if rule.status]
    statuses = list(dict.fromkeys([*stated, *(name for name, _ in counted if name != RARE)]))

    choice = visit.period("30d")
    dates = DATES | {f"{BY_EVENT}{event}": f"latest {event}" for event in events}
    date_key = visit.one_of("date", dates) or "first"
    date_of_event = None if date_key in DATES else date_key.removeprefix(BY_EVENT)
    split = visit.one_of("split", [NONE, *splits]) or next(
        (name for name in USUAL_SPLITS if name in splits), NONE
    )
    summed = visit.one_of("sum", [NONE, *sums]) or _usual_sum(rules)
    status = visit.one_of("while", [NONE, *statuses]) or _status_set_with(rules, summed)
    steps = [step for step in visit.parameters.get("step", ()) if step in events]
    steps = steps or _usual_steps(events, lead_list.events_by_type(visit.db, choice.period))
    question = Question(
        choice.period,
        None if date_of_event else chosen_date(visit, "first")[1],
        date_of_event,
        steps,
        *(None if each == NONE else each for each in (split, summed, status)),
    )
    groups = read.groups(visit.db, question)
    if question.split and not visit.sees_people:
        groups = _without_people(groups)
    everyone = read.added_up("All", groups)

    def to_leads(group: Group) -> Link:
        is_listed = question.split and group.value and group is not everyone and visit.sees_people
        url = visit.url("leads", field=split, value=group.value, date=date_key, **choice.parameters)
        return Link(group.value or "(none)", url if is_listed and not date_of_event else None)

    columns: list[Column[Group]] = [
        Column(question.split or "First workflow", to_leads, "name"),
        Column("Leads", lambda group: group.leads, "number"),
    ]
    if question.sum:
        columns.append(Column(f"Sum of {summed}", lambda group: group.total, "amount"))
    if question.sum and question.sum_status:
        columns.append(Column(f"Still {status}", lambda group: group.with_status, "number"))
    goal = status if status in steps else next(reversed(steps), None)
    if goal:
        reached_goal = _reached(steps.index(goal))
        columns.append(Column(f"{goal} rate", lambda g: reached_goal(g) / g.leads, "share"))
    columns += [Column(step, _reached(place), "number") for place, step in enumerate(steps)]
    empty = "No lead falls into this period. Choose a longer one." if rules else NO_RULES
    rows = [everyone, *groups] if groups else []
    return {
        "choice": choice,
        "question": question,
        "everyone": everyone,
        "steps": sorted(zip(steps, everyone.reached, strict=False), key=lambda step: -step[1]),
        "chosen": {"date": date_key, "split": split, "sum": summed, "while": status},
        "dates": dates,
        "events": events,
        "splits": {NONE: "first workflow", **{name: name for name in splits}},
        "sums": {NONE: "nothing", **{name: name for name in sums}},
        "statuses": {NONE: "any", **{name: name for name in statuses}},
        "groups": Table(visit, "funnel", columns, lambda _: rows, empty),
    }


def _reached(place: int) -> Callable[[Group], int]:
    return lambda group: group.reached[place]


def _usual_steps(events: list[str], counted: list[tuple[str, int]]) -> list[str]:
    """The commonest types, in the order of the rules file."""
    commonest = list(dict.fromkeys([*(name for name, _ in counted), *events]))[:USUAL_STEPS]
    return [event for event in events if event in commonest]


def _usual_sum(rules: list[Rule]) -> str:
    """A number that comes with a status, such as the price of a sale."""
    numbers = (
        name for r in rules if r.status for name, kind in r.fields.items() if kind == "number"
    )
    return next(numbers, NONE)


def _status_set_with(rules: list[Rule], field: str) -> str:
    return next((rule.status for rule in rules if rule.status and field in rule.fields), NONE)


def _without_people(groups: list[Group]) -> list[Group]:
    def is_safe(group: Group) -> bool:
        mentions = find_mentions(group.value or "")
        return not group.value or (group.leads >= COMMON and all(m.kind == "id" for m in mentions))

    rare = [group for group in groups if not is_safe(group)]
    return [*filter(is_safe, groups), *([read.added_up(RARE, rare)] if rare else [])]
