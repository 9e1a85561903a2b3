"""Get the data of known executions: by the page, which is 25 times cheaper, or else by id."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from ..errors import KeyRefused, OutOfTime, PullerError, TooDeep, TooLarge, Unanswered
from ..http import Broken
from ..json_tree import dig
from ..n8n.client import PAGE_ROWS, N8n
from ..n8n.summary import ExecutionSummary
from .record import Record, Recorder

PAGE_TARGET = 12 * 2**20
ATTEMPTS_BEFORE_ARCHIVING = 3

Chunk = list[ExecutionSummary]
Answered = tuple[Chunk, list[Record], float]
Mapper = Callable[[Callable[[Chunk], Answered], Iterable[Chunk]], Iterator[Answered]]


@dataclass(frozen=True)
class Records:
    records: list[Record]
    asked_at: float  # on the monotonic clock. What the store learned after it is newer.


@dataclass(frozen=True)
class Gone:
    """n8n no longer has it."""

    id: int


@dataclass(frozen=True)
class Failed:
    id: int
    error: str


@dataclass(frozen=True)
class PageTooHeavy:
    sizes: dict[str, int]  # to assume for these workflows from now on


Fetched = Records | Gone | Failed | PageTooHeavy


class Sizes:
    """Guesses how large executions are, as n8n builds a page in memory and can die of it.

    Each pull starts a workflow on a page of three, in case it has grown since the last.
    """

    def __init__(self, largest: dict[str, int]) -> None:
        self._largest = Counter(largest)
        self._seen: Counter[str] = Counter()

    def guess(self, workflow_id: str) -> float:
        return max(self._largest[workflow_id], PAGE_TARGET // (3 + 8 * self._seen[workflow_id]))

    def learn(self, records: list[Record]) -> None:
        for record in records:
            workflow_id = record.summary.workflow_id
            self._seen[workflow_id] += bool(record.bytes)
            self._largest[workflow_id] = max(self._largest[workflow_id], record.bytes)

    def chunks(self, wanted: Iterable[ExecutionSummary]) -> Iterator[Chunk]:
        chunk: Chunk = []
        size = 0.0
        for summary in wanted:
            if chunk and (
                len(chunk) == PAGE_ROWS or size + self.guess(summary.workflow_id) > PAGE_TARGET
            ):
                yield chunk
                chunk, size = [], 0
            chunk.append(summary)
            size += self.guess(summary.workflow_id)
        if chunk:
            yield chunk


@dataclass(frozen=True)
class Fetcher:
    n8n: N8n
    recorder: Recorder
    sizes: Sizes

    def fetch(
        self, wanted: Iterable[ExecutionSummary], workflow_id: str | None, mapper: Mapper = map
    ) -> Iterator[Fetched]:
        """Accounts for each one wanted. They should be neighbours in the (workflow's) listing.

        A backfill passes a `mapper` that downloads ahead.
        """
        pages = mapper(partial(self._page, workflow_id), self.sizes.chunks(wanted))
        for chunk, records, asked_at in pages:
            self.sizes.learn(records)
            left_out = {s.id for s in chunk} - {record.summary.id for record in records}
            if records:
                yield Records(records, asked_at)
                records.clear()  # free them before the next page arrives
            try:
                yield from self.one_by_one(s for s in chunk if s.id in left_out)
            except Broken:
                # n8n is down, and this page may be why. The next pull asks for an eighth of it.
                size = PAGE_TARGET // max(len(chunk) // 8, 1)
                yield PageTooHeavy({s.workflow_id: size for s in chunk})
                raise

    def one_by_one(self, wanted: Iterable[ExecutionSummary]) -> Iterator[Fetched]:
        for summary in wanted:
            asked_at = time.monotonic()
            try:
                record = self._read(summary)
            except OutOfTime:
                raise
            except (Unanswered, KeyRefused) as error:
                yield from self._fail(summary, error)
                continue
            if record is None:
                yield Gone(summary.id)
            else:
                records = [record]
                del record
                self.sizes.learn(records)
                yield Records(records, asked_at)
                records.clear()

    def _page(self, workflow_id: str | None, chunk: Chunk) -> Answered:
        ids = {str(s.id) for s in chunk}
        asked_at = time.monotonic()
        try:
            rows = self.n8n.page_with_data(workflow_id, max(s.id for s in chunk), len(chunk))
        except OutOfTime:
            raise
        except (Unanswered, KeyRefused):
            return chunk, [], asked_at
        whole = {
            row["id"]: row
            for row in rows
            if str(dig(row, "id")) in ids
            and row.get("status")
            and row.get("data")
            and not row.get("dataTooLargeToDisplay")
        }
        return chunk, [self.recorder.record(row) for row in whole.values()], asked_at

    def _fail(self, wanted: ExecutionSummary, error: PullerError) -> Iterator[Fetched]:
        """Blame the execution, and raise if n8n as a whole is failing."""
        refused = isinstance(error, KeyRefused)
        cause = "something in front of n8n refuses its data" if refused else self.n8n.explain(error)
        results: list[Fetched] = [Failed(wanted.id, cause)]
        if wanted.attempts + 1 >= ATTEMPTS_BEFORE_ARCHIVING:
            # It stays queued. But what we know of it is stored, before n8n prunes that too.
            results.insert(0, Records([Record(wanted, missing="unreadable")], time.monotonic()))
        try:
            # A firewall may answer 403 for what it finds in one payload.
            if refused:
                self.n8n.summary(wanted.id)
            else:
                self.n8n.check()
        except Broken:
            # This execution may be what brings n8n down, so it must not go first again.
            yield from results
            raise
        yield from results

    def _read(self, wanted: ExecutionSummary) -> Record | None:
        size = 0
        try:
            row = self.n8n.execution(wanted.id, self.recorder.limit)
            if row is not None:
                return self.recorder.record(row)
            missing = "withheld"  # 2.x answers 404 also when only the data is missing
        except TooLarge:
            missing, size = "too_large", self.recorder.limit
        except TooDeep:
            missing = "too_deep"
        current = self.n8n.summary(wanted.id)
        return Record(current, size, missing) if current else None
