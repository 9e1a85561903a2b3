"""Net by month and buyer, and the statement with the lines behind each figure."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from ...core.plurals import counted
from ...read import revenue as read
from ...read.months import Months, months_later, name_of, read_month
from ...read.paging import Count
from ...read.revenue import KINDS, Entry, LedgerFilter, Reason, Total, Totals, Unbooked
from .. import wording
from ..tables import Column, Kind, Link, Table
from ..visit import NONE, Visit
from .links import client_column, execution_link, lead_link
from .money import lines_to_add, not_booked
from .overview import Tile

USUAL_MONTHS = 12
REFUNDS_WITH_REASONS = 1000  # reasons are counted in whole months, newest first, up to about here
REFUNDS_ON_A_PAGE = 10
LINES_ON_A_PAGE = 500
NO_BUYER = "(no buyer)"


@dataclass(frozen=True)
class Shortcut:
    label: str
    url: str | None
    is_chosen: bool


def revenue(visit: Visit) -> dict[str, Any]:
    books, usual = visit.books, _usual_months(visit)
    wanted = LedgerFilter(_chosen_months(visit) or usual, visit.client)
    totals = read.totals(visit.db, wanted)
    in_all, by_month = totals.in_all(), totals.by("month")[::-1]
    statements = sorted(
        totals.by("month", "buyer"), key=lambda t: t.month or date.min, reverse=True
    )
    shortcuts = {
        "This month": Months(books.this_month, books.this_month),
        "Last month": Months(*[months_later(books.this_month, -1)] * 2),
        f"{USUAL_MONTHS} months": usual,
    }
    return {
        "zone": books.zone,
        "months": wanted.months,
        "shortcuts": [
            Shortcut(label, visit.url("revenue", **_parameters(months)), months == wanted.months)
            for label, months in shortcuts.items()
        ],
        "lines_to_add": None if books.has_sales else lines_to_add(visit),
        "in_all": in_all,
        "tiles": _tiles(visit, wanted, in_all),
        "not_booked": not_booked(in_all),
        "unbooked_elsewhere": [
            Link(name_of(month), visit.url("revenue", month=f"{month:%Y-%m}"))
            for month in read.unbooked_months(visit.db, visit.client)
            if not wanted.months.first <= month <= wanted.months.last
        ],
        "by_month": _summary(visit, wanted, "months", by_month),
        "by_buyer": _summary(visit, wanted, "buyers", _largest_first(totals.by("buyer"))),
        "by_client": _summary(visit, wanted, "clients", _largest_first(totals.by("client"))),
        "bars_of": _bars_of,
        "statements": _statements(visit, wanted, statements),
        "refunds_on_a_page": REFUNDS_ON_A_PAGE,
        **_refunds(visit, wanted, by_month),
        "unbooked": _unbooked(visit, wanted, in_all),
    }


def statement(visit: Visit) -> dict[str, Any]:
    db, books = visit.db, visit.books
    months = _chosen_months(visit) or Months(*[months_later(books.this_month, -1)] * 2)
    buyer, reason = visit.exact("buyer"), visit.exact("reason")
    wanted = LedgerFilter(
        months,
        visit.client,
        "" if buyer == NONE else buyer and read.require_buyer(db, buyer, months),
        "refund" if reason else visit.one_of("kind", KINDS),
        "" if reason == NONE else reason,
    )
    totals = read.totals(db, wanted)
    in_all, is_whole = totals.in_all(), visit.get("lines") == "all"
    page_size = max(in_all.entries, 1) if is_whole else LINES_ON_A_PAGE
    is_over = months.last < books.this_month
    is_closed = _are_closed(visit, months)
    name = ["statement", *dict.fromkeys(f"{month:%Y-%m}" for month in months)]
    return {
        "zone": books.zone,
        "wanted": wanted,
        "months": months,
        "title": f"{wanted.kind.title()}s" if wanted.kind else "Statement",
        "buyer": NO_BUYER if wanted.buyer == "" else wanted.buyer,
        "state": "closed" if is_closed else "not closed" if is_over else "still running",
        "sources_behind": read.sources_behind(db, books.period_of(months.last).end)
        if is_over and not is_closed
        else [],
        "lines_to_add": None if books.has_sales else lines_to_add(visit),
        "in_all": in_all,
        "tiles": _tiles(visit, wanted, in_all),
        "not_booked": not_booked(in_all),
        "net": _figure(visit, wanted, "net")(in_all),
        "to_revenue": visit.url("revenue", **_parameters(months)),
        "by_buyer": _summary(visit, wanted, "buyers", totals.by("buyer")),
        "page_size": page_size,
        "lines": Table(
            visit,
            "lines",
            _entry_columns(visit, wanted, in_all),
            lambda _: read.entries(db, wanted, _months_of(totals)),
            f"The ledger has nothing here in {months}.",
            zone=books.zone,
            file_name=" ".join(filter(None, [*name, wanted.buyer, wanted.client, wanted.kind])),
            count=lambda: Count(in_all.entries),
        ),
    }


def _usual_months(visit: Visit) -> Months:
    """The default months. A ledger with no recent rows opens on its last months, not empty."""
    last, latest = visit.books.this_month, read.latest_month(visit.db)
    if latest and not months_later(last, -USUAL_MONTHS) < latest <= last:
        last = latest
    return Months(months_later(last, 1 - USUAL_MONTHS), last)


def _chosen_months(visit: Visit) -> Months | None:
    """`month`, or `from` and `to`. Without `to`, they reach up to this month."""
    this_month = visit.books.this_month
    month, first, last = (
        read_month(typed, this_month) if (typed := visit.get(name)) else None
        for name in ("month", "from", "to")
    )
    if first:
        return Months(*sorted((first, last or max(first, this_month))))
    if last:
        return Months(months_later(last, 1 - USUAL_MONTHS), last)
    return Months(month, month) if month else None


def _parameters(months: Months) -> dict[str, str]:
    first, last = (f"{month:%Y-%m}" for month in months)
    return {"month": first} if first == last else {"from": first, "to": last}


def _months_of(totals: Totals) -> list[date]:
    return [total.month for total in totals.by("month") if total.month]


def _are_closed(visit: Visit, months: Months) -> bool:
    closed = [month for month in visit.books.closed_months if months.first <= month <= months.last]
    return months_later(months.first, len(closed)) > months.last


def _largest_first(totals: list[Total]) -> list[Total]:
    return sorted(totals, key=lambda total: -total.net)


def _to_lines(
    visit: Visit, wanted: LedgerFilter, total: Total, kind: str | None = None
) -> str | None:
    """The address of the lines behind a total."""
    named = {
        "buyer": wanted.buyer if total.buyer is None else total.buyer,
        "client": wanted.client if total.client is None else total.client,
        "reason": wanted.reason,
    }
    return visit.url(
        "statement",
        **_parameters(Months(total.month, total.month) if total.month else wanted.months),
        **{name: NONE if value == "" else value for name, value in named.items()},
        kind=kind or wanted.kind,
    )


def _figure(
    visit: Visit, wanted: LedgerFilter, name: str, kind: str | None = None
) -> Callable[[Total], Link]:
    """A figure links to its lines, and is marked if an unbooked item could change it."""

    def link(total: Total) -> Link:
        unbooked = {
            None: total,
            "sale": replace(total, unbooked_refunds=0),
            "refund": replace(total, unbooked_sales=0),
        }.get(kind)
        doubt = not_booked(unbooked) if unbooked else None
        has_lines = getattr(total, f"{kind}s") if kind else total.entries
        return Link(
            getattr(total, name),
            _to_lines(visit, wanted, total, kind) if has_lines else None,
            doubt and f"{doubt}, and could change this.",
        )

    return link


def _tiles(visit: Visit, wanted: LedgerFilter, total: Total) -> list[Tile]:
    currency = visit.books.currency
    tiles = []
    for kind in KINDS:
        count = getattr(total, f"{kind}s")
        if wanted.kind == kind or (not wanted.kind and (count or kind != "adjustment")):
            amount = _figure(visit, wanted, f"{kind}s_amount", kind)(total)
            value, note = (
                wording.money(getattr(total, f"{kind}s_amount")),
                counted(count, kind),
            )
            tiles.append(Tile(f"{kind.title()}s", value, note, amount.url, amount.doubt))
    if not wanted.kind:
        net = _figure(visit, wanted, "net")(total)
        note = not_booked(total) or "sales less refunds"
        label = f"Net in {currency}" if currency else "Net"
        tiles.insert(0, Tile(label, wording.money(total.net), note, net.url, net.doubt))
    return tiles


def _summary(visit: Visit, wanted: LedgerFilter, name: str, totals: list[Total]) -> Table[Total]:
    def label(total: Total) -> Link:
        if total.month:
            return Link(f"{total.month:%b %Y}", visit.url("revenue", month=f"{total.month:%Y-%m}"))
        nobody = "(no client)" if total.buyer is None else NO_BUYER
        return Link(total.buyer or total.client or nobody, _to_lines(visit, wanted, total))

    def name_or_month(total: Total) -> str | None:
        return f"{total.month:%Y-%m}" if total.month else total.buyer or total.client or None

    columns: list[Column[Total]] = [
        Column(name.removesuffix("s").title(), label, "name", data=name_or_month),
        Column("Sales", _figure(visit, wanted, "sales", "sale"), "number"),
        Column("Refunds", _figure(visit, wanted, "refunds", "refund"), "number"),
        Column("Net", _figure(visit, wanted, "net"), "money"),
        Column("Not booked", lambda total: total.unbooked, "number", is_only_in_csv=True),
    ]
    return Table(visit, name, columns, lambda _: totals, "")


def _bars_of(table: Table[Total]) -> Callable[[Total], tuple[float, float] | None]:
    """For each row, where its bar begins and how wide it is, in percent."""
    nets = [0.0, *(float(total.net) for total in table.rows(None))]
    lowest, span = min(nets), max(nets) - min(nets)

    def bar(total: Total) -> tuple[float, float] | None:
        net = float(total.net)
        return (100 * (min(net, 0) - lowest) / span, 100 * abs(net) / span) if span else None

    return bar


def _statements(visit: Visit, wanted: LedgerFilter, totals: list[Total]) -> Table[Total]:
    def figure(
        heading: str, name: str, kind: str | None = None, is_only_in_csv: bool = False
    ) -> Column[Total]:
        form: Kind = "number" if name == f"{kind}s" else "money"
        return Column(
            heading, _figure(visit, wanted, name, kind), form, is_only_in_csv=is_only_in_csv
        )

    has_adjustments = any(total.adjustments for total in totals)
    closed = visit.books.closed_months
    columns: list[Column[Total]] = [
        Column(
            "Buyer",
            lambda t: Link(t.buyer or NO_BUYER, _to_lines(visit, wanted, t)),
            "name",
            data=lambda t: t.buyer or None,
        ),
        Column("Month", lambda t: f"{t.month:%Y-%m}", "time"),
        figure("Sales", "sales", "sale"),
        figure("Sold for", "sales_amount", "sale"),
        figure("Refunds", "refunds", "refund"),
        figure("Refunded", "refunds_amount", "refund"),
        figure("Adjusted", "adjustments_amount", "adjustment", is_only_in_csv=not has_adjustments),
        figure("Net", "net"),
        Column("Not booked", lambda t: t.unbooked, "number", is_only_in_csv=True),
        Column("State", lambda t: "closed" if t.month in closed else "not closed", "status"),
    ]
    return Table(visit, "statements", columns, lambda _: totals, "")


def _refunds(visit: Visit, wanted: LedgerFilter, newest_first: list[Total]) -> dict[str, Any]:
    """Each reason is looked up in its refund's event, so not all months are counted."""
    refunds = {
        total.month: total.refunds for total in newest_first if total.month and total.refunds
    }
    counted, so_far = wanted.months, 0
    for month, count in refunds.items():
        if so_far and so_far + count > REFUNDS_WITH_REASONS:
            counted = Months(months_later(month, 1), counted.last)
            break
        so_far += count

    def to_lines(value: object, each: Reason) -> Link:
        url = visit.url("statement", **_parameters(counted), reason=each.reason or NONE)
        return Link(value, url)

    by_reason: list[Column[Reason]] = [
        Column(
            "Reason",
            lambda r: to_lines(r.reason or "(none given)", r),
            "name",
            data=lambda r: r.reason or None,
        ),
        Column("Refunds", lambda r: to_lines(r.refunds, r), "number"),
        Column("Refunded", lambda r: to_lines(r.amount, r), "money"),
    ]
    columns: list[Column[Entry]] = [
        Column("Time", lambda e: e.occurred_at, "time"),
        Column("Buyer", lambda e: e.buyer),
        Column("Order", lambda e: e.order_id),
        Column("Lead", lambda e: _lead_of(visit, e)),
        *client_column(visit, lambda e: e.client),
        Column("Reason", lambda e: e.reason),
        Column("Amount", lambda e: e.amount, "money"),
    ]
    db, only_refunds = visit.db, replace(wanted, kind="refund")
    return {
        "has_refunds": bool(refunds),
        "months_of_reasons": counted,
        "reasons": Table(
            visit, "reasons", by_reason, lambda _: read.reasons(db, counted, visit.client), ""
        )
        if visit.may_use("leads")
        else None,
        "refunds": Table(
            visit,
            "refunds",
            columns,
            lambda _: read.entries(db, only_refunds, refunds, newest_first=True),
            "No refund is booked in these months.",
            zone=visit.books.zone,
            count=lambda: Count(sum(refunds.values())),
        ),
    }


def _unbooked(visit: Visit, wanted: LedgerFilter, in_all: Total) -> Table[Unbooked]:
    columns: list[Column[Unbooked]] = [
        Column("Time", lambda u: u.occurred_at, "time"),
        Column("Month", lambda u: f"{u.month:%Y-%m}", is_only_in_csv=True),
        Column("Kind", lambda u: u.kind, "status"),
        Column("Why", lambda u: u.meaning),
        Column("Problem", lambda u: u.problem, is_only_in_csv=True),
        Column("Buyer", lambda u: u.buyer),
        Column("Order", lambda u: u.order_id),
        Column("Lead", lambda u: lead_link(visit, u.lead_key, u.client)),
        *client_column(visit, lambda u: u.client),
        Column("Execution", lambda u: execution_link(visit, u.source, u.execution_id)),
        Column("Amount", lambda u: u.amount, "money"),
        Column("Source", lambda u: u.source, is_only_in_json=True),
    ]
    return Table(
        visit,
        "unbooked",
        columns,
        lambda _: read.unbooked(visit.db, wanted),
        "Every sale and refund of these months is booked.",
        zone=visit.books.zone,
        count=lambda: Count(in_all.unbooked),
    )


def _lead_of(visit: Visit, entry: Entry) -> Link | None:
    return lead_link(visit, entry.lead_key, entry.client, entry.submission_id)


def _execution_of(visit: Visit, entry: Entry) -> Link | None:
    if entry.source is None or entry.execution_id is None:
        return None
    return execution_link(visit, entry.source, entry.execution_id)


def _entry_columns(visit: Visit, wanted: LedgerFilter, total: Total) -> list[Column[Entry]]:
    """The CSV has the same columns whatever the month holds."""
    return [
        Column("Time", lambda e: e.occurred_at, "time"),
        Column("Month", lambda e: f"{e.month:%Y-%m}", is_only_in_csv=True),
        Column("Kind", lambda e: e.kind, "status"),
        Column("Buyer", lambda e: e.buyer, is_only_in_csv=wanted.buyer is not None),
        Column("Order", lambda e: e.order_id),
        Column("Reference", lambda e: e.reference),
        Column("Lead", lambda e: _lead_of(visit, e)),
        *client_column(visit, lambda e: e.client),
        Column("Reason", lambda e: e.reason, is_only_in_csv=total.entries == total.sales),
        Column(
            "Corrects",
            lambda e: e.corrects and f"{e.corrects:%Y-%m}",
            is_only_in_csv=not total.adjustments,
        ),
        Column("Execution", lambda e: _execution_of(visit, e)),
        Column("Amount", lambda e: e.amount, "money"),
        Column("Currency", lambda e: visit.books.currency or None, is_only_in_csv=True),
        Column("Source", lambda e: e.source, is_only_in_json=True),
    ]
