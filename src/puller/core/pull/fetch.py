"""Get the data of known executions: by the page, which is 25 times cheaper, or else by id."""

import time
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from math import ceil

from ..errors import KeyRefused, OutOfTime, PullerError, TooDeep, TooLarge, Unanswered
from ..http import Broken
from ..json_tree import dig
from ..n8n.client import PAGE_ROWS, Asked, N8n
from ..n8n.summary import ExecutionSummary
from .record import Record, Recorder

PAGE_TARGET = 5 * 2**20  # Once parsed, a page of small objects takes ten times this size.
ATTEMPTS_BEFORE_ARCHIVING = 3

Chunk = list[ExecutionSummary]


@dataclass(frozen=True)
class Records:
    records: list[Record]
    asked_at: float  # monotonic clock. What the store learned after this time is newer.


@dataclass(frozen=True)
class Gone:
    """n8n no longer has this execution."""

    id: int


@dataclass(frozen=True)
class Failed:
    id: int
    error: str


@dataclass(frozen=True)
class PageTooHeavy:
    sizes: dict[str, int]  # the bytes per execution to assume from now on, by workflow id


@dataclass(frozen=True)
class PageAsked:
    """n8n is building a page, so there is time for other work."""


Fetched = Records | Gone | Failed | PageTooHeavy | PageAsked


class Sizes:
    """Estimates the size of executions, because a large page can run n8n out of memory.

    Each pull starts a workflow on a page of three, in case its executions have grown since the last
    pull.
    """

    def __init__(self, largest: dict[str, int]) -> None:
        self._largest = Counter(largest)
        self._seen: Counter[str] = Counter()

    def guess(self, workflow_id: str) -> float:
        return max(self._largest[workflow_id], self._cautious_guess(workflow_id))

    def is_known(self, workflow_id: str) -> bool:
        """Whether enough executions of the workflow have been seen to request full-size pages."""
        smallest = max(self._largest[workflow_id], PAGE_TARGET // PAGE_ROWS)
        return self._cautious_guess(workflow_id) <= smallest

    def learn(self, records: list[Record]) -> None:
        for record in records:
            workflow_id = record.summary.workflow_id
            self._seen[workflow_id] += bool(record.bytes)
            self._largest[workflow_id] = max(self._largest[workflow_id], record.bytes)

    def chunks(self, wanted: Iterable[ExecutionSummary], most_rows: int) -> Iterator[Chunk]:
        chunk: Chunk = []
        size = 0.0
        for summary in wanted:
            if chunk and (
                len(chunk) == most_rows or size + self.guess(summary.workflow_id) > PAGE_TARGET
            ):
                yield chunk
                chunk, size = [], 0
            chunk.append(summary)
            size += self.guess(summary.workflow_id)
        if chunk:
            yield chunk

    def _cautious_guess(self, workflow_id: str) -> int:
        return PAGE_TARGET // (3 + 8 * self._seen[workflow_id])


class PagesAhead:
    """Prefetches one page: n8n builds the next page while the caller works on this one."""

    def __init__(self, n8n: N8n, workflow_id: str | None, chunks: Iterator[Chunk]) -> None:
        self.following: PagesAhead | None = None  # of the next workflow
        self._n8n = n8n
        self._workflow_id = workflow_id
        self._chunks = chunks
        self._next: tuple[Chunk, Asked] | None = None
        self._error: PullerError | None = None

    @property
    def has_asked(self) -> bool:
        return bool(self._next)

    def ask(self) -> bool:
        """Request the next page, unless it is already requested. Returns whether there is one."""
        if self._error:
            raise self._error
        if not self._next and (chunk := next(self._chunks, None)):
            newest = max(summary.id for summary in chunk)
            self._next = chunk, self._n8n.ask_for_page(self._workflow_id, newest, len(chunk))
        return self.has_asked

    def ask_early(self) -> None:
        """In a backfill, choosing the next page may need the listing, and the listing may fail.

        That error waits for `ask`, so that the page in hand is still written.
        """
        try:
            self.ask()
        except PullerError as error:
            self._error = error

    def ask_for_following(self) -> None:
        """If `ask_early` has found no further page, request the next workflow's first.

        Call it only if nothing is left to fetch by id. Otherwise, if that page crashed n8n, this
        workflow would get the blame.
        """
        if self.following and not self.has_asked:
            self.following.ask_early()

    def take(self) -> tuple[Chunk, Asked]:
        assert self._next
        taken, self._next = self._next, None
        return taken

    def close(self) -> None:
        if self._next:
            self.take()[1].question.drop()


class Fetcher:
    def __init__(self, n8n: N8n, recorder: Recorder, sizes: Sizes) -> None:
        self.n8n = n8n
        self.recorder = recorder
        self.sizes = sizes
        self._pages: PagesAhead | None = None

    @property
    def has_asked(self) -> bool:
        """Whether a page has been asked for, and has yet to be read."""
        pages = self._pages
        return bool(pages and (pages.has_asked or (pages.following and pages.following.has_asked)))

    def pages_of(self, wanted: Iterable[ExecutionSummary], workflow_id: str | None) -> PagesAhead:
        """The executions should be adjacent in n8n's listing, or in this workflow's.

        A list of 300 is asked for as two pages of 150, if sizes allow. The work on a last page of
        50 would be over long before n8n had built the next workflow's first.
        """
        rows = PAGE_ROWS
        if isinstance(wanted, list) and wanted:
            rows = ceil(len(wanted) / ceil(len(wanted) / PAGE_ROWS))
        return PagesAhead(self.n8n, workflow_id, self.sizes.chunks(wanted, rows))

    def fetch(self, pages: PagesAhead) -> Generator[Fetched]:
        """Yield a record, a Gone or a Failed for each execution that the pages are for.

        Those that a page leaves out are fetched by id.
        """
        self._pages = pages
        with closing(pages):
            while True:
                if not pages.has_asked:
                    if not pages.ask():
                        return
                    yield PageAsked()
                chunk, asked = pages.take()
                records = self._read_page(chunk, asked, pages)
                self.sizes.learn(records)
                left_out = {s.id for s in chunk} - {record.summary.id for record in records}
                if not left_out:
                    pages.ask_early()
                    pages.ask_for_following()
                if records:
                    yield Records(records, asked.question.asked_at)
                yield from self._fetch_left_out(chunk, left_out)

    def one_by_one(self, wanted: Iterable[ExecutionSummary]) -> Generator[Fetched]:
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

    def _read_page(self, chunk: Chunk, asked: Asked, pages: PagesAhead) -> list[Record]:
        """The records of the page. Empty if the page fails, and the caller then fetches by id."""
        # While sizes are being learned, the size of the next page depends on this one.
        are_sizes_known = all(self.sizes.is_known(s.workflow_id) for s in chunk)
        reply, rows = None, []
        with _page_may_fail():
            reply = self.n8n.receive_page(asked)
        if reply:
            if reply.status == 200 and are_sizes_known:
                pages.ask_early()
            with _page_may_fail():
                rows = self.n8n.rows_of_page(reply)
            del reply
        ids = {str(s.id) for s in chunk}
        whole = {
            row["id"]: row
            for row in rows
            if str(dig(row, "id")) in ids
            and row.get("status")
            and row.get("data")
            and not row.get("dataTooLargeToDisplay")
        }
        if are_sizes_known and len(whole) == len(ids):
            pages.ask_for_following()
        return [self.recorder.record(row) for row in whole.values()]

    def _fetch_left_out(self, chunk: Chunk, ids: set[int]) -> Iterator[Fetched]:
        try:
            yield from self.one_by_one(summary for summary in chunk if summary.id in ids)
        except Broken:
            # n8n is down, and this page may be the cause. So the next pull asks for pages with an
            # eighth as many executions.
            size = PAGE_TARGET // max(len(chunk) // 8, 1)
            yield PageTooHeavy({summary.workflow_id: size for summary in chunk})
            raise

    def _fail(self, wanted: ExecutionSummary, error: PullerError) -> Iterator[Fetched]:
        """Yield a Failed for this execution. Raises if n8n as a whole is failing."""
        refused = isinstance(error, KeyRefused)
        cause = "something in front of n8n refuses its data" if refused else self.n8n.explain(error)
        results: list[Fetched] = [Failed(wanted.id, cause)]
        if wanted.attempts + 1 >= ATTEMPTS_BEFORE_ARCHIVING:
            # The execution stays queued. Its summary is archived now, before n8n prunes it.
            results.insert(0, Records([Record(wanted, missing="unreadable")], time.monotonic()))
        try:
            # A firewall may answer 403 for what it finds in one payload.
            if refused:
                self.n8n.summary(wanted.id)
            else:
                self.n8n.check()
        except Broken:
            # This execution may be what crashes n8n. Record the failure before raising, so that the
            # next tick does not fetch this execution first.
            yield from results
            raise
        yield from results

    def _read(self, wanted: ExecutionSummary) -> Record | None:
        size = 0
        try:
            row = self.n8n.execution(wanted.id, self.recorder.limit)
            if row is None:
                # 2.x answers 404 also when only the data is missing. But a restored n8n may have
                # issued this id just now. So if the execution exists, its data is requested again.
                if not (current := self.n8n.summary(wanted.id)):
                    return None
                row = self.n8n.execution(wanted.id, self.recorder.limit)
                if row is None:
                    return Record(current, missing="withheld")
            return self.recorder.record(row)
        except TooLarge:
            missing, size = "too_large", self.recorder.limit
        except TooDeep:
            missing = "too_deep"
        current = self.n8n.summary(wanted.id)
        return Record(current, size, missing) if current else None


@contextmanager
def _page_may_fail() -> Iterator[None]:
    try:
        yield
    except OutOfTime:
        raise
    except (Unanswered, KeyRefused):
        pass
