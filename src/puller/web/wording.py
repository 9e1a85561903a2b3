"""Numbers and times as pages write them."""

import json
from datetime import datetime, timedelta, tzinfo
from decimal import Decimal

from ..core.plurals import counted
from ..read.ai_cost import Cost
from ..read.paging import Count

NOTHING = "\N{EN DASH}"


def number(value: int | Decimal) -> str:
    return f"{value:,}"


def money(value: Decimal) -> str:
    """With two decimals, or more if it has them, so that lines always add up to their total."""
    return f"{value:,.2f}" if value == round(value, 2) else f"{value.normalize():,f}"


def dollars(value: Decimal | int) -> str:
    """A model's call can cost far less than a cent."""
    if 0 < value < Decimal("0.0001"):
        return "<$0.0001"
    return f"${value:,.4f}" if 0 < value < 1 else f"${value:,.2f}"


def cost(value: Cost) -> str:
    if value.at_least and value.dollars and value.dollars < Decimal("0.0001"):
        return value.marked(f"${value.dollars:.6f}")  # "at least <$0.0001" would say nothing
    return value.marked(dollars(value.dollars or 0))


def how_many(count: Count) -> str:
    """A count that stopped early is rounded down, as in "more than 10,000"."""
    if count.is_exact:
        return number(count.rows)
    if count.rows <= 50:
        return f"at least {count.rows}"
    exceeded = count.rows - 1
    return f"more than {exceeded - exceeded % 10 ** (len(str(exceeded)) - 1):,}"


def percent(share: float) -> str:
    """A share above zero is never shown as 0%, and a share below one never as 100%."""
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{round(100 * share, 1):g}%"


def change(now: int | Decimal, before: int | Decimal) -> str:
    """Against the period before."""
    if not before:
        return "none in the period before"
    if now == before:
        return "as in the period before"
    way = "up" if now > before else "down"
    return f"{way} {percent(abs(float(now - before) / float(before)))} on the period before"


def moment(time: datetime, zone: tzinfo) -> str:
    return f"{time.astimezone(zone):%Y-%m-%d %H:%M:%S}"


def duration(length: timedelta) -> str:
    seconds = length.total_seconds()
    for unit, size in {"d": 86_400, "h": 3600, "min": 60, "s": 1}.items():
        if seconds >= size:
            return f"{round(seconds / size, 1):g} {unit}"
    return f"{seconds * 1000:.0f} ms"


def plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def shorten(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


FILTERS = {
    each.__name__: each
    for each in (
        number,
        money,
        dollars,
        counted,
        how_many,
        percent,
        duration,
        plain,
        shorten,
    )
}
