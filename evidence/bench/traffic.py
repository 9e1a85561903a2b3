"""The parts that watch what the puller asks of n8n."""

from collections.abc import Iterator
from contextlib import suppress

from puller.core.errors import PullerError
from testkit.real_n8n import RealN8n

from ..relay import relay_to
from ..seeding import Seeder
from ..stores import new_store
from .lab import NO_PRUNING, Lab, Row, at_most

LARGE = 60
HEAP_MB = 512


def idle(lab: Lab) -> Iterator[Row]:
    """The requests of a tick that finds nothing new or open."""
    for workflows in (12, 500):
        lab.serve(lab.intake.executions(1000, workflows))
        with relay_to(lab.n8n) as relay, new_store(lab.postgres, relay) as store:
            store.catch_up()
            pulled = store.value("SELECT count(*) FROM puller.pull_state WHERE watermark > 0")
            store.pass_time("5 minutes")
            relay.sizes.clear()
            store.tick()
            work = f"A tick with nothing new or open, {pulled} workflows"
            yield at_most(work, 4, "requests", len(relay.sizes))


def large(lab: Lab) -> Iterator[Row]:
    """Executions of 3 MB and of 5 MB, from an n8n with a small heap."""
    with RealN8n(env=NO_PRUNING, heap_mb=HEAP_MB) as n8n:
        seeder = Seeder(n8n)
        seeder.add(lab.intake.attachments(LARGE, 3_000_000))
        with relay_to(n8n) as relay:
            whole = _pull_both_ways(lab, relay)
        detail = f"{whole} of {LARGE} stored whole"
        work = f"{LARGE} executions of 3 MB, by catch-up and by backfill"
        row = at_most(work, 16, "MB a page", max(relay.sizes) / 1e6, detail)
        yield Row(row.work, row.target, row.measured, row.met and whole == LARGE)

        seeder.reset()
        seeder.add(lab.intake.attachments(LARGE, 5_000_000))
        whole = _pull_both_ways(lab, n8n)
        yield Row(
            f"{LARGE} executions of 5 MB, by catch-up and by backfill",
            f"n8n with a {HEAP_MB} MB heap survives",
            f"it {'survived' if n8n.process.alive else 'died'} ({whole} of {LARGE} stored whole)",
            n8n.process.alive and whole == LARGE,
        )


def _pull_both_ways(lab: Lab, source: object) -> int:
    """The executions stored whole by the way that stored fewer. A dead n8n gives none."""
    counts = [0, 0]
    whole = "SELECT count(*) FROM puller.executions WHERE payload_missing IS NULL"
    with suppress(PullerError), new_store(lab.postgres, source) as store:
        store.catch_up()
        counts[0] = store.value(whole)
    with suppress(PullerError), new_store(lab.postgres, source) as store:
        store.cli("backfill")
        counts[1] = store.value(whole)
    return min(counts)
