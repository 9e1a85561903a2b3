"""n8n is restored from a backup. It issues ids again, and resumes waits that had ended."""

from datetime import timedelta

import pytest

from testkit import payloads, trade
from testkit.flows import ADA, rule

SALE = {"event": "sold", "email": ADA, "buyer": "acme", "price": 30}
BEFORE_THE_WAIT = rule("arrived", "Hook", key='{ text = "$.headers.\\"content-type\\"" }')


@pytest.fixture
def host():
    return "command"


def restore(n8n, backup):
    n8n.restore(backup)
    n8n.clock_offset += timedelta(minutes=2)


def sell(n8n, id, order):
    """The wait is over, and the buyer answers with an order."""
    n8n.end(id)
    execution = n8n.executions[id]
    run = payloads.work_run(execution["stoppedAt"], [SALE | {"order_no": order}])
    execution["data"]["resultData"]["runData"]["Work"] = [run]


def test_a_new_failure_under_the_id_of_a_dismissed_one_is_open(store, n8n):
    n8n.add_many(4)
    backup = n8n.back_up()
    n8n.add("error")
    store.tick()
    store.ok("ack", store.alarms("execution_failed")[0]["id"])
    store.tick()
    assert store.alarms() == []

    restore(n8n, backup)
    assert n8n.add("error") == 5
    store.tick()
    failures = store.rows("SELECT execution_id, open FROM puller.failures ORDER BY failed_at")
    assert [tuple(row.values()) for row in failures] == [(5, False), (5, True)]
    assert store.alarms() == ["execution_failed", "source_changed"]

    n8n.retry(5)
    store.tick()
    assert store.column("SELECT resolved FROM puller.failures ORDER BY failed_at") == [False, True]


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("is_seen_waiting_again", [False, True])
@pytest.mark.parametrize(("order", "orders"), [("B-2", ["A-1", "B-2"]), ("A-1", ["A-1"])])
def test_a_wait_that_resumes_again_has_both_ends_and_each_sale_once(
    store, n8n, apply, version, is_seen_waiting_again, order, orders
):
    apply(trade.rules() + BEFORE_THE_WAIT)
    wait = n8n.add("waiting")
    n8n.add(items=[])
    backup = n8n.back_up()
    store.tick()
    sell(n8n, wait, "A-1")
    store.tick()
    store.ok("verify")

    restore(n8n, backup)
    if is_seen_waiting_again:
        store.tick()
        assert store.open_ids() == [wait] * (version == 2)  # 1.x lists no wait
    sell(n8n, wait, order)
    assert "2 stored" not in store.cli("verify").output
    store.tick()

    assert "2 stored, 0 queued, 0 ended since the last tick, 0 missing" in store.ok("verify")
    assert (store.ended_ids(), store.open_ids(), store.gaps()) == ([1, 1, 2], [], [])
    assert store.alarms() == ["source_changed"]
    of_the_wait = "WHERE execution_id = 1 ORDER BY occurred_at"
    for view in ("lead_events", "events"):
        types = store.column(f"SELECT type FROM puller.{view} {of_the_wait}")
        assert [each for each in types if "." not in each] == ["arrived", "sold", "sold"]
    ledger = store.rows(f"SELECT order_id, amount FROM puller.ledger {of_the_wait}")
    assert ledger == [{"order_id": each, "amount": 30} for each in orders]
    runs = "SELECT jsonb_object_agg(node, n) FROM (SELECT node, sum(runs) AS n"
    assert store.value(f"{runs} FROM puller.node_hours GROUP BY 1) r") == {"Hook": 2, "Work": 3}

    assert store.backfill()["events_written"] == 0


def test_verify_fails_until_the_second_end_is_stored(store, n8n):
    wait = n8n.add("waiting")
    backup = n8n.back_up()
    n8n.end(wait)
    store.tick()
    restore(n8n, backup)
    n8n.end(wait)
    result = store.cli("verify")
    assert (result.exit_code, "0 stored" in result.output) == (1, True)
    assert "another status or end than n8n for executions, such as 1" in result.output
    store.backfill()
    assert "1 stored" in store.ok("verify")
    assert "a second time" in store.alarms("source_changed")[0]["summary"]


def test_a_new_execution_under_an_old_id_repeats_no_event(store, n8n, apply):
    """Also if another execution has the same event in the same millisecond."""
    apply(rule())
    backup = n8n.back_up()
    n8n.add_many(2, items=[])
    store.tick()
    restore(n8n, backup)
    n8n.add_many(2, items=[{"email": ADA}], started_at=n8n.now())
    store.tick()
    assert store.column("SELECT execution_id FROM puller.lead_events ORDER BY 1") == [1, 2]
    assert store.value("SELECT sum(runs) FROM puller.node_hours") == 8


def test_a_failure_in_the_queue_that_a_backup_brings_back_is_a_second_end(store, n8n):
    n8n.fail_in_queue(n8n.add("new"))
    backup = n8n.back_up()
    store.tick()
    n8n.resume(1)
    n8n.end(1, "error")
    n8n.add()
    store.tick()
    restore(n8n, backup)
    n8n.add()
    store.tick()
    assert store.ended_ids() == [1, 1, 2, 2]
    assert "2 stored" in store.ok("verify")


@pytest.mark.parametrize("has_started", [False, True])
def test_a_dismissed_failure_in_the_queue_hides_no_later_one(store, n8n, has_started):
    backup = n8n.back_up()
    n8n.fail_in_queue(n8n.add("new"))
    store.tick()
    store.ok("ack", store.alarms("execution_failed")[0]["id"])
    restore(n8n, backup)
    n8n.add("error") if has_started else n8n.fail_in_queue(n8n.add("new"))
    store.tick()
    assert store.value("SELECT open FROM puller.failures ORDER BY failed_at DESC") is True


def test_two_ends_in_the_queue_under_one_id_are_both_logged(store, n8n):
    id = n8n.add("new")
    backup = n8n.back_up()
    n8n.fail_in_queue(id)
    store.tick()
    n8n.resume(id)
    n8n.change_mind(id, "success")
    store.tick()

    restore(n8n, backup)
    n8n.end(id, "canceled")
    store.tick()
    assert store.column("SELECT status FROM puller.executions ORDER BY id") == [
        "success",
        "canceled",
    ]
    assert store.column("SELECT type FROM puller.events ORDER BY position") == [
        "execution.error",
        "execution.corrected",
        "execution.canceled",
    ]


def test_a_retry_from_before_the_restore_does_not_resolve_a_new_failure_in_the_queue(store, n8n):
    n8n.add()
    backup = n8n.back_up()
    n8n.fail_in_queue(n8n.add("new"))
    n8n.prune(n8n.retry(2))  # it succeeded, and n8n saves no successes
    store.tick()
    assert store.column("SELECT open FROM puller.failures") == [False]

    restore(n8n, backup)
    n8n.fail_in_queue(n8n.add("new", "w2"))
    store.tick()
    assert store.column("SELECT open FROM puller.failures WHERE workflow_id = 'w2'") == [True]


@pytest.mark.parametrize("version", [1, 2])
def test_an_id_that_is_issued_again_just_after_its_fetch_got_404_keeps_its_data(
    store, n8n, apply, version
):
    apply(rule())
    store.set("cap", 1)
    n8n.add(items=[])
    backup = n8n.back_up()
    queued = n8n.add(items=[])
    store.tick()
    restore(n8n, backup)

    def issue_it_again(target):
        was_fetched = n8n.requests[-2].endswith(f"/executions/{queued}?includeData=true")
        if was_fetched and queued not in n8n.executions:
            n8n.add(items=[{"email": ADA}])

    n8n.fault = issue_it_again
    store.tick()
    assert queued in n8n.executions
    assert store.column("SELECT lead_key FROM puller.lead_events") == [ADA]
    assert "withheld" not in store.column("SELECT reason FROM puller.gaps")
