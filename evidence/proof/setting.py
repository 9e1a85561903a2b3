"""The servers that the parts share, and what a part reports."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property

from testkit.postgres import Postgres
from testkit.real_n8n import RealN8n

from ..seeding import Execution, Seeder


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class Check:
    claim: str
    holds: bool


Findings = Iterator[Table | Check]


class Setting:
    """Each server starts when a part first needs it. Most parts use the first of `releases`."""

    def __init__(self, releases: Sequence[str], cleanup: ExitStack) -> None:
        self.releases = releases
        self.used: dict[str, None] = {}
        self._cleanup = cleanup

    @cached_property
    def postgres(self) -> Postgres:
        return self._cleanup.enter_context(Postgres({"fsync": "on"}))

    def new_n8n(self, release: str, mode: str = "plain") -> RealN8n:
        self.used[f"n8n {release}"] = None
        return RealN8n(release, mode=mode)

    def n8n(self, executions: Iterable[Execution] = ()) -> RealN8n:
        """The shared n8n, holding these executions and no others."""
        self._seeder.reset()
        self._seeder.add(executions)
        return self._seeder.n8n

    @cached_property
    def _seeder(self) -> Seeder:
        return Seeder(self._cleanup.enter_context(self.new_n8n(self.releases[0])))
