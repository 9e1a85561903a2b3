"""The servers that the parts share, and the rows that they report."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property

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


class Lab:
    """n8n starts when a part first needs it."""

    def __init__(self, postgres: Postgres, rounds: int, cleanup: ExitStack) -> None:
        self.postgres = postgres
        self.rounds = range(rounds)
        self._cleanup = cleanup

    @cached_property
    def n8n(self) -> RealN8n:
        return self._cleanup.enter_context(RealN8n(env=NO_PRUNING))

    @cached_property
    def intake(self) -> Intake:
        return Intake(self.n8n)

    @cached_property
    def _seeder(self) -> Seeder:
        return Seeder(self.n8n)

    def serve(self, executions: Iterable[Execution]) -> None:
        """From now on n8n holds these, and no others."""
        self._seeder.reset()
        self._seeder.add(executions)
