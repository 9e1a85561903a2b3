"""The geometry of column charts, in percent, so that they fit any width."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta, tzinfo
from typing import Literal

from ..core.plurals import counted
from ..read.activity import Hour
from ..read.period import Period
from . import wording

MOST_COLUMNS = 60
THINNEST = 2  # percent of the height, so that one among a million still shows
BUCKET_HOURS = (1, 2, 3, 6, 12, 24, 48, 168)


@dataclass(frozen=True)
class Column:
    x: float
    width: float
    height: float
    height_before: float  # of the same column in the period before
    hint: str


@dataclass(frozen=True)
class Chart:
    columns: list[Column]
    scale: list[str]  # at the top, and half way up
    labels: list[str]  # evenly spread from the left edge to the right
    bucket: str  # what follows "per"


def bucket_for(span: timedelta) -> timedelta:
    fitting = (
        timedelta(hours=n) for n in BUCKET_HOURS if span <= timedelta(hours=n * MOST_COLUMNS)
    )
    return next(fitting, timedelta(weeks=math.ceil(span / timedelta(weeks=MOST_COLUMNS))))


def over_time(
    hours: Iterable[Hour], period: Period, figure: Literal["executions", "failed"], zone: tzinfo
) -> Chart:
    """`hours` are those of the period, and of the one before."""
    span = period.end - period.start
    bucket = bucket_for(span)
    count = math.ceil(span / bucket)
    now, before = [0] * count, [0] * count
    for each in hours:
        series, start = (
            (now, period.start) if each.hour >= period.start else (before, period.before.start)
        )
        series[(each.hour - start) // bucket] += getattr(each, figure)

    pattern = "%d %b %Y" if bucket >= timedelta(days=1) else "%d %b %H:%M"
    top, slot = _round_up(max(*now, *before, 1)), 100 / count

    def height(value: int) -> float:
        return max(100 * value / top, THINNEST) if value else 0

    columns = [
        Column(
            x=(i + 0.12) * slot,
            width=0.76 * slot,
            height=height(now[i]),
            height_before=height(before[i]),
            hint=f"{(period.start + i * bucket).astimezone(zone):{pattern}}: {now[i]:,} {figure}, "
            f"and {before[i]:,} in the period before",
        )
        for i in range(count)
        if now[i] or before[i]
    ]
    labels = [f"{(period.start + span * part).astimezone(zone):{pattern}}" for part in (0, 0.5, 1)]
    return Chart(columns, [wording.number(top), wording.number(top // 2)], labels, _per(bucket))


def _per(bucket: timedelta) -> str:
    count, unit = (bucket.days, "day") if bucket.days else (bucket.seconds // 3600, "hour")
    return unit if count == 1 else counted(count, unit)


def _round_up(value: int) -> int:
    """Round up to a round number whose half is an integer."""
    power: int = 10 ** (len(str(value)) - 1)
    tops = (step * power for step in (1, 2, 3, 4, 5, 6, 8, 10))
    return next(top for top in tops if top >= value and top % 2 == 0)
