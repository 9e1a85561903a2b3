"""`puller adjust`: a line of the ledger that a person adds."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from ..core.errors import PullerError
from ..core.money import read_money
from ..core.store import ledger
from ..hosts.psycopg import Psycopg
from ..read import clients
from ..read.books import read_books
from ..read.leads import require_client
from ..read.months import read_month
from .nearest_name import closest

LONGEST_TEXT = 200


@dataclass(frozen=True)
class Adjustment:
    amount: Decimal
    month: date
    client: str
    buyer: str | None
    order_id: str | None
    note: str
    source: str | None
    execution_id: int | None


def plan(
    db: Psycopg,
    *,
    amount: str,
    buyer: str | None,
    new_buyer: bool,
    note: str,
    month: str,
    order: str | None,
    execution: int | None,
    source: str | None,
    client: str | None,
) -> Adjustment:
    """Check the command's options, as they were typed, and make the ledger's line of them."""
    money = _read_amount(amount)
    if not money and execution is None:
        raise PullerError(
            "An amount of 0 changes nothing, unless --execution names what it settles."
        )
    this_month = read_books(db).this_month
    if (first_day := read_month(month, this_month)) > this_month:
        raise PullerError(f"{first_day:%Y-%m} has not begun. Choose this month or an earlier one.")
    if not note.strip() or "@" in note or len(note) > LONGEST_TEXT:
        raise PullerError(
            f"Give a note of up to {LONGEST_TEXT} characters, without an email address. An erasure "
            "does not reach the ledger's notes."
        )
    return Adjustment(
        money,
        first_day,
        _read_client(db, client) if money else "",
        _read_buyer(db, buyer, new_buyer) if money else None,
        (order or "").strip()[:LONGEST_TEXT] or None,
        note.strip(),
        None if execution is None else _find_source(db, execution, source),
        execution,
    )


def book(db: Psycopg, entry: Adjustment) -> None:
    row = vars(entry) | {"amount": str(entry.amount), "month": str(entry.month)}
    if not ledger.adjust_ledger(db, row):
        raise PullerError(f"{entry.month:%Y-%m} is closed. Choose an open month with --month.")


def _read_amount(typed: str) -> Decimal:
    try:
        amount = read_money(typed)
    except ValueError as error:
        raise PullerError(f'"{typed[:60]}" cannot be read: {error}. Write it as 1250.00') from None
    if amount is None:
        raise PullerError("The amount is empty. Give one such as 18.50 or -18.50")
    return amount


def _read_client(db: Psycopg, typed: str | None) -> str:
    if typed is None and (names := clients.names(db)):
        raise PullerError(f"Say whose money it is with --client: {', '.join(names)}.")
    return require_client(db, typed) or ""


def _read_buyer(db: Psycopg, typed: str | None, is_new: bool) -> str | None:
    """The buyer as the ledger spells it. A name close to a known one is taken for a typo."""
    known = db.column(
        "SELECT buyer FROM (SELECT buyer, month FROM puller.ledger UNION SELECT buyer, month FROM"
        " puller.unbooked) named WHERE buyer IS NOT NULL GROUP BY 1 ORDER BY max(month) DESC"
    )
    if not (name := (typed or "").strip()[:LONGEST_TEXT]):
        if known:
            raise PullerError(f"Name the buyer with --buyer, such as {known[0]}.")
        return None
    spelled = next((each for each in known if each.casefold() == name.casefold()), None)
    if not spelled and not is_new and (meant := closest(name, known, cutoff=0.8)):
        raise PullerError(
            f'The ledger has no buyer "{name}". Did you mean "{meant}"? If not, add --new-buyer.'
        )
    return spelled or name


def _find_source(db: Psycopg, execution_id: int, typed: str | None) -> str:
    sources: list[str] = db.column(
        "SELECT DISTINCT source FROM puller.executions"
        " WHERE execution_id = %s AND source = coalesce(%s, source) ORDER BY 1",
        execution_id,
        typed,
    )
    if not sources:
        raise PullerError(f"The store has no execution {execution_id}. Check its number.")
    if len(sources) > 1:
        raise PullerError(
            f"Several sources have an execution {execution_id}: {', '.join(sources)}. "
            "Name one with --source."
        )
    return sources[0]
