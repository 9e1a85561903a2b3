"""Find every execution that n8n has, including those that its listing hides.

The listing leaves out what is running, on 1.x also what is waiting, and an id can become visible
after a higher one. So each id that no listing shows is a hole, to be asked for by id.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from ..database import Steps
from ..errors import KeyRefused, Rejected, Unanswered
from ..json_tree import dig
from ..n8n.client import N8n, Page, Throttled
from ..n8n.summary import Sighting
from .source import Pull

PAGES_PER_TICK = 200  # for the head of the listing, and again for the sweep
LOOK_AHEAD = 2  # absent ids past the newest before we stop asking
LOOK_AHEAD_IN_SWEEP = 10
FINDS_PER_MISS = 5  # a probe that finds an execution costs a fifth of the budget of one that fails
IDS_PER_STEP = 50


@dataclass
class Discovery:
    pull: Pull
    in_time: Callable[[], bool] = lambda: True
    unfinished: bool = False  # another tick would find more
    listed: bool = False
    done: bool = False
    top: int = 0

    @property
    def n8n(self) -> N8n:
        return self.pull.n8n

    def run(self) -> Steps[None]:
        self.unfinished = self.done = False
        if self.listed:
            yield from self._sweep(None)
        else:
            yield from self._list()
            self.listed = True
        budget = self.pull.config.probe_budget
        yield from self.recheck_open(budget, spare=budget // 10 + 1)
        yield from self.probe_holes(budget)
        self.done = True

    def _list(self) -> Steps[None]:
        before = self.pull.call("_bearings")
        # In this order, an execution that ends between the two listings is in the second.
        yield from self.list_running()
        last_page = yield from self._list_head(before["floor"])
        # The newest execution that we hold would be on that page, had n8n not pruned it.
        ids = {sighting.id for sighting in last_page.sightings}
        overtaken = before["watermark"] in range(last_page.lowest, last_page.below or self.top)
        overtaken &= before["watermark"] not in ids | {0}
        yield from self._sweep(last_page)

        # Meanwhile a backfill may have raised the watermark, or a restore have reset it.
        after = self.pull.call("_bearings")
        shrunk = self.top < min(before["watermark"], after["watermark"])
        reach = LOOK_AHEAD_IN_SWEEP if before["sweep_due"] else LOOK_AHEAD
        yield from self.look_ahead(self.top if shrunk else after["mark"], reach)
        self.pull.call("_listed", self.pull.tally.id, shrunk, overtaken)
        yield
        if before["sweep_due"]:
            yield from self.list_workflows()

    def list_running(self) -> Steps[None]:
        """Older servers reject the filter, or ignore it. The probes then find what runs."""
        with suppress(Rejected):
            for page in islice(self.n8n.pages(status="running"), PAGES_PER_TICK):
                if page.sightings:
                    self.see(page.sightings)
                    yield
                if any(sighting.status != "running" for sighting in page.sightings):
                    break

    def see_page(self, page: Page) -> list[int]:
        return self.see(page.sightings, page.lowest, page.below)

    def see(self, sightings: list[Sighting], *passed: int | None) -> list[int]:
        self.top = max([self.top, *(sighting.id for sighting in sightings)])
        return self.pull.see(sightings, *passed)

    def _list_head(self, floor: int) -> Steps[Page]:
        """List down to the floor, and on while rows are news, as they are after a restore."""
        for number, page in enumerate(self.n8n.pages(), 1):
            news = self.see_page(page)
            yield
            if page.lowest <= floor and page.lowest not in news:
                break
            if number == PAGES_PER_TICK or not self.in_time():
                self.pull.call("_swept", page.cursor, page.lowest)
                yield
                break
        return page

    def _sweep(self, head: Page | None) -> Steps[None]:
        """The backstop: list all that n8n holds, hourly, in pieces that resume."""
        bearings = self.pull.call("_bearings")
        cursor, below = bearings["sweep_cursor"], bearings["sweep_below"]
        if not bearings["sweep_due"]:
            return
        if head and not (cursor and head.cursor):
            cursor, below = head.cursor, head.lowest
            self.pull.call("_swept", cursor, below)
            yield
        if not cursor:
            return
        try:
            for page in islice(self.n8n.pages(cursor, below), PAGES_PER_TICK):
                self.see_page(page)
                self.pull.call("_swept", page.cursor, page.lowest)
                yield
                self.unfinished = bool(page.cursor)
                if not self.in_time():
                    break
        except Rejected:
            self.pull.call("_restart_sweep")  # an upgraded n8n may not know the old cursor
            raise

    def look_ahead(self, newest: int, most_absent: int) -> Steps[None]:
        """On 1.x the newest executions may all be waiting, and then they leave no hole."""
        found: list[Sighting] = []
        last = newest
        for execution_id in range(newest + 1, newest + 1 + self.pull.config.probe_budget):
            sighting = self._ask(execution_id)[0]
            if sighting:
                found.append(sighting)
                last = execution_id
            # An ended one arrived after the listing, and will be in the next.
            if execution_id - last >= most_absent or (sighting and sighting.phase == "ended"):
                break
            if not self.in_time():
                break
        if found:
            self.see(found, newest, last)
            yield

    def list_workflows(self) -> Steps[None]:
        """For names, nodes and whether a workflow is active. A pull can do without them."""
        ids: list[str] = []
        with suppress(KeyRefused, Unanswered):
            for rows in self.n8n.workflows():
                outlines = {str(row["id"]): _outline(row) for row in rows if dig(row, "id")}
                ids += outlines
                self.pull.call("_list_workflows", outlines, None)
                yield
            self.pull.call("_list_workflows", {}, ids)
            yield

    def recheck_open(self, budget: int, spare: int) -> Steps[None]:
        ids = self.pull.call("_open_to_recheck", self.pull.first_id, budget, spare)
        progress = False
        for start in range(0, len(ids), IDS_PER_STEP):
            answers = {i: self._ask(i) for i in ids[start:][:IDS_PER_STEP] if self.in_time()}
            found = [sighting for sighting, _ in answers.values() if sighting]
            gone = [i for i, (_, absent) in answers.items() if absent]
            self.pull.call("_rechecked", list(answers))
            progress |= bool(self.see(found) or gone)
            self.pull.call("_gone", gone)
            yield
        self.unfinished |= progress and len(ids) == budget

    def probe_holes(self, budget: int) -> Steps[None]:
        """Ask for the ids in holes, newest first, until `budget` of them have been absent."""
        left = budget * FINDS_PER_MISS
        progress = False
        for first, last in self.pull.call("_holes_to_probe", self.pull.first_id, budget):
            barren = last - first >= budget
            while last >= first and left >= FINDS_PER_MISS and self.in_time():
                ids = range(last, first - 1, -1)[: min(IDS_PER_STEP, left // FINDS_PER_MISS)]
                answers = [self._ask(i)[0] for i in ids if i == last or self.in_time()]
                lowest = last + 1 - len(answers)
                found = [sighting for sighting in answers if sighting]
                left -= len(found) + FINDS_PER_MISS * (len(answers) - len(found))
                progress |= bool(found)
                barren &= not found
                if found:
                    self.see(found)
                rest_later = barren and left < FINDS_PER_MISS
                self.pull.call("_probed", lowest, last, barren, rest_later)
                yield
                last = lowest - 1
        self.unfinished |= progress and left < FINDS_PER_MISS

    def _ask(self, execution_id: int) -> tuple[Sighting | None, bool]:
        """The execution, and whether n8n said that there is none. One bad id stops nothing."""
        try:
            sighting = self.n8n.sighting(execution_id)
        except Throttled:
            raise
        except Unanswered:
            self.n8n.check()
            return None, False
        return sighting, sighting is None


def _outline(workflow: dict[str, object]) -> dict[str, object]:
    """Without node parameters, which can hold credentials. The published version is what runs."""
    nodes = dig(workflow, "activeVersion", "nodes") or workflow.get("nodes")
    return {
        "name": workflow.get("name"),
        "active": workflow.get("active") is True,
        "settings": workflow.get("settings"),
        "nodes": [{"name": dig(node, "name")} for node in nodes] if isinstance(nodes, list) else [],
    }
