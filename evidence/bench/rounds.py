"""Run contenders in rounds, and sum up their times."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import median

from ..command import note
from .contenders import Run
from .lab import Lab


@dataclass(frozen=True)
class Spread:
    """One figure over all rounds."""

    values: list[float]

    @property
    def median(self) -> float:
        return median(self.values)

    def written(self, digits: int) -> str:
        low, high = min(self.values), max(self.values)
        return f"{self.median:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def in_rounds(lab: Lab, **ways: Callable[[Lab], Run]) -> list[list[Run]]:
    """Each round begins with the next contender, so that none always has the same neighbour."""
    runs: dict[str, list[Run]] = {name: [] for name in ways}
    names = list(ways)
    for number in lab.rounds:
        first = number % len(names)
        for name in names[first:] + names[:first]:
            runs[name].append(ways[name](lab))
            note(f"  round {number + 1}, {name}: {runs[name][-1].seconds:.1f} s")
    return list(runs.values())


def ratios(times: Iterable[float], others: Iterable[float]) -> Spread:
    """Round by round, so that a machine that slows down slows both sides."""
    return Spread([time / other for time, other in zip(times, others, strict=True)])


def seconds(runs: list[Run]) -> list[float]:
    return [run.seconds for run in runs]


def times(runs: list[Run]) -> str:
    own, machine = (median(getattr(run, name) for run in runs) for name in ("own_cpu", "all_cpu"))
    took = Spread(seconds(runs)).written(1)
    return f"{took} s; processor {own:.1f} s its own, {machine:.1f} s in all"
