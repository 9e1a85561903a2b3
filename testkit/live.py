"""Live load on a real n8n whose processes fail midway, with the puller ticking all along."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from random import Random

from puller.core.errors import PullerError
from testkit import worker_faults

from .ledger import StatusHistory, first_statuses, open_in
from .real_n8n import RealN8n
from .store import Store

EXECUTIONS = 1000
WORKFLOWS = ("live 1", "live 2", "live 3")
PER_SECOND = 10
PER_SECOND_IN_QUEUE_MODE = 4  # so that the load lasts as long as the faults
PAUSE_SECONDS = 1  # between one poll and the next
LOOK_SECONDS = 0.25  # between two looks at n8n's table
SLOW_SHARE = 0.3
WAITING_SHARE = 0.05
FAILING_SHARE = 0.05
LAST_WAIT = 0.7  # no long wait starts later in the run, so that the end comes soon after it

# What the faults of queue mode make n8n do to the status of ended executions.
EXPECTED_CHANGES = {("crashed", "error"), ("crashed", "success"), ("error", "success")}


@dataclass
class Observed:
    """What happened meanwhile. It shows that the run was as hard as it claims to be."""

    history: StatusHistory = field(default_factory=StatusHistory)
    open_at_kill: Counter[str] = field(default_factory=Counter)  # empty in queue mode
    ticks: Counter[str] = field(default_factory=Counter)  # by outcome
    source_changed: set[str] = field(default_factory=set)  # that alarm's summaries, after any tick
    first_stored: dict[int, str] = field(default_factory=dict)  # id: its first ended status

    def changes(self) -> Counter[tuple[str, str]]:
        """How often n8n changed an ended execution's status, by the status before and after."""
        return Counter((change.before, change.after) for change in self.history.changes)

    def changes_after_storing(self) -> Counter[tuple[str, str]]:
        """Those of the changes for which the store had already logged the status before."""
        return Counter(
            (change.before, change.after)
            for change in self.history.changes
            if self.first_stored.get(change.id) == change.before
        )


def run_live(n8n: RealN8n, store: Store) -> Observed:
    """Kills n8n midway, or in queue mode kills, adds and freezes workers.

    Returns once all has ended and one more tick has run. No sweep or backfill helps.
    """
    observed = Observed()

    def tick() -> None:
        with suppress(PullerError):
            store.tick()
        observed.source_changed.update(each["summary"] for each in store.alarms("source_changed"))
        observed.first_stored = first_statuses(store)

    for name in WORKFLOWS:
        n8n.workflow_id(name)
    with repeating(tick), repeating(lambda: observed.history.look(n8n), LOOK_SECONDS):
        if n8n.mode == "queue":
            _load_with_failing_workers(n8n, observed)
        else:
            _load_with_a_kill(n8n, observed)
        n8n.until(lambda: _settled(n8n), "every execution to end", seconds=300)
    tick()
    observed.ticks.update(store.column("SELECT outcome FROM puller.pulls"))
    return observed


@contextmanager
def repeating(poll: Callable[[], None], pause: float = PAUSE_SECONDS) -> Iterator[None]:
    """Polls in another thread. Leaving raises what the poll raised, if anything."""
    stop = threading.Event()

    def repeat() -> None:
        while not stop.wait(pause):
            poll()

    with ThreadPoolExecutor(1) as pool:
        polling = pool.submit(repeat)
        try:
            yield
        finally:
            stop.set()
        polling.result()


def _load_with_a_kill(n8n: RealN8n, observed: Observed) -> None:
    _fire(n8n, range(EXECUTIONS // 2), PER_SECOND)
    n8n.kill()
    open_at_kill = open_in(n8n)
    observed.open_at_kill.update(open_at_kill.values())
    n8n.start()
    for name in WORKFLOWS:
        _await_webhook(n8n, name)
    _fire(n8n, range(EXECUTIONS // 2, EXECUTIONS), PER_SECOND)
    _cancel_those_left_running(n8n, open_at_kill)  # only now, as recovery goes on after the start


def _cancel_those_left_running(n8n: RealN8n, open_at_kill: dict[int, str]) -> None:
    """n8n's crash recovery passes over an execution that had yet to log its first node."""
    for id, status in open_in(n8n).items():
        if status == open_at_kill.get(id) == "running":
            n8n.rest("POST", f"/executions/{id}/stop")


def _load_with_failing_workers(n8n: RealN8n, observed: Observed) -> None:
    """Each fault lasts until the store holds the status that n8n is about to take back."""

    def await_stored(ids: list[int]) -> None:
        n8n.until(lambda: set(ids) <= set(observed.first_stored), f"a tick to store {ids}")

    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(_fire, n8n, range(EXECUTIONS), PER_SECOND_IN_QUEUE_MODE)
        n8n.until(lambda: len(n8n.rows()) >= EXECUTIONS // 10, "the load to build up", seconds=300)
        with worker_faults.killed_worker(n8n) as ids:
            await_stored(ids)
        with worker_faults.second_worker(n8n) as ids:
            await_stored(ids)
        with worker_faults.frozen_worker(n8n) as ids:
            await_stored(ids)
        load.result()


def _fire(n8n: RealN8n, numbers: range, per_second: int) -> None:
    def fire(number: int) -> None:
        time.sleep(max(0, started + (number - numbers.start) / per_second - time.monotonic()))
        random = Random(number)
        draw = random.random()
        seconds = random.uniform(2, 10) if draw < SLOW_SHARE else 0
        if draw > 1 - WAITING_SHARE and number < LAST_WAIT * EXECUTIONS:
            seconds = random.uniform(66, 75)
        n8n.fire(random.choice(WORKFLOWS), seconds=seconds, fails=random.random() < FAILING_SHARE)

    started = time.monotonic()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fire, numbers))


def _await_webhook(n8n: RealN8n, workflow: str) -> None:
    """After a start, the API answers before the webhooks do."""

    def fired() -> bool:
        with suppress(RuntimeError):
            n8n.fire(workflow)
            return True
        return False

    n8n.until(fired, f"the webhook of {workflow}")


def _settled(n8n: RealN8n) -> bool:
    """Twice in a row, as n8n lists an execution only a moment after it has saved the end."""
    idle = _is_idle(n8n)
    time.sleep(PAUSE_SECONDS)
    return idle and _is_idle(n8n)


def _is_idle(n8n: RealN8n) -> bool:
    """While the queue holds its job, an execution that has ended can still change."""
    if n8n.mode == "queue" and n8n.queue.jobs_in_progress():
        return False
    return not open_in(n8n)
