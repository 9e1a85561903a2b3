"""The servers that the parts share, and the rows that they report."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median

from testkit.postgres import Postgres
from testkit.real_n8n import RealN8n

from ..seeding import Execution, Seeder
from .intake import Intake

EXECUTIONS = 10_000
NO_PRUNING = {"EXECUTIONS_DATA_PRUNE": "false"}


@dataclass(frozen=True)
class Row:
    """`met` is None for a figure that has no target."""

    work: str
    target: str
    measured: str
    met: bool | None = None


def at_most(work: str, limit: float, unit: str, value: float, detail: str = "") -> Row:
    figure = f"{value:,.2f}" if isinstance(value, float) and value < 20 else f"{value:,.0f}"
    measured = f"{figure} {unit}" + (f" ({detail})" if detail else "")
    return Row(work, f"at most {limit:g} {unit}", measured, value <= limit)


def ratio(times: Iterable[float], others: Iterable[float]) -> float:
    """The median over rounds, so that a machine that slows down slows both sides."""
    return median(time / other for time, other in zip(times, others, strict=True))


class Lab:
    def __init__(self, n8n: RealN8n, postgres: Postgres, rounds: int) -> None:
        self.n8n = n8n
        self.postgres = postgres
        self.rounds = range(rounds)
        self.intake = Intake(n8n)
        self._seeder = Seeder(n8n)

    def serve(self, executions: Iterable[Execution]) -> None:
        """From now on n8n holds these, and no others."""
        self._seeder.reset()
        self._seeder.add(executions)
