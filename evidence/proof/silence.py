"""The alarm for a puller that has stopped, by the real clock."""

from testkit.waiting import until

from ..stores import new_store
from .setting import Check, Findings, Setting, Table

SILENT_AFTER = 5
SINCE_TICK = "SELECT extract(epoch FROM clock_timestamp() - succeeded_at) FROM puller.sources"


def silence(setting: Setting) -> Findings:
    """puller_silent fires when ticks stop, and only a tick clears it."""
    n8n = setting.n8n()
    n8n.add("success", "silence")
    rows: list[tuple[str, str, int]] = []
    with new_store(setting.postgres, n8n) as store:

        def look(moment: str) -> tuple[bool, int]:
            raised = bool(store.alarms("puller_silent"))
            code = store.cli("status").exit_code
            rows.append((moment, "raised" if raised else "clear", code))
            return raised, code

        store.ok("config", "set", "silent_after", f"{SILENT_AFTER} seconds")
        never = look("Before any tick")
        store.tick()
        fresh = look("After a tick")
        until(lambda: store.alarms("puller_silent") or store.value(SINCE_TICK) > 3 * SILENT_AFTER)
        seconds = store.value(SINCE_TICK)
        late = look(f"{seconds:.2f} s later")
        store.backfill()
        backfilled = look("After a backfill")
        store.tick()
        cleared = look("After the next tick")

    yield Table(
        f"With `silent_after` at {SILENT_AFTER} seconds",
        ("Moment", "`puller_silent`", "Exit code of `puller status`"),
        rows,
    )
    yield Check(
        "It fires within a second of its time, and also if no tick ever succeeded",
        never == late == (True, 2) and SILENT_AFTER <= seconds < SILENT_AFTER + 1,
    )
    yield Check(
        "A tick clears it, and a backfill does not",
        fresh == cleared == (False, 0) and backfilled == (True, 2),
    )
