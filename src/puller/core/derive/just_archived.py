"""The payloads that a pull has just archived, kept parsed so that derivers need not read them back.

They are kept by revision. An execution that changes before the search index has read it gets a new
revision, so its old payload is never used. Once all derivers have read it, an erasure may change it
and keep its revision (see _rewrite_executions in SQL). So only the step in which the index first
reads an execution may take its payload from here.
"""

from typing import Any

ENOUGH_ROWS, ENOUGH_BYTES = 150, 1_000_000  # for a step of the derivers to be worth its fixed cost
MOST_BYTES = 7_000_000  # a page, and what was not enough before it


class JustArchived:
    def __init__(self) -> None:
        self._bytes = 0
        self._by_revision: dict[int, tuple[Any, int]] = {}

    @property
    def is_worth_a_step(self) -> bool:
        return len(self._by_revision) >= ENOUGH_ROWS or self._bytes >= ENOUGH_BYTES

    def keep(self, revision: int, payload: Any, size: int) -> None:
        if self._bytes + size <= MOST_BYTES:
            self._by_revision[revision] = payload, size
            self._bytes += size

    def take(self, up_to: int) -> dict[int, Any]:
        """The payloads up to this revision, by revision. They are then no longer kept."""
        taken = {}
        for revision in [each for each in self._by_revision if each <= up_to]:
            taken[revision], size = self._by_revision.pop(revision)
            self._bytes -= size
        return taken
