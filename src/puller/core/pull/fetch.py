"""Get the data of known executions: by the page, which is 25 times cheaper, or else by id."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from ..errors import KeyRefused, PullerError, TooDeep, TooLarge, Unanswered
from ..http import Broken
from ..json_tree import dig
from ..n8n.client import PAGE_ROWS, N8n, Throttled
from ..n8n.summary import Sighting
from .record import Record, Recorder

PAGE_TARGET = 12 * 2**20
ATTEMPTS_BEFORE_ARCHIVING = 3

Chunk = list[Sighting]
Answered = tuple[Chunk, list[Record]]
Mapper = Callable[[Callable[[Chunk], Answered], Iterable[Chunk]], Iterator[Answered]]


@dataclass(frozen=True)
class Fetched:
    records: list[Record] = field(default_factory=list)
    gone: int | None = None
    failed: tuple[int, str] | None = None
    heavy: dict[str, int] | None = None  # sizes to assume for workflows from now on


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
            workflow_id = record.sighting.workflow_id
            self._seen[workflow_id] += bool(record.bytes)
            self._largest[workflow_id] = max(self._largest[workflow_id], record.bytes)

    def chunks(self, wanted: Iterable[Sighting]) -> Iterator[Chunk]:
        chunk: Chunk = []
        size = 0.0
        for sighting in wanted:
            if chunk and (
                len(chunk) == PAGE_ROWS or size + self.guess(sighting.workflow_id) > PAGE_TARGET
            ):
                yield chunk
                chunk, size = [], 0
            chunk.append(sighting)
            size += self.guess(sighting.workflow_id)
        if chunk:
            yield chunk


@dataclass(frozen=True)
class Fetcher:
    n8n: N8n
    recorder: Recorder
    sizes: Sizes

    def fetch(
        self, wanted: Iterable[Sighting], workflow_id: str | None, mapper: Mapper = map
    ) -> Iterator[Fetched]:
        """Accounts for each one wanted. They should be neighbours in the (workflow's) listing.

        A backfill passes a `mapper` that downloads ahead.
        """
        for chunk, records in mapper(partial(self._page, workflow_id), self.sizes.chunks(wanted)):
            self.sizes.learn(records)
            left_out = {s.id for s in chunk} - {record.sighting.id for record in records}
            if records:
                yield Fetched(records)
                records.clear()  # free them before the next page arrives
            try:
                yield from self.one_by_one(s for s in chunk if s.id in left_out)
            except Broken:
                # n8n is down, and this page may be why. The next pull asks for an eighth of it.
                size = PAGE_TARGET // max(len(chunk) // 8, 1)
                yield Fetched(heavy={s.workflow_id: size for s in chunk})
                raise

    def one_by_one(self, wanted: Iterable[Sighting]) -> Iterator[Fetched]:
        for sighting in wanted:
            try:
                fetched = self._read(sighting)
            except Throttled:
                raise
            except (Unanswered, KeyRefused) as error:
                yield from self._fail(sighting, error)
                continue
            self.sizes.learn(fetched.records)
            yield fetched
            fetched.records.clear()

    def _page(self, workflow_id: str | None, chunk: Chunk) -> Answered:
        ids = {str(s.id) for s in chunk}
        try:
            rows = self.n8n.page_with_data(workflow_id, max(s.id for s in chunk), len(chunk))
        except Throttled:
            raise
        except (Unanswered, KeyRefused):
            return chunk, []
        whole = {
            row["id"]: row
            for row in rows
            if str(dig(row, "id")) in ids
            and row.get("status")
            and row.get("data")
            and not row.get("dataTooLargeToDisplay")
        }
        return chunk, [self.recorder.record(row) for row in whole.values()]

    def _fail(self, wanted: Sighting, error: PullerError) -> Iterator[Fetched]:
        """Blame the execution, and raise if n8n as a whole is failing."""
        # It stays queued. But what we know of it is stored, before n8n prunes that too.
        give_up = wanted.attempts + 1 >= ATTEMPTS_BEFORE_ARCHIVING
        records = [Record(wanted, missing="unreadable")] if give_up else []
        refused = isinstance(error, KeyRefused)
        cause = "something in front of n8n refuses its data" if refused else self.n8n.explain(error)
        try:
            # A firewall may answer 403 for what it finds in one payload.
            self.n8n.sighting(wanted.id) if refused else self.n8n.check()
        except Broken:
            # This execution may be what brings n8n down, so it must not go first again.
            yield Fetched(records, failed=(wanted.id, cause))
            raise
        yield Fetched(records, failed=(wanted.id, cause))

    def _read(self, wanted: Sighting) -> Fetched:
        size = 0
        try:
            row = self.n8n.execution(wanted.id, self.recorder.limit)
            if row is not None:
                return Fetched([self.recorder.record(row)])
            missing = "withheld"  # 2.x answers 404 also when only the data is missing
        except TooLarge:
            missing, size = "too_large", self.recorder.limit
        except TooDeep:
            missing = "too_deep"
        current = self.n8n.sighting(wanted.id)
        return Fetched([Record(current, size, missing)]) if current else Fetched(gone=wanted.id)
