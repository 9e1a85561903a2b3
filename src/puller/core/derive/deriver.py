"""What a deriver is. To add one, see CONTRIBUTING.md."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from .. import keys
from ..database import Database, Row
from ..json_tree import load
from ..n8n.lineage import Lineage
from ..privacy.tombstones import Tombstones
from ..store import archive
from ..store.archive import Archived
from .rule_output import RuleOutput

BATCH_BYTES = 3_000_000


class Batch:
    """Archived executions. Each payload is read and parsed once, for all derivers that ask.

    `parsed` has the payloads that need no reading, by revision.
    """

    def __init__(
        self, db: Database, executions: Sequence[Archived], parsed: dict[int, Any] | None = None
    ) -> None:
        parsed = parsed or {}
        self.db = db
        self.rule_output: dict[str, RuleOutput] = {}  # by rule id. The runner writes it.
        self.tombstones: Tombstones | None = None  # the first rule reads them, for all rules
        self.read_key = cache(keys.read)  # one lead passes several nodes and workflows
        self._payloads = {e.id: parsed[e.revision] for e in executions if e.revision in parsed}
        self._ids_to_read = [e.id for e in executions if e.id not in self._payloads]
        self._texts: dict[int, str] | None = None
        self._lineages: dict[int, Lineage] = {}
        self._definitions: dict[tuple[str, str], Row | None] = {}

    def payload(self, execution: Archived) -> Any:
        """None if it has none."""
        if execution.id not in self._payloads:
            if self._texts is None:
                lines = (archive.get_payloads(self.db, ids=self._ids_to_read) or "").split("\n")
                self._texts = dict(zip(self._ids_to_read, lines, strict=True))
            self.db.poll()
            self._payloads[execution.id] = load(self._texts[execution.id])
            del self._texts[execution.id]
        return self._payloads[execution.id]

    def definition(self, execution: Archived) -> Row | None:
        """The workflow as it ran."""
        if execution.definition is None:
            return None
        key = execution.source, execution.definition
        if key not in self._definitions:
            self._definitions[key] = archive.get_definition(self.db, key[0], digest=key[1])
        return self._definitions[key]

    def lineage(self, execution: Archived) -> Lineage:
        if execution.id not in self._lineages:
            lineage = Lineage(self.payload(execution), self.definition(execution))
            self._lineages[execution.id] = lineage
        return self._lineages[execution.id]

    def forget_lineages(self) -> None:
        """After nodes have been renamed in a payload."""
        self._lineages.clear()


def in_batches(
    db: Database, executions: Iterable[Archived]
) -> Iterator[tuple[Batch, list[Archived]]]:
    chunk: list[Archived] = []
    size = 0
    for execution in executions:
        if chunk and size + execution.bytes > BATCH_BYTES:
            yield Batch(db, chunk), chunk
            chunk, size = [], 0
        chunk.append(execution)
        size += execution.bytes
    if chunk:
        yield Batch(db, chunk), chunk


class Deriver(ABC):
    """A function of one archived execution, and of nothing that depends on the order of arrival.

    It sees an execution again whenever that changes: by a correction, an erasure or an expiry. It
    sees all again when its `version` changes. So what it writes must replace what it wrote before.
    """

    name: str
    version: str
    changes_payloads = False  # if so, it shares no batch

    def wants(self, execution: Archived) -> bool:
        return True

    @abstractmethod
    def derive(self, batch: Batch, executions: Sequence[Archived]) -> list[Row]:
        """Writes its results, and returns incidents. It must not take the write lock for long."""


class FollowUp(ABC):
    """Work on a list that derivers fill, for what depends on several executions."""

    name: str
    is_cheaper_in_order = False  # if so, it waits for the derivers unless time is short
    step_size: int  # the usual `limit`. After a timeout, the runner gives a lower one.

    @abstractmethod
    def step(self, db: Database, limit: int) -> bool:
        """Takes up to `limit` entries off its list. Returns whether there were any."""
