"""Where n8n's API behaves differently in queue mode, and what the store makes of it."""

import pytest

from testkit.ledger import Differences, compare_store
from testkit.real_n8n import RealN8n
from testkit.worker_faults import (
    frozen_worker_after_a_wait,
    second_worker,
    worker_frozen_at_the_start,
)

pytestmark = [pytest.mark.n8n, pytest.mark.queue_mode]

PLACEHOLDER = {"json": {"isArtificialRecoveredEventItem": True}}


def fetch(n8n, id):
    return n8n.api("GET", f"/executions/{id}?includeData=true")


def first_run(execution, node):
    return execution["data"]["resultData"]["runData"][node][0]


def listed(n8n, query=""):
    return [int(row["id"]) for row in n8n.api("GET", f"/executions{query}")["data"]]


def test_execution_that_no_worker_has_taken_is_unlisted_but_is_found_by_id():
    with RealN8n(mode="queue") as n8n:
        n8n.kill_worker(n8n.workers[0])
        id = n8n.add("new")
        assert listed(n8n) == listed(n8n, "?status=running") == []
        queued = fetch(n8n, id)

    assert (queued["status"], queued["startedAt"]) == ("new", None)


def test_crashed_execution_is_unlisted_and_holds_placeholders_until_it_becomes_a_success():
    with RealN8n(mode="queue") as n8n:
        with second_worker(n8n) as [id, *_]:
            crashed = fetch(n8n, id)
            assert listed(n8n) == listed(n8n, "?status=running") == []
        n8n.until(lambda: id in listed(n8n), "it to be listed")
        success = fetch(n8n, id)

    assert (crashed["status"], crashed["finished"]) == ("crashed", False)
    assert (success["status"], success["finished"]) == ("success", True)
    assert success["startedAt"] == crashed["startedAt"]
    assert success["stoppedAt"] > crashed["stoppedAt"]

    recovered, real = first_run(crashed, "Hook"), first_run(success, "Hook")
    assert recovered["data"]["main"] == [[PLACEHOLDER]]
    assert "body" in real["data"]["main"][0][0]["json"]
    assert recovered["startTime"] == pytest.approx(real["startTime"] / 1000, abs=2)
    busy = first_run(crashed, crashed["data"]["resultData"]["lastNodeExecuted"])
    assert (busy["executionStatus"], "data" in busy) == ("crashed", False)
    assert busy["startTime"] == pytest.approx(real["startTime"] / 1000, abs=120)


def test_execution_that_failed_before_it_started_can_still_start_and_succeed():
    with RealN8n(mode="queue") as n8n:
        with worker_frozen_at_the_start(n8n) as [id]:
            failed = fetch(n8n, id)
        success = fetch(n8n, id)

    assert (failed["status"], failed["startedAt"]) == ("error", None)
    assert failed["data"]["resultData"]["runData"] == {}
    assert success["status"] == "success"
    assert success["startedAt"] > failed["stoppedAt"]


def test_execution_that_fails_after_a_wait_and_then_succeeds_is_stored_once(new_store):
    store = new_store()
    with RealN8n(mode="queue") as n8n:
        store.add_source(n8n)
        id = n8n.add("waiting")
        waiting = first_run(fetch(n8n, id), "Hold")
        store.tick()
        with frozen_worker_after_a_wait(n8n, id):
            store.tick()
            assert store.column("SELECT status FROM puller.executions") == ["error"]
        n8n.until(lambda: id in listed(n8n), "it to be listed")
        resumed = first_run(fetch(n8n, id), "Hold")
        store.tick()

    assert (waiting["executionStatus"], resumed["executionStatus"]) == ("waiting", "success")
    assert resumed["startTime"] > waiting["startTime"]
    assert compare_store({id: "success"}, store) == Differences()
    assert store.alarms("source_changed") == []


def test_newest_executions_that_are_crashed_and_unlisted_raise_no_alarm_of_a_restore(new_store):
    store = new_store()
    with RealN8n(mode="queue") as n8n:
        store.add_source(n8n)
        store.tick()
        with second_worker(n8n) as ids:
            for _ in range(len(ids) + 1):
                store.tick()
                assert store.alarms("source_changed") == []
            assert (store.ended_ids(), listed(n8n)) == (ids, [])
