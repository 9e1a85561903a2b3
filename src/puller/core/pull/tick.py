"""A tick of one source, and the catch-up that repeats it."""

from collections.abc import Callable

from ..clock import for_seconds
from ..database import Steps
from ..derive.lead_events import derive_next
from ..errors import PullerError
from ..n8n.summary import Sighting
from .discover import Discovery
from .plan import plan_pull
from .source import Pull

# After so many seconds, each starts nothing new, and the rest stays queued. Requests that hang for
# some ids, or for one workflow, thus leave time for the others.
DISCOVERY_SECONDS = 90
WORKFLOW_SECONDS = 45
TICK_SECONDS = 240
SNAPSHOTS_PER_TICK = 250  # of one workflow's waiting executions, beside the cap


class Ticks:
    def __init__(self, pull: Pull, say: Callable[[str], None]) -> None:
        self.pull = pull
        self.say = say
        self.discovery = Discovery(pull)
        self.capped = 0  # workflows that the last tick left work in

    def catch_up(self, budget: float) -> Steps[None]:
        """Tick, and again while work is left, progress is made and the budget lasts."""
        pull = self.pull
        in_budget = for_seconds(budget)
        while True:
            set_aside = pull.set_aside
            yield from pull.recorded("tick", self._tick)
            if pull.set_aside > set_aside:
                continue
            self.say(self._summary())
            if pull.tally.outcome != "ok":
                return
            more = self.discovery.unfinished or (self.capped and pull.tally.progress)
            if not more or not in_budget():
                break
        pull.call("_settle", bool(self.capped))
        yield

    def _tick(self) -> Steps[None]:
        """Look at n8n, then take the oldest of each workflow."""
        in_time = for_seconds(TICK_SECONDS)
        self.discovery.in_time = for_seconds(DISCOVERY_SECONDS)
        self.capped = 0
        try:
            # What was found is queued, so the later ticks of a catch-up need not list it again.
            if not self.discovery.done or self.discovery.unfinished:
                yield from self.discovery.run()
        except PullerError:
            if self.discovery.top:  # n8n did answer: a fault further down must not stop the rest
                yield
                yield from self._take_all(in_time)
            raise
        yield from self._take_all(in_time)

    def _take_all(self, in_time: Callable[[], bool]) -> Steps[None]:
        for workflow_id in self.pull.call("_workflows_due"):
            left_work = not in_time() or (yield from self._take(workflow_id))
            self.capped += left_work
        while in_time():
            written = derive_next(self.pull.db, self.pull.source)
            self.pull.tally.written += written or 0
            yield
            if written is None:
                break

    def _take(self, workflow_id: str) -> Steps[bool]:
        """One workflow's share of the tick. Returns whether work is left."""
        pull, cap = self.pull, self.pull.config.cap
        state = pull.call("_queued", workflow_id, cap + 1)
        queued = {row["id"]: Sighting(**row) for row in state["queued"]}
        plan = plan_pull(queued.values(), state["watermark"], cap)

        snapshots = [i for i in plan.open_ids if queued[i].due]
        wanted = [queued[i] for i in sorted([*plan.batch, *snapshots[:SNAPSHOTS_PER_TICK]])]
        in_time = for_seconds(WORKFLOW_SECONDS)
        finished = True
        for answers in (
            pull.fetcher.fetch((s for s in wanted if not s.attempts), workflow_id),
            pull.fetcher.one_by_one(s for s in wanted if s.attempts),
        ):
            while (finished := in_time()) and (fetched := next(answers, None)):
                pull.write(fetched, plan.watermark)
                yield
        pull.call("_served", workflow_id, plan.capped or not finished)
        yield
        return plan.capped or not finished or len(snapshots) > SNAPSHOTS_PER_TICK

    def _summary(self) -> str:
        tally = self.pull.tally
        ending = {
            "ok": f"; {self.capped} workflow(s) capped, with more to take" if self.capped else "",
            "failed": "; failed",
            "skipped": f"; skipped. {tally.error}",
        }[tally.outcome]
        return (
            f"{self.pull.source}: {tally.fetched} executions fetched, {tally.written} events "
            f"written, {self.pull.requests} requests{ending}"
        )
