"""The part that asks whether everyday work slows down as the store grows."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from testkit.store import Store

from ..network import network
from ..stores import new_store
from .lab import Lab, Row, at_most, ratio

SIZES = (100_000, 1_000_000)
PULLED = 2000
FIRST_ID = 2_000_000  # leaves room below for the history that n8n has pruned
REPEATS = 15
GROW = Path(__file__).with_name("grow.sql")


def history(lab: Lab) -> Iterator[Row]:
    """Everyday work on a store of 1,000,000 events, against one of 100,000."""
    lab.serve(network(PULLED, first_id=FIRST_ID, holes=True))
    with _grown(lab, SIZES[0]) as small, _grown(lab, SIZES[1]) as large:
        for store in (small, large):
            yield _describe(store)
        lead = small.value(
            "SELECT lead_key FROM puller.lead_events WHERE execution_id >= %s AND lead_key ~ '@'"
            " GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 1",
            FIRST_ID,
        )
        # Commands run in this process: Python's start-up would hide a slow query.
        tasks: dict[str, Callable[[Store], object]] = {
            "An idle tick": lambda store: store.tick(),
            "`needs_you`": lambda store: store.rows("SELECT * FROM puller.needs_you"),
            "`puller status`": lambda store: json.loads(store.cli("status", "--json").stdout),
            "One lead's timeline, `puller lead`": lambda store: store.ok("lead", lead),
        }
        for name, task in tasks.items():
            pairs = [
                (_time(task, small), _time(task, large)) for _ in range(REPEATS * len(lab.rounds))
            ]
            before, after = zip(*pairs, strict=True)
            detail = f"{median(after) * 1000:.1f} ms against {median(before) * 1000:.1f} ms"
            work = f"{name}, {SIZES[1]:,} events against {SIZES[0]:,}"
            yield at_most(work, 1.5, "times as long", ratio(after, before), detail)


@contextmanager
def _grown(lab: Lab, events: int) -> Iterator[Store]:
    with new_store(lab.postgres, lab.n8n, rules=True) as store:
        store.catch_up()
        store.pass_time("20 minutes")  # so that its holes are no longer asked for
        store.catch_up()
        store.value("SELECT set_config('bench.events', %s, false)", str(events))
        store.conn.execute(GROW.read_text())
        store.conn.execute("VACUUM ANALYZE")
        store.conn.execute("CHECKPOINT")
        store.tick()
        yield store


def _describe(store: Store) -> Row:
    [counts] = store.rows(
        "SELECT (SELECT count(*) FROM puller.events) AS events,"
        " (SELECT count(*) FROM puller._executions) AS executions,"
        ' (SELECT count(*) FROM puller._events WHERE lead_key IS NOT NULL) AS "lead events",'
        ' (SELECT count(*) FROM puller._incidents WHERE open) AS "open incidents",'
        " (SELECT count(*) FROM puller.gaps) AS gaps, (SELECT count(*) FROM puller.pulls) AS pulls"
    )
    work = f"A store of {counts.pop('events'):,} events"
    return Row(work, "", ", ".join(f"{count:,} {name}" for name, count in counts.items()))


def _time(task: Callable[[Store], object], store: Store) -> float:
    started = time.perf_counter()
    task(store)
    return time.perf_counter() - started
