"""n8n changes its mind about an execution that had ended, or drops one that was waiting."""

from datetime import UTC, datetime, timedelta

import pytest

from testkit.flows import ADA, events, item, leads, rule
from testkit.store import Store

LONG_AGO = "2026-01-01T00:00:00.000Z"
FROM_HOOK = rule("started", "Hook", key='{ text = "$.headers.\\"content-type\\"" }')


@pytest.fixture
def host():
    """The simulation covers the same ground on the other host."""
    return "plpy"


def log(store, id=1):
    query = (
        "SELECT type FROM puller.events WHERE execution_id = %s AND type ~ '^exec'"
        " ORDER BY position"
    )
    return store.column(query, id)


def row(store, id=1):
    return store.rows("SELECT * FROM puller.executions WHERE execution_id = %s", id)[0]


@pytest.mark.parametrize("status", ["success", "error"])
def test_the_runs_that_crash_recovery_makes_up_give_way_to_the_real_ones(store, n8n, status):
    """tests/n8n/test_queue_mode.py shows that real n8n writes them so."""
    n8n.add("crashed", items=[{"email": ADA}])
    made_up = {"startTime": round(datetime.now(UTC).timestamp()), "source": [None]}
    placeholder = {"main": [[item(isArtificialRecoveredEventItem=True)]]}
    n8n.executions[1]["data"]["resultData"]["runData"] = {
        "Before": [made_up | {"executionStatus": "success", "data": placeholder}],
        "Busy": [made_up | {"executionStatus": "crashed", "error": {"message": "Out of memory"}}],
    }
    store.tick()
    n8n.change_mind(1, status)
    del n8n.executions[1]["data"]["resultData"]["runData"]["Hook"]  # fewer runs than were made up
    store.tick()
    assert log(store) == ["execution.crashed", "execution.corrected"]
    assert (row(store)["status"], store.alarms("source_changed")) == (status, [])
    assert list(row(store)["payload"]["data"]["resultData"]["runData"]) == ["Work"]


@pytest.mark.parametrize(("first", "last"), [("error", "success"), ("crashed", "error")])
@pytest.mark.parametrize(
    "unfinished",
    [{"executionStatus": "waiting"}, {"executionStatus": None, "startTime": 0}],
    ids=["a Wait node", "a tool that an agent has yet to call"],
)
def test_an_unfinished_run_that_starts_again_after_a_wait_is_no_second_end(
    store, n8n, first, last, unfinished
):
    """tests/n8n/test_queue_mode.py shows that real n8n replaces the run of a Wait node."""
    id = n8n.add(
        "waiting", items=[{"email": ADA}], started_at=datetime.now(UTC) - timedelta(minutes=5)
    )
    runs = n8n.executions[id]["data"]["resultData"]["runData"]
    runs["Work"] = [runs["Hook"][0] | unfinished]
    store.tick()
    n8n.resume(id)
    n8n.change_mind(id, first, keep_data=False)
    store.tick()
    assert list(row(store)["payload"]["data"]["resultData"]["runData"]) == ["Hook", "Work"]

    n8n.executions[id]["data"]["resultData"]["runData"] = {"Hook": runs["Hook"]}
    n8n.end(id, last)
    store.tick()
    assert log(store) == [f"execution.{first}", "execution.corrected"]
    assert (row(store)["status"], store.alarms("source_changed")) == (last, [])
    [work] = row(store)["payload"]["data"]["resultData"]["runData"]["Work"]
    assert work["executionStatus"] == last


@pytest.mark.parametrize("status", ["crashed", "error"])
def test_a_failure_that_becomes_a_success_is_corrected_and_derived(store, n8n, apply, status):
    apply(rule() + rule("failed", rest="failed = true", key='{ text = "$.headers.*" }'))
    n8n.add(status, items=[{"email": ADA}])
    store.tick()
    assert store.alarms() == ["execution_failed"]
    n8n.change_mind(1, "success")
    verify = store.cli("verify")
    assert (verify.exit_code, "1 changed by n8n" in verify.output) == (1, True)

    assert store.tick()["events_written"] == 2
    assert (row(store)["status"], row(store)["error_node"]) == ("success", None)
    assert log(store) == [f"execution.{status}", "execution.corrected"]
    assert (events(store), store.alarms()) == ([(ADA, "seen")], [])
    assert store.rows("SELECT * FROM puller.failures") == []
    store.ok("verify")
    assert store.backfill()["events_written"] == 0


@pytest.mark.parametrize("status", ["success", "error"])
@pytest.mark.parametrize("is_seen_running", [False, True])
def test_a_failure_in_the_queue_that_starts_after_all_is_one_execution(
    store, n8n, status, is_seen_running
):
    n8n.fail_in_queue(n8n.add("new"))
    store.tick()
    assert (row(store)["status"], row(store)["started_at"]) == ("error", None)
    n8n.resume(1)
    if is_seen_running:
        store.tick()
    n8n.end(1, status)
    store.tick()

    [stored] = store.rows("SELECT * FROM puller.executions")
    assert (stored["status"], stored["started_at"] <= stored["stopped_at"]) == (status, True)
    assert set(stored["payload"]["data"]["resultData"]["runData"]) == {"Hook", "Work"}
    assert log(store) == ["execution.error"] + ["execution.corrected"] * (status == "success")
    assert store.alarms() == ["execution_failed"] * (status == "error")
    store.ok("verify")
    assert store.backfill()["events_written"] == 0


def test_a_failure_in_the_queue_stays_when_its_id_is_issued_again(store, n8n):
    n8n.fail_in_queue(n8n.add("new"))
    n8n.add(started_at=LONG_AGO)
    store.tick()
    n8n.add(id=1)
    n8n.add(id=2)
    store.tick()
    store.backfill()
    statuses = store.column("SELECT status FROM puller.executions ORDER BY execution_id, id")
    assert statuses == ["error", "success", "success", "success"]
    assert log(store) == ["execution.error", "execution.success"]


def test_a_new_status_with_less_data_keeps_the_data_that_we_had(store, n8n, apply):
    apply(FROM_HOOK)
    n8n.add("crashed")
    store.tick()
    data = row(store)["payload"]["data"]
    n8n.change_mind(1, "error", keep_data=False)
    store.tick()
    store.backfill()
    assert (row(store)["status"], row(store)["payload"]["data"]) == ("error", data)
    assert (len(events(store)), store.alarms()) == (1, ["execution_failed"])
    assert store.value("SELECT data FROM puller.events WHERE type = 'execution.corrected'") == {
        "from": "crashed",
        "to": "error",
    }


@pytest.mark.parametrize(
    ("started_at", "seen_by"), [(None, "tick"), (LONG_AGO, "sweep"), (LONG_AGO, "backfill")]
)
def test_a_change_behind_the_first_page_is_seen_at_once_if_it_is_recent(
    store, n8n, started_at, seen_by
):
    n8n.add("crashed", started_at=started_at)
    n8n.add_many(260)
    store.backfill()
    n8n.change_mind(1, "success")
    store.tick()
    assert row(store)["status"] == ("success" if seen_by == "tick" else "crashed")
    if seen_by == "sweep":
        store.pass_time("61 minutes")
    store.backfill() if seen_by == "backfill" else store.tick()
    assert row(store)["status"] == "success"


@pytest.mark.parametrize("had_started", [True, False])
def test_an_answer_that_was_on_its_way_undoes_no_correction(store, n8n, monkeypatch, had_started):
    n8n.add("error") if had_started else n8n.fail_in_queue(n8n.add("new"))
    answer = n8n.answer

    def overtaken(target, headers):
        stale = answer(target, headers)
        if "includeData" in target and n8n.executions[1]["status"] == "error":
            if not had_started:
                n8n.resume(1)
            n8n.change_mind(1, "success")
            with Store(store.dsn, store.host) as other:
                other.tick()
        return stale

    monkeypatch.setattr(n8n, "answer", overtaken)
    store.backfill()
    assert (row(store)["status"], log(store)) == ("success", ["execution.success"])
    assert store.alarms() == []


def test_node_runs_that_a_worker_adds_to_a_cancelled_execution_are_fetched(store, n8n):
    n8n.end(n8n.add("running"), "canceled")
    store.tick()
    n8n.change_mind(1, "crashed")
    n8n.executions[1]["status"] = "canceled"
    store.pass_time("2 minutes")
    store.tick()
    assert list(row(store)["payload"]["data"]["resultData"]["runData"]) == ["Hook"]
    assert (log(store), store.value("SELECT backlog FROM puller.pull_state")) == (
        ["execution.canceled"],
        0,
    )


def test_a_retry_that_finished_with_an_error_clears_nothing(store, n8n):
    failed = n8n.add("error")
    store.tick()
    retry = n8n.retry(failed, "error")
    n8n.executions[retry]["finished"] = True
    n8n.executions[failed]["retrySuccessId"] = str(retry)
    store.tick()
    store.backfill()
    assert store.alarms("execution_failed")[0]["summary"].endswith("executions 2, 1.")


@pytest.mark.parametrize("settings", [{}, {"callerPolicy": "none"}])
def test_a_wait_that_vanishes_stops_saying_so_keeps_its_events_and_expires(
    store, n8n, apply, settings
):
    apply(FROM_HOOK)
    n8n.add("waiting", started_at=datetime.now(UTC) - timedelta(days=9))
    n8n.add()
    n8n.workflows["w1"]["settings"] = settings
    store.set("keep_payloads", "5 days")
    store.tick()
    assert (row(store)["status"], row(store)["payload_missing"]) == ("waiting", None)
    n8n.prune(1)
    store.tick()
    assert [row(store)[name] for name in ("status", "ended", "payload_missing")] == [
        "vanished",
        False,
        "expired",
    ]
    assert (len(events(store)), len(leads(store))) == (2, 1)
    assert (store.alarms(), store.gaps()) == (["executions_lost"], [(1, 1, "gone")])


def test_a_vanished_wait_that_turns_up_is_one_execution(store, n8n):
    n8n.add("waiting")
    n8n.add()
    store.tick()
    hidden = n8n.executions.pop(1)
    store.tick()
    n8n.executions[1] = hidden
    store.tick()
    assert (row(store)["status"], store.gaps()) == ("waiting", [])
    n8n.end(1)
    store.tick()
    assert store.column("SELECT status FROM puller.executions") == ["success", "success"]
