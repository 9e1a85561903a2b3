"""Fetch every execution again, and store what is missing, by the same write path as a tick."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace

from ..core.clock import NEVER
from ..core.database import Steps
from ..core.derive.runner import Runner
from ..core.errors import PullerError
from ..core.n8n.client import Page
from ..core.n8n.summary import ExecutionSummary
from ..core.pull.all_sources import apply_dismissals
from ..core.pull.discover import LOOK_AHEAD_IN_SWEEP, Discovery
from ..core.pull.fetch import Failed, Fetched, PageAsked, Records
from ..core.pull.meanwhile import derive_meanwhile
from ..core.pull.pruning import check_for_pruning
from ..core.pull.source import SourcePull
from ..core.pull.workflow_list import list_workflows
from ..core.store import listing, pulls, queue, settings
from ..hosts.psycopg import Psycopg
from .nearest_name import nearest

PAYLOAD_LIMIT = 128 * 2**20
REQUEST_TIMEOUT = 120
SMALLEST_PAGE = 50  # executions. Progress is reported once at least this many are fetched.


@dataclass(frozen=True)
class Progress:
    """The progress of one page. `done` estimates the share of the listing that is finished."""

    executions_fetched: int
    events_written: int
    done: float


class Backfill:
    def __init__(
        self, db: Psycopg, source: str, workflow: str | None, report: Callable[[Progress], None]
    ) -> None:
        config = settings.get_config(db)
        timeout = max(config.request_timeout, REQUEST_TIMEOUT)
        self.db = db
        self._runner = Runner(db, guard_disk=True)
        config = replace(config, payload_limit=PAYLOAD_LIMIT, request_timeout=timeout)
        self.pull = SourcePull(db, source, config, self._runner.just_archived)
        self.discovery = Discovery(self.pull)
        self.workflow = workflow
        self.report = report
        self.failed: list[int] = []
        self._offered_open: set[int] = set()
        self._workflow_ids: set[str] = set()
        self._unrecorded: deque[Page] = deque()
        self._reported = (0, 0)
        self._done = 0.0

    def run(self) -> None:
        """Archive, then derive. If n8n fails midway, what was archived is still derived."""
        self.archive()
        self.derive()
        if self.pull.stats.error:
            raise PullerError(self.pull.stats.error)

    def archive(self) -> None:
        pulls.mark_interrupted(self.db, None)
        archiving = self.pull.recorded("backfill", self._work)
        with closing(self.pull):
            self.db.drive(
                derive_meanwhile(archiving, lambda: self.pull.has_asked_for_a_page, self._runner)
            )

    def derive(self) -> None:
        self.db.drive(apply_dismissals(self.db))
        self.db.drive(self._runner.run())
        if written := self._runner.registry.log.written[self.pull.source]:
            pulls.add_events_written(self.db, self.pull.stats.id, count=written)
            self.pull.stats.written += written
        self._done = 1
        self._end_page()

    def _work(self) -> Steps[None]:
        pull, discovery, budget = self.pull, self.discovery, self.pull.config.probe_budget
        listed = yield from list_workflows(pull)
        workflow_id = self._find_workflow()
        yield from discovery.list_running()
        pages = pull.fetcher.pages_of(self._listing(workflow_id), workflow_id)
        yield from self._offer(pull.fetcher.fetch(pages))

        # Now find the executions that the listing hides, and those that n8n no longer has.
        yield from discovery.look_ahead(discovery.highest_listed_id, LOOK_AHEAD_IN_SWEEP)
        if not workflow_id:
            yield from check_for_pruning(pull, NEVER)
        has_more = True
        while has_more:
            has_more = yield from discovery.recheck_open(budget, not_due=0)
            has_more |= yield from discovery.probe_holes(budget)
        yield from discovery.check_retries(budget)
        yield from self._offer(pull.fetcher.one_by_one(self._still_queued(workflow_id)))
        if self._workflow_ids - listed:  # workflows created since this backfill began
            yield from list_workflows(pull)

        if not workflow_id:
            listing.record_sweep(self.db, pull.source, cursor=None, lowest_id=None)
            pulls.record_caught_up(self.db, pull.source, first_pull=pull.first_id)
        yield
        if self.failed:
            raise PullerError(
                f'n8n failed to give {len(self.failed)} executions of source "{pull.source}", '
                f"such as {self.failed[0]}. See puller.gaps, and run this again."
            )

    def _listing(self, workflow_id: str | None) -> Iterator[ExecutionSummary]:
        """Yield every listed execution. The pages are recorded later, by `_record_pages`.

        This generator runs just before a download. A write here would hold the write lock until the
        download is over.
        """
        for page in self.pull.n8n.pages(wanted_above=0, workflowId=workflow_id or ""):
            self._unrecorded.append(page)
            yield from page.summaries

    def _offer(self, answers: Generator[Fetched]) -> Steps[None]:
        with closing(answers):
            for fetched in answers:
                if not isinstance(fetched, PageAsked):
                    self._write(fetched)
                yield
                if self.pull.stats.fetched - self._reported[0] >= SMALLEST_PAGE:
                    self._end_page()
        self._record_pages(above=0)
        yield

    def _write(self, fetched: Fetched) -> None:
        summaries = [r.summary for r in fetched.records] if isinstance(fetched, Records) else []
        # Record a listing page only after its executions are archived, so that they need not pass
        # through the queue. But before a Gone or a Failed, record all pages, because only a queued
        # execution can be marked as gone or failed.
        self._record_pages(above=summaries[0].id + 1 if summaries else 0)
        self.pull.write(fetched)
        self._offered_open.update(s.id for s in summaries if s.phase != "ended")
        self._workflow_ids.update(s.workflow_id for s in summaries)
        if isinstance(fetched, Failed):
            self.failed.append(fetched.id)
        if summaries:
            share_left = summaries[-1].id / max(self.discovery.highest_listed_id, 1)
            self._done = max(self._done, 1 - share_left)

    def _record_pages(self, above: int) -> None:
        while self._unrecorded and self._unrecorded[0].lowest >= above:
            page = self._unrecorded.popleft()
            if self.workflow:
                self.discovery.record(page.summaries)
            else:
                self.discovery.record_page(page)

    def _still_queued(self, workflow_id: str | None) -> Iterator[ExecutionSummary]:
        skip = self._offered_open.union(self.failed)
        for state in self.db.rows(
            "SELECT workflow_id, backlog FROM puller.pull_state WHERE source = %s"
            " AND workflow_id = coalesce(%s, workflow_id) AND (backlog > 0 OR open_ids <> '{}')",
            *(self.pull.source, workflow_id),
        ):
            rows = queue.get_queue(
                self.db, self.pull.source, workflow_id=state["workflow_id"], limit=state["backlog"]
            ).queued
            queued = (ExecutionSummary(**row) for row in rows)
            yield from (s for s in queued if s.phase != "active" and s.id not in skip)

    def _end_page(self) -> None:
        fetched, written = self.pull.stats.fetched, self.pull.stats.written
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
        if ids or next(self.pull.n8n.pages(workflowId=self.workflow)).summaries:
            return ids[0] if ids else self.workflow
        names = [w["name"] for w in known]
        raise PullerError(
            f'Source "{self.pull.source}" has no workflow "{self.workflow}".'
            + nearest(self.workflow, names)
        )
