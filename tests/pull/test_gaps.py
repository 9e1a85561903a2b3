"""What we cannot see is on record, with its reason."""

import pytest


@pytest.fixture
def host():
    """The simulation covers the same ground on the other host."""
    return "plpy"


def test_an_execution_pruned_before_its_fetch_is_a_gap_until_it_turns_up(store, n8n):
    n8n.add_many(62)
    store.tick()
    pruned = n8n.executions.pop(61)
    store.tick()
    assert (store.gaps(), store.alarms()) == ([(61, 61, "gone")], ["executions_lost"])
    n8n.executions[61] = pruned
    store.tick()
    assert (store.gaps(), store.alarms(), len(store.ended_ids())) == ([], [], 62)


def test_unsaved_executions_are_gaps_and_raise_no_alarm(store, n8n):
    n8n.add(workflow="quiet")
    n8n.workflows["quiet"]["settings"] = {"saveDataSuccessExecution": "none"}
    n8n.skip(2)
    running, waiting = n8n.add("running"), n8n.add("waiting", "quiet")
    n8n.add()
    store.tick()
    n8n.prune(running, waiting)
    store.tick()
    assert store.gaps() == [(2, 3, "never_visible"), (4, 4, "gone"), (5, 5, "gone")]
    totals = "SELECT jsonb_object_agg(reason, ids) FROM puller.gap_totals"
    assert store.value(totals) == {"never_visible": 2, "gone": 2}
    assert (store.alarms(), store.open_ids()) == ([], [])


def test_a_hole_two_million_wide_costs_one_probe_budget_a_sweep(store, n8n):
    store.set("probe_budget", 30)
    n8n.add()
    n8n.skip(2_000_000)
    top = n8n.add()

    def probes():
        n8n.requests.clear()
        store.catch_up()
        ids = (int(t.split("/")[-1]) for t in n8n.requests if "/executions/" in t)
        return sum(id < top for id in ids)

    assert [probes(), probes()] == [30, 0]
    store.pass_time("61 minutes")
    assert probes() == 30
    assert (store.gaps(), store.ended_ids()) == ([(2, top - 1, "never_visible")], [1, top])


def test_an_execution_whose_data_n8n_lacks_is_stored_without_it(store, n8n):
    n8n.add_many(3)
    n8n.missing_data.add(2)
    store.tick()
    assert (store.ended_ids(), store.gaps()) == ([1, 2, 3], [(2, 2, "withheld")])
    assert store.alarms() == ["payload_missing"]
    n8n.missing_data.clear()
    assert store.backfill()["events_written"] == 0
    assert (store.gaps(), store.alarms()) == ([], [])


def test_an_unreadable_execution_gets_its_true_reason_once_n8n_answers(store, n8n):
    n8n.corrupt.add(n8n.add(items=[{"text": "x" * 5000}]))
    store.set("payload_limit", "4 kB")
    for _ in range(3):
        store.tick()
        store.pass_time("11 minutes")
    n8n.corrupt.clear()
    store.tick()
    [alarm] = store.alarms("payload_missing")
    assert (store.gaps(), "backfill" in alarm["next_step"]) == ([(1, 1, "too_large")], True)


def test_an_execution_that_n8n_redacts_is_a_gap_until_a_backfill_gets_it_whole(store, n8n):
    n8n.add(items=[{"name": "Ada"}])
    n8n.redacted.add("w1")
    store.tick()
    assert store.gaps() == [(1, 1, "redacted")]
    n8n.redacted.clear()
    store.backfill()
    n8n.redacted.add("w1")
    store.backfill()
    assert store.gaps() == []
    assert "Ada" in store.value("SELECT payload::text FROM puller.executions")


@pytest.mark.parametrize(("limit", "gaps"), [("16 MB", []), ("4 kB", [(1, 1, "too_large")])])
def test_data_too_large_for_n8n_to_display_is_asked_for_if_we_can_hold_it(store, n8n, limit, gaps):
    n8n.add(items=[{"text": "x" * 5000}])
    n8n.display_limit = 1000
    store.set("payload_limit", limit)
    store.tick()
    assert store.gaps() == gaps
    store.backfill()
    assert store.value("SELECT length(payload::text) FROM puller.executions") > 5000
