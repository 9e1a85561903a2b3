"""The puller inside Postgres, against a real n8n."""

import pytest

from testkit.ledger import Differences, compare_store, ended_in
from testkit.real_n8n import RealN8n
from testkit.scheduled import run_scheduled

pytestmark = pytest.mark.n8n

PULLING = ["execution:list", "execution:read"]


@pytest.fixture(scope="module")
def n8n(n8n_mode):
    """Not the shared one, in which other tests leave damaged executions."""
    with RealN8n(mode=n8n_mode) as n8n:
        yield n8n


def add_source(store, n8n, scopes):
    return store.cli("source", "add", "main", "--url", n8n.url, input=n8n.new_key(scopes))


def test_pg_cron_stores_what_n8n_holds_also_what_ran_during_a_tick(n8n):
    run = run_scheduled(n8n)
    first, second = run.firings

    assert run.schedule == "*/5 * * * *"
    assert first.differences == Differences()
    assert first.open_ids == [run.straggler]
    assert first.watermark > run.straggler

    assert second.ended[run.straggler] == "success"
    assert second.differences == Differences()
    assert second.open_ids == []


def test_key_without_workflow_list_still_pulls(n8n, new_store):
    store = new_store()
    id = n8n.add("success", "narrow key")
    added = add_source(store, n8n, PULLING)
    assert added.exit_code == 0, added.output
    assert ("workflow:list" in added.output) == (n8n.version > 1)

    store.catch_up()
    assert compare_store(ended_in(n8n), store) == Differences()
    name = store.value("SELECT workflow_name FROM puller.executions WHERE execution_id = %s", id)
    assert name == "narrow key"
    assert "key_refused" not in store.alarms()


@pytest.mark.parametrize("missing", PULLING)
def test_source_add_names_the_missing_scope(n8n, new_store, missing):
    if n8n.version == 1:
        pytest.skip("1.x enforces scopes only with a licence")
    store = new_store()
    added = add_source(store, n8n, {*PULLING, "workflow:list"} - {missing})

    assert added.exit_code != 0
    assert f"lacks the scope {missing}" in added.output
    assert store.rows("SELECT * FROM puller.sources") == []


@pytest.mark.parametrize("seen_running", [False, True])
def test_unsaved_execution_is_a_gap_and_no_alarm(n8n, new_store, seen_running):
    store = new_store()
    store.add_source(n8n)
    n8n.workflow_id("unsaved", saveDataSuccessExecution="none")
    unsaved = n8n.add() + 1
    store.catch_up()
    alarms = store.alarms()

    n8n.fire("unsaved", seconds=10 if seen_running else 0)
    if seen_running:
        n8n.until(lambda: n8n.status(unsaved) == "running", "it to run")
        store.tick()
        assert store.open_ids() == [unsaved]
    n8n.until(lambda: unsaved not in [row["id"] for row in n8n.rows()], "n8n to drop it")
    n8n.add()
    store.tick()

    reasons = [reason for first, last, reason in store.gaps() if first <= unsaved <= last]
    assert reasons == ["gone" if seen_running else "never_visible"]
    assert store.alarms() == alarms
    assert store.open_ids() == []
    assert compare_store(ended_in(n8n), store) == Differences()
