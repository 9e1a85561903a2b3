"""A tick of one source, and the catch-up that repeats it."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass

from ..clock import Deadline
from ..database import Steps
from ..errors import OutOfTime, PullerError
from ..n8n.summary import ExecutionSummary
from ..plurals import counted
from ..store import pulls, queue, sources
from .discover import Discovery, Stage
from .fetch import Fetched, PageAsked, PagesAhead
from .plan import Plan, plan_pull
from .source import SourcePull
from .workflow_list import list_workflows

# Time limits for discovery, and for the fetches of one workflow. After its limit, each starts no
# new request, and the remaining executions stay queued. So requests that hang for some ids, or for
# one workflow, leave time for the others.
DISCOVERY_SECONDS = 90
WORKFLOW_SECONDS = 45
SNAPSHOTS_PER_TICK = 250  # of one workflow's waiting executions, beside the cap
CATCH_UP_FACTOR = 20  # a catch-up's later ticks fetch this multiple of the cap, in full pages


@dataclass(frozen=True)
class Share:
    """What one tick takes of one workflow."""

    workflow_id: str
    plan: Plan
    pages: PagesAhead
    one_by_one: list[ExecutionSummary]  # those whose fetch has failed before
    has_more_snapshots: bool


class Ticks:
    """The first tick starts nothing new after `deadline`, and later ones after `repeat_until`."""

    def __init__(
        self,
        pull: SourcePull,
        say: Callable[[str], None],
        deadline: Deadline,
        repeat_until: Deadline,
    ) -> None:
        self.pull = pull
        self.say = say
        self.deadline = deadline
        self.repeat_until = repeat_until
        self.discovery = Discovery(pull)
        self.capped = 0  # workflows that the last tick left work in
        self._is_catching_up = False  # the first tick is over, and has left work
        self._has_fetched = False
        self._has_listed_workflows = False

    def catch_up(self) -> Steps[None]:
        """Tick, and again while work is left, progress is made and time lasts."""
        pull = self.pull
        while True:
            times_too_slow = pull.times_too_slow
            yield from pull.recorded("tick", self._tick)
            if pull.times_too_slow > times_too_slow:
                continue
            self.say(self._summary())
            if pull.stats.outcome != "ok":
                return
            can_take_more = self.capped and pull.stats.made_progress
            if not (can_take_more or self.discovery.stage is Stage.TO_GO_ON):
                break
            self._is_catching_up = True
            if self._stop_at.has_passed:
                break
        slowest_ms = round(1000 * pull.n8n.http.slowest)
        pulls.update_backlog_state(
            pull.db, pull.source, is_behind=bool(self.capped), slowest_ms=slowest_ms
        )
        pulls.record_caught_up(pull.db, pull.source, first_pull=pull.first_id)
        yield

    @property
    def _stop_at(self) -> Deadline:
        return min(self.repeat_until, self.deadline) if self._is_catching_up else self.deadline

    def _tick(self) -> Steps[None]:
        """Discover executions, then fetch the oldest queued executions of each workflow."""
        self.discovery.deadline = min(Deadline.after(DISCOVERY_SECONDS), self.deadline)
        self.capped = 0
        has_looked = self.discovery.stage is not Stage.DONE
        try:
            if has_looked:
                yield from self.discovery.run()
        except PullerError:
            if self.discovery.highest_listed_id:  # n8n did answer, so take what it has shown
                yield
                yield from self._list_workflows_if_due()
                yield from self._take_all()
            raise
        if has_looked:
            yield from self._list_workflows_if_due()
        yield from self._take_all()

    def _list_workflows_if_due(self) -> Steps[None]:
        """Before any fetch, so that no execution is derived without its workflow's tags."""
        pull = self.pull
        starts_sweep = self.discovery.is_sweeping and not self._has_listed_workflows
        if starts_sweep or sources.is_workflow_list_due(pull.db, pull.source):
            yield from list_workflows(pull)
            self._has_listed_workflows = True

    def _take_all(self) -> Steps[None]:
        due = queue.get_workflows_due(self.pull.db, self.pull.source)
        shares = (self._share_of(workflow_id) for workflow_id in due)
        left = len(due)
        following = next(shares, None)
        try:
            while following and not self._stop_at.has_passed:
                share, following = following, next(shares, None)
                # If the next workflow's page crashed n8n, a request by id would get the blame.
                if following and not share.one_by_one:
                    share.pages.following = following.pages
                self.capped += yield from self._take(share)
                left -= 1
        except OutOfTime:
            # If this pull has fetched something, running out of time means a backlog. Otherwise
            # the tick has failed.
            if not self._has_fetched:
                raise
            self.repeat_until = Deadline.after(0)
        finally:
            if following:
                following.pages.close()
        self.capped += left

    def _share_of(self, workflow_id: str) -> Share:
        pull = self.pull
        cap = pull.config.cap * (CATCH_UP_FACTOR if self._is_catching_up else 1)
        state = queue.get_queue(pull.db, pull.source, workflow_id=workflow_id, limit=cap + 1)
        queued = {row["id"]: ExecutionSummary(**row) for row in state.queued}
        plan = plan_pull(queued.values(), state.watermark, cap)

        snapshots = [i for i in plan.open_ids if queued[i].due]
        wanted = [queued[i] for i in sorted([*plan.batch, *snapshots[:SNAPSHOTS_PER_TICK]])]
        return Share(
            workflow_id,
            plan,
            pull.fetcher.pages_of([s for s in wanted if not s.attempts], workflow_id),
            one_by_one=[s for s in wanted if s.attempts],
            has_more_snapshots=len(snapshots) > SNAPSHOTS_PER_TICK,
        )

    def _take(self, share: Share) -> Steps[bool]:
        """Returns whether work is left."""
        pull = self.pull
        deadline = min(Deadline.after(WORKFLOW_SECONDS), self._stop_at)
        with closing(share.pages):
            for answers in (
                pull.fetcher.fetch(share.pages),
                pull.fetcher.one_by_one(share.one_by_one),
            ):
                is_cut_short = yield from self._write_all(answers, share.plan.watermark, deadline)
        capped = share.plan.capped or is_cut_short
        queue.mark_served(pull.db, pull.source, workflow_id=share.workflow_id, capped=capped)
        yield
        return capped or share.has_more_snapshots

    def _write_all(
        self, answers: Generator[Fetched], watermark: int, deadline: Deadline
    ) -> Steps[bool]:
        """Write each answer in a step of its own. Returns whether the deadline stopped the loop."""
        fetched = None
        with closing(answers):
            # After PageAsked, read the page even if the deadline has passed. Otherwise a slow step
            # between the request and the read could make every tick drop its page.
            while isinstance(fetched, PageAsked) or not deadline.has_passed:
                if not (fetched := next(answers, None)):
                    return False
                self.pull.write(fetched, watermark)
                self._has_fetched |= not isinstance(fetched, PageAsked)
                yield
        return True

    def _summary(self) -> str:
        stats = self.pull.stats
        capped = f"; {counted(self.capped, 'workflow')} capped, with more to take"
        ending = {
            "ok": capped if self.capped else "",
            "failed": "; failed",
            "skipped": f"; skipped. {stats.error}",
        }[stats.outcome]
        return (
            f"{self.pull.source}: {stats.fetched} executions fetched, {stats.written} events "
            f"written, {self.pull.requests} requests{ending}"
        )
