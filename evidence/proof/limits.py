"""What the puller cannot see, and what it says about that."""

import secrets

from testkit.ledger import ended_in
from testkit.sheet import BRIDGE, Sheet, install_workflow
from testkit.store import Store

from ..stores import new_store
from .setting import Check, Findings, Setting, Table

LEAD = "ada@example.com"
ROWS = [["Email", "Status"], [LEAD, "routed"]]
NODES_KEPT = """
    SELECT jsonb_object_keys(payload #> '{data,resultData,runData}')
    FROM puller.executions WHERE execution_id = %s
"""


def sheet(setting: Setting) -> Findings:
    """A hand edit in a Google Sheet, without the bridge and with it."""
    n8n = setting.n8n()
    secret = secrets.token_hex(16)
    url, _ = install_workflow(n8n, secret)
    leads = Sheet(url, secret, ROWS)
    with new_store(setting.postgres, n8n) as store:
        store.tick()
        store.ok("rules", "apply", BRIDGE / "rules.toml")

        def type_status(value: str) -> tuple[int, int, str]:
            """The executions and lead events that came of it, and the lead's status."""
            before = len(n8n.rows())
            leads.type("B2", value)
            leads.let_five_minutes_pass()
            n8n.until(lambda: len(ended_in(n8n)) == len(n8n.rows()), "the posts to end")
            store.tick()
            store.backfill()
            events = store.value("SELECT count(*) FROM puller.lead_events")
            status = store.value("SELECT status FROM puller.leads WHERE lead_key = %s", LEAD)
            return len(n8n.rows()) - before, events, status or "no such lead"

        without = type_status("duplicate")
        traces = store.gaps() + store.alarms()
        leads.setup()
        bridged = type_status("sold")

    yield Table(
        f"n8n {n8n.release}, and the bridge's script under Node with stand-ins for Google",
        ("Typed into the Status cell", "Executions in n8n", "Lead events", "The lead's status"),
        [('"duplicate", without the bridge', *without), ('"sold", with the bridge', *bridged)],
    )
    yield Check(
        "Without the bridge the edit never arrives, and no gap or alarm tells of it",
        without[:2] == (0, 0) and not traces,
    )
    yield Check("With the bridge it arrives once", bridged == (1, 1, "sold"))


def unseen(setting: Setting) -> Findings:
    """Executions that n8n does not save, prunes first, or keeps without their output."""
    n8n = setting.n8n()
    n8n.workflow_id("unsaved", saveDataSuccessExecution="none")
    with new_store(setting.postgres, n8n) as store:
        first = n8n.add("success", "kept")
        store.tick()

        n8n.fire("unsaved")
        n8n.until(lambda: [row["id"] for row in n8n.rows()] == [first], "it to be dropped")
        n8n.add("success", "kept")
        unsaved = _after_tick(store, first + 1)

        early, _ = n8n.add_many(2, workflow="kept")
        n8n.prune(early)
        unlisted = _after_tick(store, early)

        *_, queued, _ = n8n.add_many(62, workflow="kept")
        store.tick()
        n8n.prune(queued)
        dropped = _after_tick(store, queued)

        canceled = n8n.add("running", "kept")
        n8n.end(canceled, "canceled")
        stopped = _after_tick(store, canceled)
        ours = set(store.column(NODES_KEPT, canceled))
        answer = n8n.api("GET", f"/executions/{canceled}?includeData=true")
        whole = store.column(NODES_KEPT, first)

    output = f"with the output of {len(ours)} nodes, where a finished run has {len(whole)}"
    yield Table(
        f"n8n {n8n.release}. Pruning is done as n8n does it, by marking the row deleted",
        ("Execution", "Stored", "Reason in `puller.gaps`", "New alarm"),
        [
            ("Its workflow does not save executions", *unsaved),
            ("Pruned before any tick listed it", *unlisted),
            ("Listed, and pruned before its fetch", *dropped),
            ("Cancelled while running", f"{stopped[0]}, {output}", *stopped[1:]),
        ],
    )
    yield Check(
        "An execution that n8n never showed is a gap, and raises no alarm",
        unsaved == unlisted == ("no", "never_visible", "none"),
    )
    yield Check(
        "One that was listed and then pruned is a gap, and raises `executions_lost`",
        dropped == ("no", "gone", "executions_lost"),
    )
    yield Check(
        "A cancelled one is stored with all the output that n8n kept",
        stopped[0] == "canceled" and ours == set(answer["data"]["resultData"]["runData"]),
    )


def _after_tick(store: Store, execution_id: int) -> tuple[str, str, str]:
    before = store.alarms()
    store.tick()
    status = store.value(
        "SELECT status FROM puller.executions WHERE execution_id = %s", execution_id
    )
    reasons = [reason for first, last, reason in store.gaps() if first <= execution_id <= last]
    alarms = [kind for kind in store.alarms() if kind not in before]
    return status or "no", ", ".join(reasons) or "none", ", ".join(alarms) or "none"
