"""Fetch all that n8n holds, stored or not, and offer it to the same write path as a tick."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace

from ..core.database import Steps
from ..core.derive.lead_events import derive_next
from ..core.errors import PullerError
from ..core.n8n.client import Page
from ..core.n8n.summary import Sighting
from ..core.pull.discover import LOOK_AHEAD_IN_SWEEP, Discovery
from ..core.pull.fetch import Answered, Chunk, Fetched
from ..core.pull.source import Config, Pull
from ..hosts.psycopg import Psycopg
from .suggest import nearest

PAYLOAD_LIMIT = 128 * 2**20
REQUEST_TIMEOUT = 120
SMALLEST_PAGE = 50  # smaller answers are reported together with the next
DOWNLOADS = 2  # more gain nothing, as n8n builds one page at a time


@dataclass(frozen=True)
class Progress:
    """One page. `done` estimates the share of the listing behind us."""

    executions_fetched: int
    events_written: int
    done: float


class Backfill:
    def __init__(
        self, db: Psycopg, source: str, workflow: str | None, report: Callable[[Progress], None]
    ) -> None:
        config = Config(**db.call("_config"))
        timeout = max(config.request_timeout, REQUEST_TIMEOUT)
        self.db = db
        self.pull = Pull(
            db, source, replace(config, payload_limit=PAYLOAD_LIMIT, request_timeout=timeout)
        )
        self.discovery = Discovery(self.pull)
        self.workflow = workflow
        self.report = report
        self.failed: list[int] = []
        self._offered_open: set[int] = set()
        self._unseen: deque[Page] = deque()
        self._reported = (0, 0)
        self._done = 0.0
        self._stopping = threading.Event()

    def run(self) -> None:
        self.db.call("_mark_interrupted")
        with closing(self.pull), ThreadPoolExecutor(DOWNLOADS) as self._pool:
            try:
                self.db.drive(self.pull.recorded("backfill", self._work))
            finally:
                self._stopping.set()
        if self.pull.tally.error:
            raise PullerError(self.pull.tally.error)

    def _work(self) -> Steps[None]:
        pull, discovery = self.pull, self.discovery
        pull.n8n.http.poll = self._poll
        yield from discovery.list_workflows()
        workflow_id = self._find_workflow()
        yield from discovery.list_running()
        yield from self._offer(
            pull.fetcher.fetch(self._listing(workflow_id), workflow_id, self._ahead)
        )

        # What the listing hides, and what it no longer has.
        yield from discovery.look_ahead(discovery.top, LOOK_AHEAD_IN_SWEEP)
        discovery.unfinished = True
        while discovery.unfinished:
            discovery.unfinished = False
            yield from discovery.recheck_open(pull.config.probe_budget, spare=0)
            yield from discovery.probe_holes(pull.config.probe_budget)
        yield from self._offer(pull.fetcher.one_by_one(self._still_queued(workflow_id)))

        while (written := derive_next(self.db, pull.source)) is not None:
            pull.tally.written += written
            yield
        if not workflow_id:
            pull.call("_swept", None, None)
        self._done = 1
        self._end_page()

    def _listing(self, workflow_id: str | None) -> Iterator[Sighting]:
        """It runs ahead of the writes, and a write now would hold its lock through a download."""
        for page in self.pull.n8n.pages(workflowId=workflow_id or ""):
            self._unseen.append(page)
            yield from page.sightings

    def _offer(self, answers: Iterator[Fetched]) -> Steps[None]:
        for fetched in answers:
            sightings = [record.sighting for record in fetched.records]
            # A page is noted once its rows are stored, which spares them a trip through the queue.
            # Only a queued execution can be marked as gone or failed.
            self._see_pages(above=sightings[0].id + 1 if sightings else 0)
            self.pull.write(fetched)
            self._offered_open.update(s.id for s in sightings if s.phase != "ended")
            self.failed += fetched.failed[:1] if fetched.failed else []
            yield
            if sightings:
                self._done = max(self._done, 1 - sightings[-1].id / max(self.discovery.top, 1))
            if self.pull.tally.fetched - self._reported[0] >= SMALLEST_PAGE:
                self._end_page()
        self._see_pages(above=0)
        yield

    def _see_pages(self, above: int) -> None:
        while self._unseen and self._unseen[0].lowest >= above:
            page = self._unseen.popleft()
            if self.workflow:
                self.discovery.see(page.sightings)
            else:
                self.discovery.see_page(page)

    def _still_queued(self, workflow_id: str | None) -> Iterator[Sighting]:
        skip = self._offered_open.union(self.failed)
        for state in self.db.rows(
            "SELECT workflow_id, backlog FROM puller.pull_state WHERE source = %s"
            " AND workflow_id = coalesce(%s, workflow_id) AND (backlog > 0 OR open_ids <> '{}')",
            *(self.pull.source, workflow_id),
        ):
            rows = self.pull.call("_queued", state["workflow_id"], state["backlog"])["queued"]
            queued = (Sighting(**row) for row in rows)
            yield from (s for s in queued if s.phase != "active" and s.id not in skip)

    def _ahead(
        self, download: Callable[[Chunk], Answered], chunks: Iterable[Chunk]
    ) -> Iterator[Answered]:
        """Download the next pages while this one is written."""
        pending: deque[Future[Answered]] = deque()
        for chunk in chunks:
            pending.append(self._pool.submit(download, chunk))
            if len(pending) > DOWNLOADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def _poll(self) -> None:
        if self._stopping.is_set():
            raise PullerError("The backfill has stopped.")

    def _end_page(self) -> None:
        fetched, written = self.pull.tally.fetched, self.pull.tally.written
        if (fetched, written) != self._reported:
            self.report(
                Progress(fetched - self._reported[0], written - self._reported[1], self._done)
            )
            self._reported = fetched, written

    def _find_workflow(self) -> str | None:
        if not self.workflow:
            return None
        known = self.db.rows(
            "SELECT workflow_id, coalesce(name, workflow_id) AS name FROM puller.workflows"
            " WHERE source = %s",
            self.pull.source,
        )
        ids: list[str] = [w["workflow_id"] for w in known if self.workflow in w.values()]
        if len(ids) > 1:
            raise PullerError(
                f'Several workflows are named "{self.workflow}". Give an id: {", ".join(ids)}.'
            )
        if ids or next(self.pull.n8n.pages(workflowId=self.workflow)).sightings:
            return ids[0] if ids else self.workflow
        names = [w["name"] for w in known]
        raise PullerError(
            f'Source "{self.pull.source}" has no workflow "{self.workflow}".'
            + nearest(self.workflow, names)
        )
