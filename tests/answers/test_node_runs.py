"""puller.node_runs, on the call centre and on odd shapes."""

from datetime import timedelta

import pytest

from puller.demo.recorded import recorded_n8n
from testkit.flows import ADA, add, arrive_in_turn, at, failed_run, item, run

from ..leads.call_centre import EXPECTED


def runs(store, columns="execution_id, node"):
    rows = store.rows(f"SELECT {columns} FROM puller.node_runs ORDER BY started_at, 1")
    return [tuple(row.values()) for row in rows]


def test_each_recorded_run_counts_once(call_centre):
    recorded = {
        (e["workflowId"], node, each["startTime"], each["executionTime"])
        for e in recorded_n8n(recording="call-centre").executions.values()
        for node, node_runs in e["data"]["resultData"]["runData"].items()
        for each in node_runs
    }
    stored = [
        (workflow, node, round(start.timestamp() * 1000), took // timedelta(milliseconds=1))
        for workflow, node, start, took in runs(
            call_centre, "workflow_id, node, started_at, duration"
        )
    ]
    assert sorted(stored) == sorted(recorded)
    assert call_centre.rows(
        "SELECT node, node_type, run, status, items FROM puller.node_runs"
        " WHERE execution_id = 47 ORDER BY started_at LIMIT 1"
    ) == [
        {
            "node": "Get bids",
            "node_type": "n8n-nodes-base.httpRequest",
            "run": 0,
            "status": "success",
            "items": 3,
        }
    ]


def test_a_node_that_fails_inside_a_successful_execution_shows(call_centre):
    failed = call_centre.rows(
        "SELECT r.execution_id, node FROM puller.node_runs r JOIN puller.executions e USING (id)"
        " WHERE r.status = 'error' AND e.status = 'success' ORDER BY 1"
    )
    cases = EXPECTED["odd_cases"]["continued_on_error"]
    assert failed == [{"execution_id": c["executions"][1], "node": "Rank bids"} for c in cases]


@pytest.mark.parametrize(
    ("on_error", "outputs", "status"),
    [
        ("continueRegularOutput", [[item(a=1), item(error={"message": "503"})]], "error"),
        ("continueRegularOutput", [[item(a=1)]], "success"),
        ("continueErrorOutput", [[item(a=1)], [item(error="503")]], "error"),
        ("continueErrorOutput", [[item(a=1)], []], "success"),
        ("stopWorkflow", [[item(error="a field of the lead's")]], "success"),
    ],
)
def test_errors_that_a_node_catches_for_single_items(store, n8n, on_error, outputs, status):
    id = add(n8n, Work=run(0, *outputs))
    n8n.executions[id]["workflowData"]["nodes"][1]["onError"] = on_error
    store.catch_up()
    assert runs(store, "status, items") == [(status, sum(map(len, outputs)))]


@pytest.mark.parametrize("order", [(1, 2, 3), (3, 2, 1), (3, 2), (3, 1)])
def test_copies_count_in_the_earliest_execution_that_was_seen(store, n8n, order):
    hook, first = run(0, [item()]), run(11, [item()], after=["Hook"])
    add(n8n, "error", Hook=hook, First=failed_run(1, "Hook"))
    again = {"second": 10, "Hook": hook, "First": first}
    add(n8n, "error", fields={"retryOf": "1"}, **again, Last=failed_run(12, "First"))
    add(n8n, fields={"retryOf": "2"}, **again | {"second": 20}, Last=run(21, [item()]))
    n8n.prune(*{1, 2, 3} - set(order))
    arrive_in_turn(n8n, store, order)

    has = {0: (1, 2, 3), 1: (1,), 11: (2, 3), 12: (2,), 21: (3,)}
    expected = [(min(seen), at(s)) for s, ids in has.items() if (seen := set(ids) & set(order))]
    assert runs(store, "execution_id, started_at") == expected
    assert store.value("SELECT sum(runs) FROM puller.node_hours") == len(expected)


def test_a_waiting_execution_has_its_runs_once_it_resumes(store, n8n):
    id = n8n.add("waiting")
    store.catch_up()
    assert store.rows("SELECT * FROM puller.workflow_hours") == []
    n8n.resume(id)
    n8n.end(id)
    store.pass_time("1 hour")
    store.catch_up()
    assert sorted(runs(store)) == [(id, "Hook"), (id, "Work")]
    assert store.column("SELECT executions FROM puller.workflow_totals") == [1]


def test_odd_runs_break_nothing(store, n8n):
    odd = {"executionTime": 1e30, "data": {"main": [None, 7]}, "executionStatus": ["?"]}
    add(n8n, Hook=run(0) | odd, Tool=run(0) | {"startTime": 0}, Work=run(1) | {"startTime": "x"})
    store.catch_up()
    assert runs(store, "node, status, items") == [("Hook", "success", 0)]
    assert store.alarms() == []


def test_runs_outlive_their_payload_and_erasure_reaches_their_names(store, n8n, postgres):
    old = -40 * 86_400
    add(n8n, second=old, **{f"Mail {ADA}": run(old, [item()])})
    store.catch_up()
    store.set("keep_payloads", "30 days")
    store.catch_up()
    assert store.value("SELECT payload_missing FROM puller.executions") == "expired"
    assert runs(store, "node") == [(f"Mail {ADA}",)]

    store.ok("forget", ADA, "--yes")
    assert ADA not in postgres.data(store.dsn)
    assert len(runs(store)) == store.value("SELECT sum(runs) FROM puller.node_hours") == 1


def test_a_run_that_crash_recovery_dates_in_seconds_has_its_true_time(store, n8n):
    busy = run(5, after=[None], executionStatus="crashed", startTime=round(at(5).timestamp()))
    add(n8n, "crashed", Hook=run(1, [item()]), Busy=busy)
    store.tick()
    rows = store.rows("SELECT node, started_at FROM puller.node_runs ORDER BY started_at")
    assert [tuple(row.values()) for row in rows] == [("Hook", at(1)), ("Busy", at(5))]
