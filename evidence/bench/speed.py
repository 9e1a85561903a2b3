"""The parts that time a first pull of all that n8n holds."""

import gzip
import json
from collections.abc import Callable, Iterator
from statistics import median

from ..command import note
from ..network import network
from . import contenders
from .contenders import Run
from .lab import EXECUTIONS, Lab, Row, at_most, ratio

SAME_MEMORY = 1.1


def backfill(lab: Lab) -> Iterator[Row]:
    """The floor, dlt, a backfill and a catch-up in turn, and the stored size."""
    lab.serve(lab.intake.executions(EXECUTIONS))
    yield _describe_data(lab)
    floor, dlt, filled, caught_up = _in_turn(
        lab,
        floor=contenders.floor,
        dlt=contenders.dlt,
        backfill=contenders.backfill,
        catch_up=contenders.catch_up,
    )
    yield Row("The floor: download and discard", "", _time(floor))
    yield Row(
        "dlt",
        "",
        f"{_ratio(dlt, floor):.2f} times the floor ({_time(dlt)}), {_memory(dlt):.0f} MB, "
        f"{_size(dlt):.2f} KB an execution with staging",
    )

    work = f"First backfill of {EXECUTIONS:,}"
    yield at_most(work, 2, "times the floor", _ratio(filled, floor), _time(filled))
    lead = _ratio(dlt, filled)
    yield Row(work, "at least 2 times as fast as dlt", f"{lead:.2f} times as fast", lead >= 2)
    yield at_most(work, 150, "MB", _memory(filled))

    work = "The same through `CALL puller.catch_up()`"
    yield at_most(work, 3, "times the floor", _ratio(caught_up, floor), _time(caught_up))
    yield at_most(work, 350, "requests", max(run.requests for run in caught_up))
    yield at_most(work, 200, "MB of the backend's own", _memory(caught_up))

    size = max(_size(filled), _size(caught_up))
    yield at_most("Stored size, all tables and indexes", 3.5, "KB an execution", size)


def rules(lab: Lab) -> Iterator[Row]:
    """A backfill of the lead network, without its rules and with them."""
    lab.serve(network(EXECUTIONS))
    contenders.floor(lab)
    off, on = _in_turn(
        lab, off=contenders.backfill, on=lambda lab: contenders.backfill(lab, rules=True)
    )
    if on[0].events < EXECUTIONS / 2:
        raise RuntimeError(f"The rules made only {on[0].events} events of {EXECUTIONS} executions")
    detail = f"{_time(on)} against {_time(off)}, for {on[0].events:,} lead events"
    work = f"The lead network's rules on, {EXECUTIONS:,} of its executions"
    yield at_most(work, 1.5, "times the time without", _ratio(on, off), detail)


def scale(lab: Lab) -> Iterator[Row]:
    """One backfill of ten times the executions, against the median of the usual size."""
    lab.serve(lab.intake.executions(EXECUTIONS))
    contenders.floor(lab)
    [small] = _in_turn(lab, backfill=contenders.backfill)
    lab.serve(lab.intake.executions(10 * EXECUTIONS))
    large = [contenders.backfill(lab)]

    work = f"Backfill of {10 * EXECUTIONS:,} against {EXECUTIONS:,}"
    times = large[0].seconds / median(run.seconds for run in small)
    yield at_most(work, 11, "times the time", times, f"{_time(large)} against {_time(small)}")
    detail = f"{_memory(large):.0f} MB against {_memory(small):.0f} MB"
    yield at_most(work, SAME_MEMORY, "times the memory", _memory(large) / _memory(small), detail)


def _describe_data(lab: Lab) -> Row:
    """Reading it all also warms n8n up, which the first contender would otherwise pay for."""
    contenders.floor(lab)
    page = lab.n8n.api("GET", "/executions?includeData=true&limit=250")["data"]
    texts = [json.dumps(row, separators=(",", ":")).encode() for row in page]
    sizes = sorted(len(text) / 1000 for text in texts)
    packing = sum(map(len, texts)) / len(gzip.compress(b"".join(texts)))
    return Row(
        f"The data: {EXECUTIONS:,} executions in 12 workflows",
        "",
        f"{sizes[0]:.1f} to {sizes[-1]:.1f} KB each, median {median(sizes):.1f}; "
        f"gzip makes a page {packing:.0f} times smaller",
    )


def _in_turn(lab: Lab, **ways: Callable[[Lab], Run]) -> list[list[Run]]:
    runs: dict[str, list[Run]] = {name: [] for name in ways}
    for number in lab.rounds:
        for name, way in ways.items():
            runs[name].append(way(lab))
            note(f"  round {number + 1}, {name}: {runs[name][-1].seconds:.1f} s")
    return list(runs.values())


def _ratio(runs: list[Run], others: list[Run]) -> float:
    return ratio((run.seconds for run in runs), (run.seconds for run in others))


def _time(runs: list[Run]) -> str:
    return f"{median(run.seconds for run in runs):.1f} s"


def _memory(runs: list[Run]) -> float:
    return max(run.megabytes for run in runs)


def _size(runs: list[Run]) -> float:
    return median(run.stored_bytes for run in runs) / EXECUTIONS / 1000
