"""How far submissions came and what they earned, by their own fields, and the rows behind that."""

from collections.abc import Callable
from typing import Any, TypeVar

from ...core.plurals import counted
from ...read import funnel as read
from ...read import lead_list
from ...read.funnel import BUILT_IN_SPLITS, Group, Question, SubmissionRow
from ...read.lead_list import Rule
from .. import wording
from ..tables import Column, Kind, Link, Table
from ..visit import NONE, Choice, Visit
from .leads import NO_RULES, field_columns
from .links import client_column, execution_link, lead_link
from .money import COULD_CHANGE, lines_to_add
from .overview import Tile

R = TypeVar("R")

# In the URL: each split, and the parameter that names one of its groups.
SPLITS = {"split": "value", "then": "then_value"}


def funnel(visit: Visit) -> dict[str, Any]:
    books, rules = visit.books, lead_list.rules(visit.db)
    choice, options = visit.period("30d"), _split_options(visit, rules)
    first = visit.one_of("split", options) or ("source" if "source" in options else "@workflow")
    splits = list(dict.fromkeys(filter(None, (first, visit.one_of("then", options)))))
    question = Question(choice.period, str(books.zone), visit.client, splits)
    events = list(dict.fromkeys(rule.event for rule in rules))
    everyone, groups = read.groups(visit.db, question, events)
    steps = read.steps_in_order(visit.db, question, [e for e in events if everyone.reached.get(e)])

    def to_rows(group: Group, **only: str) -> str | None:
        return _to_rows(visit, choice, splits, group, only)

    def label(place: int, key: str, heading: str) -> Column[Group]:
        def value(group: Group) -> str | None:
            return group.values[place] if group.values else None

        def link(group: Group) -> Link:
            return Link((value(group) or NONE) if group.values else "All", to_rows(group))

        return Column(heading, link, "name", named=key, data=value)

    def reached(step: str) -> Callable[[Group], Link]:
        return lambda g: Link(g.reached[step], to_rows(g, step=step) if g.reached[step] else None)

    labels = [
        label(place, key, options[name])
        for place, (key, name) in enumerate(zip(SPLITS, splits, strict=False))
    ]
    count: Column[Group] = Column(
        "Submissions", lambda group: Link(group.submissions, to_rows(group)), "number"
    )
    figures = [*labels, count, *_money_columns(visit, to_rows)]
    by_step = [
        *labels,
        count,
        *(Column(step, reached(step), "number", group="steps") for step in steps),
    ]
    total = everyone if groups else None
    empty = "No submission came in during this period. Choose a longer one." if rules else NO_RULES
    is_complete = books.has_submissions and books.has_sales
    return {
        "choice": choice,
        "options": options,
        "splits": splits,
        "split_by": " and ".join(options[name] for name in splits),
        "splits_by_buyer": bool(set(splits) & set(books.buyer_fields)),
        "lines_to_add": None if is_complete or not rules else lines_to_add(visit),
        "has_rules": bool(rules),
        "everyone": everyone,
        "without_submission": read.booked_without_submission(visit.db, question),
        "tiles": _tiles(visit, everyone, to_rows),
        "step_counts": [(step, everyone.reached[step]) for step in steps],
        "to_step": lambda step: to_rows(everyone, step=step),
        "groups": Table(visit, "funnel", figures, lambda _: groups, empty, total=total),
        "steps": Table(visit, "steps", by_step, lambda _: groups, empty, total=total),
    }


def submissions(visit: Visit) -> dict[str, Any]:
    books, rules = visit.books, lead_list.rules(visit.db)
    choice, options = visit.period("30d"), _split_options(visit, rules)
    values = {
        name: visit.exact(parameter)
        for split, parameter in SPLITS.items()
        if (name := visit.one_of(split, options))
    }
    question = Question(choice.period, str(books.zone), visit.client, list(values))
    events = list(dict.fromkeys(rule.event for rule in rules))
    step, only_sold = visit.one_of("step", events), bool(visit.one_of("sold", ["yes"]))
    group = list(values.values())

    def net(row: SubmissionRow) -> Link:
        return Link(row.net, None, COULD_CHANGE if row.is_in_doubt else None)

    money: list[Column[SubmissionRow]] = [
        Column("Sales", lambda s: s.sales, "number"),
        Column("Net", net, "money"),
        _could_change(lambda s: s.is_in_doubt),
        Column("To sale", lambda s: s.to_sale, "number"),
    ]
    cost: Column[SubmissionRow] = Column("Cost", lambda s: s.cost, "money")
    columns: list[Column[SubmissionRow]] = [
        Column("Lead", lambda s: lead_link(visit, s.lead_key, s.client, s.id), "name"),
        *client_column(visit, lambda s: s.client),
        Column("Reference", lambda s: s.reference),
        Column("Came in", lambda s: s.started_at, "time"),
        Column("Status", lambda s: s.status, "status"),
        *([cost] if books.has_cost else []),
        *(money if books.has_sales else []),
        Column("Execution", lambda s: execution_link(visit, s.source, s.execution_id)),
        Column("Source", lambda s: s.source, is_only_in_json=True),
        Column("Id", lambda s: s.id, is_only_in_json=True),
        *field_columns(list(lead_list.field_types(rules)), lambda s: s.fields),
    ]
    return {
        "choice": choice,
        "events": events,
        "group": {options[name]: value or NONE for name, value in values.items()},
        "to_funnel": visit.url(
            "funnel", **{split: visit.exact(split) for split in SPLITS}, **choice.parameters
        ),
        "submissions": Table(
            visit,
            "submissions",
            columns,
            lambda after: read.list_submissions(visit.db, question, group, step, only_sold, after),
            "No submission fits. Clear a filter.",
            read.place_of,
            count=lambda: read.count_submissions(visit.db, question, group, step, only_sold),
        ),
    }


def _split_options(visit: Visit, rules: list[Rule]) -> dict[str, str]:
    """By their value in the URL, with their label."""
    fields = lead_list.field_types(rules)
    options = {name: name for name in fields}
    for name in BUILT_IN_SPLITS:
        if name != "@client" or visit.clients:
            options[name] = name if name[1:] in fields else name[1:]
    return options


def _to_rows(
    visit: Visit, choice: Choice, splits: list[str], group: Group, only: dict[str, str]
) -> str | None:
    named: dict[str, str | None] = {}
    for split, name, value in zip(SPLITS, splits, group.values or (), strict=False):
        named |= {split: name, SPLITS[split]: value}
    return visit.url("submissions", **named, **only, **choice.parameters)


def _could_change(is_in_doubt: Callable[[R], bool]) -> Column[R]:
    """A column that says in CSV and JSON what a page marks with an asterisk."""
    return Column(
        "Could change",
        lambda row: "yes" if is_in_doubt(row) else None,
        is_only_in_csv=True,
        data=is_in_doubt,
    )


def _cost_doubt(group: Group) -> str | None:
    if not group.without_cost or group.known_cost is None:
        return None
    return f"This leaves out {counted(group.without_cost, 'submission')} without a cost."


def _net_doubt(group: Group) -> str | None:
    return COULD_CHANGE if group.in_doubt else None


def _sales_doubt(group: Group) -> str | None:
    return COULD_CHANGE if group.may_lack_sale else None


def _profit_doubt(group: Group) -> str | None:
    return " ".join(filter(None, (_cost_doubt(group), _net_doubt(group)))) or None


def _cost_per_sale_doubt(group: Group) -> str | None:
    return " ".join(filter(None, (_cost_doubt(group), _sales_doubt(group)))) or None


def _money_columns(visit: Visit, to_rows: Callable[..., str | None]) -> list[Column[Group]]:
    def column(
        heading: str,
        value: Callable[[Group], object],
        kind: Kind,
        doubt: Callable[[Group], str | None] = lambda group: None,
        **only: str,
    ) -> Column[Group]:
        def link(group: Group) -> Link:
            url = to_rows(group, **only) if group.sold or not only else None
            return Link(value(group), url, doubt(group))

        return Column(heading, link, kind)

    cost = [
        column("Cost", lambda g: g.known_cost, "money", _cost_doubt),
        Column("Without a cost", lambda g: g.without_cost, "number", is_only_in_csv=True),
    ]
    sales = [
        column("Sold", lambda g: g.sold, "number", _sales_doubt, sold="yes"),
        column("Rate", lambda g: g.sold / g.submissions, "share", _sales_doubt, sold="yes"),
        column("Sales", lambda g: g.sales, "number", _sales_doubt, sold="yes"),
        column("Net", lambda g: g.net, "money", _net_doubt, sold="yes"),
        _could_change(lambda g: g.in_doubt),
    ]
    profit = [
        column("Profit", lambda g: g.profit, "money", _profit_doubt),
        column("Cost per sale", lambda g: g.cost_per_sale, "money", _cost_per_sale_doubt),
    ]
    times = [
        column("Median to sale", lambda g: g.median_to_sale, "number", sold="yes"),
        column("p90 to sale", lambda g: g.p90_to_sale, "number", sold="yes"),
    ]
    has_cost, has_sales = visit.books.has_cost, visit.books.has_sales
    return cost * has_cost + (sales + profit * has_cost + times) * has_sales


def _tiles(visit: Visit, group: Group, to_rows: Callable[..., str | None]) -> list[Tile]:
    if not (group.submissions and visit.books.has_sales):
        return []
    to_all, to_sold = to_rows(group), to_rows(group, sold="yes")
    in_currency = f" in {visit.books.currency}" if visit.books.currency else ""
    sold = f"{group.sold:,} sold, or {wording.percent(group.sold / group.submissions)}"
    sales = f"from {counted(group.sales, 'sale')}, less refunds"
    tiles = [
        Tile("Submissions", wording.number(group.submissions), sold, to_all),
        Tile(f"Net{in_currency}", wording.money(group.net), sales, to_sold, _net_doubt(group)),
    ]
    if group.profit is not None:
        cost = f"after a cost of {wording.money(group.cost)}"
        tiles.append(
            Tile("Profit", wording.money(group.profit), cost, to_all, _profit_doubt(group))
        )
    if group.median_to_sale is not None and group.p90_to_sale is not None:
        most = f"the median; 90% within {wording.duration(group.p90_to_sale)}"
        tiles.append(Tile("Time to sale", wording.duration(group.median_to_sale), most, to_sold))
    return tiles
