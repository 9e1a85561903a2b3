"""Executions that n8n's listing hides, shows late, or changes after the fact."""

from datetime import UTC, datetime, timedelta

import pytest

from testkit.stage import json_answer

both_versions = pytest.mark.parametrize("version", [1, 2])


@pytest.fixture
def host():
    """The simulation covers the same ground on the other host."""
    return "plpy"


def by_id(n8n):
    return [int(t.split("/")[-1].split("?")[0]) for t in n8n.requests if "/executions/" in t]


@both_versions
@pytest.mark.parametrize("status", ["new", "running", "waiting"])
def test_an_open_execution_below_the_watermark_is_stored_once_when_it_ends(store, n8n, status):
    n8n.add()
    hidden = n8n.add(status)
    n8n.add_many(260)
    store.catch_up()
    assert (store.open_ids(), store.gaps()) == ([hidden], [])
    n8n.end(hidden)
    store.tick()
    assert (store.ended_ids(), store.open_ids()) == ([*range(1, 263)], [])
    assert store.value("SELECT count(*) FROM puller.executions") == 262


@pytest.mark.parametrize("version", [1])
def test_waiting_executions_above_all_that_is_listed_are_found(store, n8n):
    store.tick()
    waiting = n8n.add_many(3, status="waiting")
    store.tick()
    assert store.open_ids() == waiting


@pytest.mark.parametrize(("minutes", "ticks_later"), [(14, "0 minutes"), (20, "41 minutes")])
def test_a_late_id_is_stored_by_the_next_tick_or_the_sweep(store, n8n, minutes, ticks_later):
    n8n.add()
    [late] = n8n.skip()
    n8n.add_many(260)
    store.catch_up()
    store.pass_time(f"{minutes} minutes")
    store.tick()
    assert store.gaps() == [(late, late, "never_visible")]
    n8n.add(id=late)
    if minutes > 15:
        store.tick()
        assert late not in store.ended_ids()
    store.pass_time(ticks_later)
    store.tick()
    assert (late in store.ended_ids(), store.gaps()) == (True, [])


@both_versions
def test_a_restart_makes_no_crash_of_a_waiting_execution(store, n8n):
    id = n8n.add("waiting")
    n8n.executions[id]["status"] = "crashed"
    store.tick()
    store.backfill()
    assert (store.ended_ids(), store.open_ids()) == ([], [id])
    n8n.executions[id]["status"] = "waiting"
    n8n.end(id)
    store.tick()
    assert store.column("SELECT type FROM puller.events") == ["execution.success"]
    assert store.column("SELECT status FROM puller.executions") == ["success"]


def test_fields_that_change_after_the_end_make_no_duplicate(store, n8n):
    failed, crashed, queued = n8n.add("error"), n8n.add("crashed"), n8n.add("new")
    n8n.end(queued, "canceled")
    store.tick()
    n8n.retry(failed)
    n8n.executions[crashed]["stoppedAt"] = "2031-01-01T00:00:00.000Z"
    store.tick()
    assert store.backfill()["events_written"] == 0
    assert store.ended_ids() == [1, 2, 3, 4]
    assert "source_changed" not in store.alarms()


def test_newest_executions_that_have_ended_but_are_unlisted_raise_no_alarm_of_a_restore(store, n8n):
    """tests/n8n/test_queue_mode.py shows that real n8n hides them so."""
    n8n.add()
    n8n.in_queue = set(n8n.add_many(2, status="crashed"))
    for _ in range(3):
        store.tick()
        assert store.alarms("source_changed") == []
    assert store.ended_ids() == [1, 2, 3]


def test_the_fetched_status_decides_and_not_the_listed_one(store, n8n):
    id = n8n.add("crashed")

    def runs_after_all(target):
        if "includeData" in target:
            n8n.executions[id].update(status="running", stoppedAt=None)

    n8n.fault = runs_after_all
    store.tick()
    assert (store.ended_ids(), store.open_ids()) == ([], [id])


@both_versions
def test_70_open_ids_starve_nothing(store, n8n):
    waiting = n8n.add_many(70, status="waiting")
    finished = n8n.add()
    store.tick()
    assert (store.ended_ids(), store.open_ids()) == ([finished], waiting)


def test_70_failing_ids_starve_nothing(store, n8n):
    n8n.corrupt.update(n8n.add_many(70))
    finished = n8n.add()
    store.catch_up()
    assert store.ended_ids() == [finished]


@both_versions
def test_a_failing_id_is_retried_at_the_next_tick_and_then_with_back_off(store, n8n):
    n8n.add_many(3)
    n8n.corrupt.add(2)
    tried = []
    for minutes in (0, 0, 0, 6, 6, 6):
        store.pass_time(f"{minutes} minutes")
        n8n.requests.clear()
        assert store.tick()["outcome"] == "ok"
        tried.append(2 in by_id(n8n))
        assert store.gaps() == [(2, 2, "unreadable")]
    assert tried == [True, True, False, True, False, True]
    assert store.alarms() == ["payload_missing"]

    n8n.corrupt.clear()
    store.pass_time("21 minutes")
    store.tick()
    assert (store.ended_ids(), store.gaps(), store.alarms()) == ([1, 2, 3], [], [])
    assert store.value("SELECT count(payload) FROM puller.executions") == 3


def test_a_wait_that_could_not_be_read_is_no_gap_once_it_runs_again(store, n8n):
    id = n8n.add("waiting")
    n8n.corrupt.add(id)
    store.tick()
    assert store.gaps() == [(id, id, "unreadable")]
    n8n.resume(id)
    store.tick()
    assert (store.gaps(), store.open_ids()) == ([], [id])


def test_long_waits_stay_cheap_and_a_due_one_goes_first(store, n8n):
    now = datetime.now(UTC)
    n8n.add_many(600, status="waiting", waitTill=now + timedelta(weeks=2))
    due = n8n.add("waiting", waitTill=now)
    n8n.add_many(251)
    store.catch_up()
    n8n.end(due)
    assert store.tick()["requests"] < 30
    assert due in store.ended_ids()
    assert len(store.open_ids()) == 600


@both_versions
def test_a_restored_n8n_keeps_old_and_new_executions_and_doubles_none(store, n8n):
    n8n.add_many(20, started_at="2026-01-01T00:00:00.000Z")
    store.tick()
    n8n.prune(*range(11, 21))
    n8n.last_id = 10
    hidden = n8n.add("waiting")
    n8n.add_many(3)
    hidden_too = n8n.add("waiting")
    n8n.add_many(260)
    store.catch_up()
    assert hidden_too in store.open_ids()
    n8n.end(hidden)
    n8n.end(hidden_too)
    store.pass_time("61 minutes")
    store.tick()
    assert store.ended_ids() == sorted([*range(1, 21), *range(11, 276)])
    assert store.backfill()["events_written"] == 0
    assert (store.alarms(), store.gaps()) == (["source_changed"], [])


def test_a_queued_id_that_a_replaced_n8n_issues_again_is_a_gap(store, n8n):
    n8n.add_many(61, started_at="2026-01-01T00:00:00.000Z")
    store.tick()
    n8n.prune(*range(1, 62))
    n8n.last_id = 0
    n8n.add_many(61)
    store.catch_up()
    assert len(store.ended_ids()) == 121
    assert store.gaps() == [(61, 61, "gone")]


@pytest.mark.parametrize(
    "answer",
    [
        json_answer({"data": [], "nextCursor": None}),
        json_answer({"message": "An invalid cursor was provided"}, 400),
        json_answer({"data": [None, {"id": "2"}, 7], "nextCursor": None}),
    ],
)
def test_what_a_page_with_data_does_not_give_is_fetched_by_id(store, n8n, answer):
    n8n.add_many(6)
    n8n.fault = (
        lambda target: answer if "executions?" in target and "includeData" in target else None
    )
    store.tick()
    assert store.value("SELECT count(payload) FROM puller.executions") == 6


@pytest.mark.parametrize("version", [1])
@pytest.mark.parametrize("quirk", ["rejects the filter", "ignores the filter", "lists no status"])
def test_an_older_server_loses_nothing(store, n8n, quirk, monkeypatch):
    running = n8n.add("running")
    n8n.add("error")
    n8n.add_many(3)
    answer = n8n.answer

    def older(target, headers):
        if "status=" in target and quirk == "rejects the filter":
            return json_answer({"message": "request/query/status must be ..."}, 400)
        given = answer(target.replace("&status=running", ""), headers)
        if quirk == "lists no status" and "executions?" in target:
            given.body = given.body.replace(b'"status":', b'"other":')
        return given

    monkeypatch.setattr(n8n, "answer", older)
    store.tick()
    assert (store.ended_ids(), store.open_ids()) == ([2, 3, 4, 5], [running])
    n8n.end(running)
    store.tick()
    assert store.column("SELECT status FROM puller.executions ORDER BY execution_id")[:2] == [
        "success",
        "error",
    ]
