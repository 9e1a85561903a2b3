"""The geometry of column charts, in percent, so that they fit any width."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from . import wording

MOST_COLUMNS = 60
THINNEST = 2  # percent of the height, so that one among a million still shows
BUCKETS = [
    *(timedelta(seconds=n) for n in (1, 2, 5, 10, 30)),
    *(timedelta(minutes=n) for n in (1, 2, 5, 10, 30)),
    *(timedelta(hours=n) for n in (1, 3, 6, 12)),
    *(timedelta(days=n) for n in (1, 2, 7)),
]

Rows = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Column:
    x: float
    width: float
    height: float
    hint: str
    bad: bool


@dataclass(frozen=True)
class Chart:
    columns: list[Column]
    scale: list[str]  # at the top, and half way up
    labels: list[str]  # evenly spread from the left edge to the right


def bucket_for(span: timedelta) -> timedelta:
    fitting = (bucket for bucket in BUCKETS if span / bucket < MOST_COLUMNS)
    return next(fitting, timedelta(weeks=span // timedelta(weeks=MOST_COLUMNS) + 1))


def over_time(buckets: Rows, bucket: timedelta, figure: str) -> Chart:
    """`figure` is "executions" or "failed"."""
    start, span = buckets[0]["start"], len(buckets) * bucket
    if bucket >= timedelta(days=1):
        pattern = "%d %b %Y"
    elif bucket >= timedelta(minutes=30):
        pattern = "%d %b %H:%M"
    else:
        pattern = "%H:%M" if bucket >= timedelta(minutes=1) else "%H:%M:%S"
    points = [
        (b[figure], f"{b['start']:{pattern}}: {b[figure]:,} {figure}", figure == "failed")
        for b in buckets
    ]
    labels = [f"{start + span * part:{pattern}}" for part in (0, 0.5, 1)]
    return _chart(points, len(points), wording.number, labels)


def tick_times(ticks: Rows) -> Chart:
    def written(milliseconds: int) -> str:
        return wording.duration(timedelta(milliseconds=milliseconds))

    points = [
        (
            math.ceil(tick["duration"] / timedelta(milliseconds=1)),
            f"{wording.moment(tick['started_at'])}: {wording.duration(tick['duration'])}, "
            + tick["outcome"],
            tick["outcome"] == "failed",
        )
        for tick in ticks
    ]
    full = len(ticks) == MOST_COLUMNS
    labels = [wording.moment(tick["started_at"]) for tick in (ticks[0], ticks[-1])[: 1 + full]]
    return _chart(points, MOST_COLUMNS, written, labels)


def _chart(
    points: list[tuple[int, str, bool]],
    slots: int,
    written: Callable[[int], str],
    labels: list[str],
) -> Chart:
    top = _round_up(max(value for value, _, _ in points))
    slot = 100 / slots
    width = min(0.8 * slot, 6)
    columns = [
        Column((i + 0.5) * slot - width / 2, width, max(100 * value / top, THINNEST), hint, bad)
        for i, (value, hint, bad) in enumerate(points)
        if value
    ]
    return Chart(columns, [written(top), written(top // 2)], labels)


def _round_up(value: int) -> int:
    """To a round number whose half is whole."""
    power: int = 10 ** (len(str(value)) - 1)
    tops = (step * power for step in (1, 2, 3, 4, 5, 6, 8, 10))
    return next(top for top in tops if top >= value and top % 2 == 0)
