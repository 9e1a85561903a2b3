"""Live load on a real n8n that is killed midway, with the puller ticking all along."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from random import Random

from puller.core.errors import PullerError
from testkit.real_n8n import RealN8n
from testkit.store import Store

from .ledger import OPEN

EXECUTIONS = 1000
WORKFLOWS = ("live 1", "live 2", "live 3")
PER_SECOND = 10
PAUSE_SECONDS = 1  # between one poll and the next
SLOW_SHARE = 0.3
WAITING_SHARE = 0.05
FAILING_SHARE = 0.05
LAST_WAIT = 0.7  # no long wait starts later in the run, so that the end comes soon after it


@dataclass
class Observed:
    """What happened meanwhile. It shows that the run was as hard as it claims to be."""

    waited: set[int] = field(default_factory=set)  # ids that n8n's table showed as waiting
    open_at_kill: Counter[str] = field(default_factory=Counter)
    ticks: Counter[str] = field(default_factory=Counter)  # by outcome
    alarms: set[str] = field(default_factory=set)  # every kind raised after any tick


def run_live(n8n: RealN8n, store: Store) -> Observed:
    """Returns once all has ended and one more tick has run. No sweep or backfill helps."""
    observed = Observed()

    def tick() -> None:
        with suppress(PullerError):
            store.tick()
        observed.alarms.update(store.alarms())

    for name in WORKFLOWS:
        n8n.workflow_id(name)
    with repeating(tick):
        _fire(n8n, range(EXECUTIONS // 2), observed)
        n8n.kill()
        observed.open_at_kill.update(_open(n8n, observed))
        n8n.start()
        for name in WORKFLOWS:
            _await_webhook(n8n, name)
        _fire(n8n, range(EXECUTIONS // 2, EXECUTIONS), observed)
        n8n.until(lambda: _settled(n8n, observed), "every execution to end", seconds=300)
    tick()
    observed.ticks.update(store.column("SELECT outcome FROM puller.pulls"))
    return observed


@contextmanager
def repeating(poll: Callable[[], None]) -> Iterator[None]:
    """Polls in another thread. Leaving raises what the poll raised, if anything."""
    stop = threading.Event()

    def repeat() -> None:
        while not stop.wait(PAUSE_SECONDS):
            poll()

    with ThreadPoolExecutor(1) as pool:
        polling = pool.submit(repeat)
        try:
            yield
        finally:
            stop.set()
        polling.result()


def _fire(n8n: RealN8n, numbers: range, observed: Observed) -> None:
    def fire(number: int) -> None:
        time.sleep(max(0, started + (number - numbers.start) / PER_SECOND - time.monotonic()))
        random = Random(number)
        draw = random.random()
        seconds = random.uniform(2, 10) if draw < SLOW_SHARE else 0
        if draw > 1 - WAITING_SHARE and number < LAST_WAIT * EXECUTIONS:
            seconds = random.uniform(66, 75)
        n8n.fire(random.choice(WORKFLOWS), seconds=seconds, fails=random.random() < FAILING_SHARE)
        if number % PER_SECOND == 0:
            _open(n8n, observed)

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


def _open(n8n: RealN8n, observed: Observed) -> list[str]:
    rows = n8n.sql("SELECT id, status FROM execution_entity WHERE status = ANY (%s)", [list(OPEN)])
    observed.waited.update(row["id"] for row in rows if row["status"] == "waiting")
    return [row["status"] for row in rows]


def _settled(n8n: RealN8n, observed: Observed) -> bool:
    """Twice in a row, as n8n lists an execution only a moment after it has saved the end."""
    ended = not _open(n8n, observed)
    time.sleep(PAUSE_SECONDS)
    return ended and not _open(n8n, observed)
