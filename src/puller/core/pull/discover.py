"""Find every execution that n8n has, including those that its listing hides.

The listing leaves out what is running, on 1.x also what is waiting, and an id can become visible
after a higher one. So each id that no listing shows is a hole, to be asked for by id.
"""

from contextlib import suppress
from enum import Enum
from itertools import islice

from ..clock import NEVER
from ..database import Steps
from ..errors import OutOfTime, Rejected, Unanswered
from ..n8n.client import N8n, Page
from ..n8n.summary import ExecutionSummary
from ..store import listing, queue
from .pruning import check_for_pruning
from .source import SourcePull

PAGES_PER_TICK = 200  # for the newest part of the listing, and as many again for the sweep
PAGES_OF_RECENT_FAILURES = 20
LOOK_AHEAD = 2  # absent ids past the newest before we stop asking
LOOK_AHEAD_IN_SWEEP = 10
FINDS_PER_MISS = 5  # a probe that finds an execution costs a fifth as much as one that does not
IDS_PER_STEP = 50


class Stage(Enum):
    TO_LIST = "no tick of this pull has finished its listing"
    TO_GO_ON = "listed, and another tick would find more"
    DONE = "later ticks of this pull work from the queue"


class Discovery:
    def __init__(self, pull: SourcePull) -> None:
        self.pull = pull
        self.db = pull.db
        self.source = pull.source
        self.deadline = NEVER  # after it, nothing new is started
        self.stage = Stage.TO_LIST
        self.highest_listed_id = 0
        self.is_sweeping = False

    @property
    def n8n(self) -> N8n:
        return self.pull.n8n

    def run(self) -> Steps[None]:
        if self.stage is Stage.TO_LIST:
            has_more = yield from self._list()
            self.stage = Stage.TO_GO_ON
        else:
            has_more = yield from self._sweep(None)
            yield from check_for_pruning(self.pull, self.deadline)
        budget = self.pull.config.probe_budget
        has_more |= yield from self.recheck_open(budget, not_due=budget // 10 + 1)
        has_more |= yield from self.probe_holes(budget)
        yield from self.check_retries(budget)
        self.stage = Stage.TO_GO_ON if has_more else Stage.DONE

    def _list(self) -> Steps[bool]:
        """Returns whether the sweep has further to go."""
        before = listing.get_listing_position(self.db, self.source)
        self.is_sweeping = before.sweep_is_due
        # List the running executions first. An execution that ends between the two listings then
        # shows in the second.
        yield from self.list_running()
        last_page = yield from self._list_head(before.list_down_to)
        sweep_has_more = yield from self._sweep(last_page)
        if not before.sweep_is_due:
            yield from self._list_recent_failures(below=last_page.lowest)

        # Meanwhile a backfill may have raised the watermark, or a restore have reset it.
        after = listing.get_listing_position(self.db, self.source)
        has_shrunk = self._is_gone(min(before.watermark, after.watermark))
        yield from self.look_ahead(
            self.highest_listed_id if has_shrunk else after.highest_seen_id,
            LOOK_AHEAD_IN_SWEEP if before.sweep_is_due else LOOK_AHEAD,
        )
        yield from check_for_pruning(self.pull, self.deadline)
        listing.finish_listing(self.db, self.source, tick=self.pull.stats.id, has_shrunk=has_shrunk)
        yield
        return sweep_has_more

    def _is_gone(self, newest_stored: int) -> bool:
        """Whether n8n no longer has that ended execution, nor a newer one in its listing.

        The listing alone cannot tell. It hides an ended execution while the queue has its job.
        """
        if newest_stored <= self.highest_listed_id:
            return False
        found, _, _ = self._ask([newest_stored])
        return not any(summary.phase == "ended" for summary in found)

    def list_running(self) -> Steps[None]:
        """List `status=running`.

        Older versions of n8n reject or ignore that filter. Probes then find the running executions.
        """
        with suppress(Rejected):
            for page in islice(self.n8n.pages(status="running"), PAGES_PER_TICK):
                if page.summaries:
                    self.record(page.summaries)
                    yield
                if any(summary.status != "running" for summary in page.summaries):
                    break

    def record_page(self, page: Page) -> list[int]:
        if page.unsupported:
            listing.record_unsupported(self.db, self.source, workflows_by_id=page.unsupported)
        return self.record(page.summaries, passed=(page.lowest, page.below))

    def record(
        self, summaries: list[ExecutionSummary], passed: tuple[int, int | None] | None = None
    ) -> list[int]:
        self.highest_listed_id = max([self.highest_listed_id, *(s.id for s in summaries)])
        return self.pull.record_listing(summaries, passed)

    def _list_head(self, list_down_to: int) -> Steps[Page]:
        """List from the newest execution down to `list_down_to`. Returns the last page.

        Paging goes on past that id while pages end in unseen ids, as after a restore of n8n.
        """
        for number, page in enumerate(self.n8n.pages(wanted_above=list_down_to), 1):
            news = self.record_page(page)
            yield
            if page.lowest <= list_down_to and page.lowest not in news:
                break
            if number == PAGES_PER_TICK or self.deadline.has_passed:
                self._record_sweep(page)
                yield
                break
        return page

    def _list_recent_failures(self, below: int) -> Steps[None]:
        """In queue mode, an execution that has crashed or failed can still become a success."""
        ids = listing.get_recent_failures(self.db, self.source, below=below) if below else []
        with suppress(Rejected):  # the sweep will see them
            for _ in range(PAGES_OF_RECENT_FAILURES):
                if not ids or self.deadline.has_passed:
                    break
                page = self.n8n.page_from(ids[0])
                self.record(page.summaries)
                yield
                ids = [id for id in ids[1:] if id < page.lowest]

    def _sweep(self, head: Page | None) -> Steps[bool]:
        """The backstop: list all that n8n holds, hourly, in pieces that resume.

        Returns whether it has further to go.
        """
        position = listing.get_listing_position(self.db, self.source)
        cursor, below = position.sweep_cursor, position.sweep_lowest_id
        if not position.sweep_is_due:
            return False
        if head and not (cursor and head.cursor):
            cursor, below = head.cursor, head.lowest
            self._record_sweep(head)
            yield
        if not cursor:
            return False
        try:
            for page in islice(self.n8n.pages(cursor, below, wanted_above=0), PAGES_PER_TICK):
                self.record_page(page)
                self._record_sweep(page)
                yield
                if self.deadline.has_passed:
                    break
        except Rejected:
            listing.restart_sweep(self.db, self.source)  # an upgraded n8n may not know the cursor
            raise
        return bool(page.cursor)

    def _record_sweep(self, page: Page) -> None:
        listing.record_sweep(self.db, self.source, cursor=page.cursor, lowest_id=page.lowest)

    def look_ahead(self, newest: int, most_absent: int) -> Steps[None]:
        """Probe the ids above `newest`.

        n8n 1.x does not list waiting executions. If the newest executions are all waiting, no
        higher id is listed, so no hole reveals them.
        """
        found: list[ExecutionSummary] = []
        last = newest
        for id in range(newest + 1, newest + 1 + self.pull.config.probe_budget):
            for summary in self._ask([id])[0]:
                found.append(summary)
                last = id
            # An ended execution found here is newer than the listing, so the next listing shows it.
            if id - last >= most_absent or (last == id and found[-1].phase == "ended"):
                break
            if self.deadline.has_passed:
                break
        if found:
            self.record(found, passed=(newest, last))
            yield

    def recheck_open(self, budget: int, not_due: int) -> Steps[bool]:
        """Ask for open ids that no listing showed. Returns whether more may be found."""
        ids = queue.get_open_ids_to_recheck(
            self.db, self.source, first_tick=self.pull.first_id, limit=budget, not_due=not_due
        )
        made_progress = False
        for start in range(0, len(ids), IDS_PER_STEP):
            if self.deadline.has_passed:
                break
            found, absent, asked = self._ask(ids[start:][:IDS_PER_STEP])
            queue.mark_rechecked(self.db, self.source, ids=asked)
            made_progress |= bool(self.record(found) or absent)
            listing.mark_lost(self.db, self.source, ids=absent)
            yield
        return made_progress and len(ids) == budget

    def probe_holes(self, budget: int) -> Steps[bool]:
        """Ask for the ids in holes, newest first, until `budget` of them have been absent.

        Returns whether more may be found.
        """
        left = budget * FINDS_PER_MISS
        made_progress = False
        holes = listing.get_holes_to_probe(
            self.db, self.source, first_tick=self.pull.first_id, limit=budget
        )
        for first, last in holes:
            state: listing.ProbeState = "too_wide" if last - first >= budget else "narrow"
            while last >= first and left >= FINDS_PER_MISS and not self.deadline.has_passed:
                ids = range(last, first - 1, -1)[: min(IDS_PER_STEP, left // FINDS_PER_MISS)]
                found, _, asked = self._ask(list(ids))
                left -= len(found) + FINDS_PER_MISS * (len(asked) - len(found))
                if found:
                    made_progress, state = True, "narrow"
                    self.record(found)
                elif state == "too_wide" and left < FINDS_PER_MISS:
                    state = "gave_up"
                listing.record_probe(
                    self.db, self.source, first_id=asked[-1], last_id=last, state=state
                )
                yield
                last = asked[-1] - 1
        return made_progress and left < FINDS_PER_MISS

    def check_retries(self, budget: int) -> Steps[None]:
        """Ask for the retries that n8n says have finished, and that we have not seen."""
        ids = listing.get_retries_to_check(self.db, self.source, limit=min(budget, IDS_PER_STEP))
        yield
        if ids and not self.deadline.has_passed:
            found, absent, _ = self._ask(ids)
            self.record(found)
            listing.record_unsaved_retries(self.db, self.source, ids=absent)
            yield

    def _ask(self, ids: list[int]) -> tuple[list[ExecutionSummary], list[int], list[int]]:
        """Request each id until the deadline.

        Returns the summaries found, the ids that n8n says it does not have, and all ids that were
        requested. At least one id is requested. An error for one id is skipped, unless n8n as a
        whole is failing.
        """
        found, absent, asked = [], [], []
        for id in ids:
            asked.append(id)
            try:
                if summary := self.n8n.summary(id):
                    found.append(summary)
                else:
                    absent.append(id)
            except OutOfTime:
                raise
            except Unanswered:
                self.n8n.check()
            if self.deadline.has_passed:
                break
        return found, absent, asked
