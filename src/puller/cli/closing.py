"""statement, adjust and close."""

from itertools import islice
from pathlib import Path
from typing import Any

import click

from ..core.errors import PullerError
from ..core.plurals import counted
from ..manage import adjusting, closing
from ..read import completeness, revenue
from ..read.books import read_books
from ..read.months import Months, read_month
from ..read.revenue import LedgerFilter, Total
from ..web.incomplete import why_incomplete
from ..web.report import statement_page
from ..web.screens import revenue as screens
from ..web.screens.money import not_booked
from ..web.visit import Visit, command_visit
from ..web.wording import money
from .common import client_option, dsn_option, store, views
from .output import json_option, print_json, print_table, say

PAGE_SUFFIXES, CSV_SUFFIXES = (".html", ".htm"), (".csv", ".txt", "")
UNBOOKED_LISTED = 10

month_argument = click.argument("month", nargs=-1, required=True, metavar="MONTH")


@click.command()
@month_argument
@click.option("--buyer", metavar="NAME", help="Only this buyer.")
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the lines to FILE.csv, or a page to print to FILE.html.",
)
@client_option
@json_option
@dsn_option
def statement(
    month: tuple[str, ...], buyer: str | None, out: Path | None, client: str | None, as_json: bool
) -> None:
    """Show the lines behind an invoice: a month's sales, refunds and adjustments.

    Write MONTH as 2026-11, 11/2026, Nov 2026, or "last month".
    """
    if out and out.suffix.lower() not in PAGE_SUFFIXES + CSV_SUFFIXES:
        raise PullerError(
            f"A statement cannot be written as {out.suffix}. Name a .csv file for a spreadsheet, "
            "or an .html file, which a browser prints or saves as PDF."
        )
    if buyer is not None and not buyer.strip():
        raise PullerError("--buyer is empty. Name a buyer, or leave it out for all buyers.")
    db = views()
    with db.snapshot():
        first_day = read_month(" ".join(month), read_books(db).this_month)
        visit = command_visit(
            db, "statement", client, month=str(first_day), buyer=buyer, lines="all"
        )
        shown = screens.statement(visit)
        total: Total = shown["in_all"]
        if shown["lines_to_add"] and not total.entries:
            raise PullerError(
                "The rules declare no sale. Add lines like these to your rules file, and apply "
                f"it again:\n\n{shown['lines_to_add']}"
            )
        if out:
            is_page = out.suffix.lower() in PAGE_SUFFIXES
            text = statement_page(visit, shown) if is_page else "".join(shown["lines"].as_csv())
            out.write_text(text, encoding="utf-8", newline="")
        if as_json:
            print_json(_as_json(visit, shown))
        elif out:
            net = f"{money(total.net)} {visit.books.currency}".strip()
            say(f"Wrote {out}: {counted(total.entries, 'line')}, with a net of {net}.")
        else:
            print_statement(visit, shown)
        _warn(visit, shown)


def print_statement(visit: Visit, shown: dict[str, Any]) -> None:
    wanted, lines, books = shown["wanted"], shown["lines"], visit.books
    client = f" at {wanted.client or 'no client'}" if wanted.client is not None else ""
    say(f"{shown['buyer'] or 'All buyers'}{client}, {wanted.months}: {shown['state']}", bold=True)
    if not shown["in_all"].entries:
        say(lines.empty)
        return
    say(f"Times are in {books.zone}." + f" Amounts are in {books.currency}." * bool(books.currency))
    say()
    columns = lines.columns
    print_table(
        [column.heading.lower() for column in columns],
        (
            [", ".join(str(part.text) for part in lines.parts(column, row)) for column in columns]
            for row in lines.rows(None)
        ),
        numeric=["amount"],
    )
    say()
    _print_totals(list(shown["by_buyer"].rows(None)), shown["in_all"])


def _print_totals(by_buyer: list[Total], in_all: Total) -> None:
    named = [(total.buyer or screens.NO_BUYER, total) for total in by_buyer]
    named += [("in all", in_all)] * (len(named) > 1)
    print_table(
        ["buyer", "sales", "refunds", "net", ""],
        (
            [name, t.sales, t.refunds, money(t.net), not_booked(t) and f"({not_booked(t)})"]
            for name, t in named
        ),
        numeric=["sales", "refunds", "net"],
    )


def _as_json(visit: Visit, shown: dict[str, Any]) -> dict[str, Any]:
    wanted: LedgerFilter = shown["wanted"]
    return {
        **vars(shown["in_all"]),
        "month": wanted.months.first,
        "buyer": wanted.buyer,
        "client": wanted.client,
        "closed": shown["state"] == "closed",
        "currency": visit.books.currency,
        "lines": list(shown["lines"].rows(None)),
        "unbooked": list(revenue.unbooked(visit.db, wanted)),
    }


def _warn(visit: Visit, shown: dict[str, Any]) -> None:
    """Say on standard error what may be missing from the statement."""
    warnings = [
        f'Source "{source}" is not pulled up to the end of the month, so lines may be missing.'
        for source in shown["sources_behind"]
    ]
    warnings += [f"This may be incomplete. {why}" for why in why_incomplete(visit, shown) or ()]
    if shown["state"] == "still running":
        warnings += [
            f'{last.lapse}: source "{last.source}". This is as of the last pull.'
            for last in completeness.last_pulls(visit.db)
            if last.silent
        ]
    if shown["not_booked"]:
        warnings.append(f"{shown['not_booked']}, and could change this statement:")
        for each in islice(revenue.unbooked(visit.db, shown["wanted"]), UNBOOKED_LISTED):
            amount = None if each.amount is None else money(each.amount)
            what = " ".join(filter(None, (each.buyer, each.order_id, each.kind, amount)))
            warnings.append(f"- {what}, in execution {each.execution_id}: {each.meaning}")
        if shown["in_all"].unbooked > UNBOOKED_LISTED:
            warnings.append("- and more: SELECT * FROM puller.unbooked")
    for warning in warnings:
        say(warning, fg="yellow", err=True)


@click.command()
@month_argument
@click.option("--yes", is_flag=True, help="Do not ask.")
@dsn_option
def close(month: tuple[str, ...], yes: bool) -> None:
    """Freeze a month of the ledger, such as 2026-11, once you have invoiced it.

    Whatever would change the month later becomes an adjustment in the first open month.
    """
    db = store()
    first_day = read_month(" ".join(month), read_books(db).this_month)
    if closing.is_closed(db, first_day):
        say(f"{first_day:%Y-%m} is already closed.")
        return
    late_sources = closing.prepare(db, first_day)
    totals = revenue.totals(db, LedgerFilter(Months(first_day, first_day)))
    in_all = totals.in_all()
    if in_all.entries:
        _print_totals(totals.by("buyer"), in_all)
    else:
        say(f"The ledger has nothing in {first_day:%Y-%m}.")
    later = "Whatever comes of that becomes an adjustment in the first open month."
    if in_all.unbooked:
        say(f"{not_booked(in_all)}. See puller statement {first_day:%Y-%m}. {later}", fg="yellow")
    for source in late_sources:
        say(f'Source "{source}" is not pulled up to the end of the month. {later}', fg="yellow")
    if not yes:
        click.confirm(f"This cannot be undone. Close {first_day:%Y-%m}?", abort=True)
    closing.close(db, first_day)
    say(f"{first_day:%Y-%m} is closed.")


@click.command(context_settings={"ignore_unknown_options": True})  # -18.50 is no option
@click.argument("amount")
@click.option("--buyer", metavar="NAME", help="The buyer whose statement gets the line.")
@click.option(
    "--new-buyer", is_flag=True, help="The buyer is new, although its name is like another."
)
@click.option("--note", required=True, help="The reason. The statement shows it, so name nobody.")
@click.option("--month", default="this month", show_default=True, help="An open month.")
@click.option("--order", metavar="NUMBER", help="The buyer's order that the line is about.")
@click.option(
    "--execution",
    type=click.IntRange(0, 2**63 - 1),
    metavar="ID",
    help="The execution that the line settles. Its sales and refunds no longer count as unbooked.",
)
@click.option(
    "--source", metavar="NAME", help="The source of that execution, if there are several."
)
@click.option(
    "--client", metavar="NAME", help="The client that the line belongs to, if there are any."
)
@click.option("--yes", is_flag=True, help="Do not ask.")
@dsn_option
def adjust(yes: bool, **typed: Any) -> None:
    """Add a line to the ledger by hand, for what n8n did not record.

    A positive AMOUNT bills the buyer, and a negative one is a credit. To take it back, adjust by
    the opposite amount.
    """
    db = store()
    entry = adjusting.plan(db, **typed)
    if entry.amount:
        at = f" at {entry.client}" * bool(entry.client)
        buyer = entry.buyer or screens.NO_BUYER
        say(f"{entry.month:%Y-%m} gets a line of {money(entry.amount)} for {buyer}{at}.")
    if entry.execution_id is not None:
        say(f"Whatever execution {entry.execution_id} has left unbooked counts as settled.")
    if not yes:
        click.confirm("Book it?", abort=True)
    adjusting.book(db, entry)
    say("Booked.")


COMMANDS = [statement, adjust, close]
