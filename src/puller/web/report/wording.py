"""Numbers and times as the page writes them."""

import json
from datetime import UTC, datetime, timedelta

NOTHING = "\N{EN DASH}"
UNITS = {"week": 604_800, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}


def number(value: int) -> str:
    return f"{value:,}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def share(part: int, whole: int) -> str:
    """Never rounds some to none, or most to all."""
    percent = 100 * part / whole if whole else 0
    if 0 < percent < 0.1:
        return "<0.1%"
    return ">99.9%" if 99.9 < percent < 100 else f"{round(percent, 1):g}%"


def moment(time: datetime | None) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M}" if time else "never"


def duration(length: timedelta | None) -> str:
    if length is None:
        return NOTHING
    seconds = length.total_seconds()
    for unit, size in {"d": 86_400, "h": 3600, "min": 60, "s": 1}.items():
        if seconds >= size:
            return f"{round(seconds / size, 1):g} {unit}"
    return f"{seconds * 1000:.0f} ms"


def period(length: timedelta) -> str:
    """What follows "per": "day", or "5 seconds"."""
    seconds = int(length.total_seconds())
    unit = next(unit for unit, size in UNITS.items() if seconds % size == 0)
    return unit if seconds == UNITS[unit] else counted(seconds // UNITS[unit], unit)


def plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


FILTERS = {f.__name__: f for f in (number, counted, share, moment, duration, period, plain)}
