"""What the screens about money share: the marks of doubt, and the lines that the rules lack."""

import json
from collections.abc import Callable

from ...core.plurals import counted
from ...read import lead_list
from ...read.lead_list import Rule
from ...read.revenue import Total
from ..visit import Visit

COULD_CHANGE = "A sale or refund that is not booked could change this."


def not_booked(total: Total) -> str | None:
    """Such as "2 sales and 1 refund are not booked"."""
    counts = {"sale": total.unbooked_sales, "refund": total.unbooked_refunds}
    what = " and ".join(counted(count, kind) for kind, count in counts.items() if count)
    return f"{what} {'is' if total.unbooked == 1 else 'are'} not booked" if what else None


def lines_to_add(visit: Visit) -> str:
    """The tables that the rules file lacks. Their names are guesses from the rules in force."""
    rules, books = lead_list.rules(visit.db), visit.books
    fields = lead_list.field_types(rules)
    amounts = [name for name, kind in fields.items() if kind in ("money", "number")]
    price = _named(list(fields), "price", "amount", "payout") or next(iter(amounts), "price")
    tables: dict[str, dict[str, str | None]] = {}
    if not books.has_submissions:
        start = rules[0].event if rules else "received"
        has_cost = any(rule.event == start and "cost" in rule.fields for rule in rules)
        tables["[submissions]"] = {"event": start, "cost": "cost" if has_cost else None}
    if not books.has_sales:
        events = [rule.event for rule in rules]
        party = {"buyer": _named(list(fields), "buyer"), "order": _named(list(fields), "order")}
        sale = _named(events, "sold", "sale") or _event_of(rules, lambda r: price in r.fields)
        tables["[[sale]]"] = {"event": sale or "sold", "amount": price, **party}
        if refund := _named(events, "return", "refund"):
            own = [name for rule in rules if rule.event == refund for name in rule.fields]
            amount = _named(own, "refund", "amount")
            tables["[[refund]]"] = {"event": refund, "amount": amount, **party}
    return "\n\n".join(
        "\n".join(
            [heading]
            + [f"{k} = {json.dumps(v, ensure_ascii=False)}" for k, v in table.items() if v]
        )
        for heading, table in tables.items()
    )


def _named(names: list[str], *beginnings: str) -> str | None:
    return next((name for name in names if name.lower().startswith(beginnings)), None)


def _event_of(rules: list[Rule], fits: Callable[[Rule], bool]) -> str | None:
    return next((rule.event for rule in reversed(rules) if fits(rule)), None)
