"""Executions that hide from n8n's listing, and who finds them."""

from contextlib import suppress
from dataclasses import astuple

import requests

from puller.hosts.psycopg import Psycopg
from testkit.ledger import Differences, compare, compare_store, ended_in
from testkit.live import EXECUTIONS, Observed, repeating, run_live
from testkit.postgres import Postgres
from testkit.real_n8n import RealN8n
from testkit.scheduled import run_scheduled

from ..dlt_process import dlt_process, dlt_version
from ..stores import database, new_store
from ..watermark import WatermarkPoller
from .setting import Check, Findings, Setting, Table


def cron(setting: Setting) -> Findings:
    """pg_cron fires the puller, once while an execution is running."""
    n8n = setting.n8n()
    run = run_scheduled(n8n)
    yield Table(
        f"n8n {n8n.release}, with the job moved from `{run.schedule}` to each minute",
        ("Firing", "Ended in n8n", "Lost", "Doubled", "Wrong status", "Watermark", "Open ids"),
        [
            (n, len(f.ended), *map(len, astuple(f.differences)), f.watermark, f.open_ids or "none")
            for n, f in enumerate(run.firings, 1)
        ],
    )
    first, second = run.firings
    yield Check(
        "After each firing the store equals n8n's table",
        first.differences == second.differences == Differences(),
    )
    yield Check(
        f"Execution {run.straggler} was running below the watermark, and arrives once it ends",
        run.straggler in first.open_ids
        and run.straggler < first.watermark
        and run.straggler in set(second.ended) - set(second.differences.lost),
    )


def live(setting: Setting) -> Findings:
    """Loss under live load on each version, beside a plain watermark and dlt."""
    setting.used[dlt_version()] = None
    for release in setting.releases:
        with setting.new_n8n(release) as n8n:
            yield from _three_pollers(n8n, setting.postgres)


def _three_pollers(n8n: RealN8n, postgres: Postgres) -> Findings:
    watermark = WatermarkPoller(n8n)

    def poll() -> None:
        with suppress(requests.RequestException, RuntimeError):  # while n8n is down
            watermark.poll()

    with new_store(postgres, n8n) as store, database(postgres) as dsn, Psycopg(dsn) as loaded:
        with dlt_process(n8n, dsn, "follow"), repeating(poll):
            observed = run_live(n8n, store)
        watermark.poll()
        truth = ended_in(n8n)
        by_dlt = [
            (r["id"], r["status"]) for r in loaded.rows("SELECT id, status FROM n8n.executions")
        ]
        loads = loaded.value("SELECT count(*) FROM n8n._dlt_loads")
        ours = compare_store(truth, store)

    crashed = list(truth.values()).count("crashed")
    pollers = {
        f"The puller ({observed.ticks['ok']} ticks, and {observed.ticks['failed']} failed)": ours,
        "A plain watermark that rechecks listed open ids": compare(truth, watermark.held),
        f"dlt, incremental on id ({loads} loads)": compare(truth, by_dlt),
    }
    yield Table(
        f"n8n {n8n.release}: {len(truth):,} executions, of which {len(observed.history.waited)} "
        f"waited over 65 s and {crashed} crashed when n8n was killed. Polls are 1 s apart",
        ("Poller", "Lost", "Share lost", "Doubled", "Wrong status"),
        [
            (name, len(d.lost), f"{len(d.lost) / len(truth):.1%}", len(d.doubled), len(d.misstated))
            for name, d in pollers.items()
        ],
    )
    yield Check(
        f"At least {EXECUTIONS:,} executions ran, and the kill hit running and waiting ones",
        len(truth) >= EXECUTIONS and {"running", "waiting"} <= set(observed.open_at_kill),
    )
    yield Check("The kill left crashed executions", crashed > 0)
    wrong = "" if ours == Differences() else f": {ours}"
    yield Check(f"The puller lost, doubled and misstated none{wrong}", not wrong)
    yield no_false_restore(observed)


def no_false_restore(observed: Observed) -> Check:
    raised = "".join(f": {summary}" for summary in sorted(observed.source_changed))
    return Check(f"No tick raised `source_changed`{raised}", not raised)
