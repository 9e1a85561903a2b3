"""Live load on n8n's other ways of running: queue mode, and SQLite."""

from collections import Counter
from dataclasses import dataclass

from testkit.ledger import Differences, compare_store, corrected_ids, ended_in, unlogged_changes
from testkit.live import EXECUTIONS, EXPECTED_CHANGES, Observed, run_live

from ..stores import new_store
from .loss import no_false_restore
from .setting import Check, Findings, Setting, Table


@dataclass(frozen=True)
class Run:
    release: str
    observed: Observed
    truth: dict[int, str]
    differences: Differences
    corrected: set[int]
    unlogged: set[int]


def queue(setting: Setting) -> Findings:
    """Live load in queue mode, while workers are killed, added and frozen."""
    run = _run(setting, "queue")
    yield _totals(run, "in queue mode. A worker is killed, a second is added, and one is frozen")
    yield _changes(run)
    yield Check(f"At least {EXECUTIONS:,} executions ran", len(run.truth) >= EXECUTIONS)
    yield Check(
        "After the store had them, n8n turned `crashed` into `error`, and both into `success`",
        set(run.observed.changes_after_storing()) >= EXPECTED_CHANGES,
    )
    yield from _guarantees(run)


def sqlite(setting: Setting) -> Findings:
    """Live load on SQLite, with n8n killed midway."""
    run = _run(setting, "sqlite")
    yield _totals(run, "on SQLite, killed midway")
    yield Check(
        f"At least {EXECUTIONS:,} executions ran, and the kill hit running and waiting ones",
        len(run.truth) >= EXECUTIONS and {"running", "waiting"} <= set(run.observed.open_at_kill),
    )
    yield from _guarantees(run)


def _run(setting: Setting, mode: str) -> Run:
    release = setting.releases[0]
    with setting.new_n8n(release, mode) as n8n, new_store(setting.postgres, n8n) as store:
        observed = run_live(n8n, store)
        truth = ended_in(n8n)
        return Run(
            release,
            observed,
            truth,
            differences=compare_store(truth, store),
            corrected=corrected_ids(store),
            unlogged=unlogged_changes(truth, store),
        )


def _totals(run: Run, how: str) -> Table:
    ticks = run.observed.ticks
    figures = {
        "Executions": len(run.truth),
        "Waited": len(run.observed.history.waited),
        "Left crashed": Counter(run.truth.values())["crashed"],
        "Changes after the end": run.observed.changes().total(),
        "Lost": len(run.differences.lost),
        "Doubled": len(run.differences.doubled),
        "Wrong status": len(run.differences.misstated),
    }
    caption = f"n8n {run.release} {how} ({ticks['ok']} ticks, and {ticks['failed']} failed)"
    return Table(caption, list(figures), [list(figures.values())])


def _changes(run: Run) -> Table:
    rows = []
    for (before, after), count in sorted(run.observed.changes().items()):
        ids = {c.id for c in run.observed.history.changes if (c.before, c.after) == (before, after)}
        stored = run.observed.changes_after_storing()[before, after]
        corrected = len(ids & run.corrected)
        wrong = len(ids & set(run.differences.misstated))
        rows.append((f"`{before}` to `{after}`", count, stored, corrected, wrong))
    return Table(
        "Ended executions whose status n8n changed",
        ("Change", "In n8n", "Stored before it", "With `execution.corrected`", "Wrong status"),
        rows,
    )


def _guarantees(run: Run) -> Findings:
    wrong = "" if run.differences == Differences() else f": {run.differences}"
    yield Check(f"The puller lost, doubled and misstated none{wrong}", not wrong)
    yield Check(
        "Each event whose status n8n took back has an `execution.corrected`", not run.unlogged
    )
    yield no_false_restore(run.observed)
