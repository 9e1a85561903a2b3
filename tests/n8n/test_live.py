"""A thousand live executions on a real n8n whose processes fail midway."""

import pytest

from testkit.ledger import Differences, compare_store, ended_in, unlogged_changes
from testkit.live import EXPECTED_CHANGES, run_live
from testkit.real_n8n import RealN8n

pytestmark = pytest.mark.n8n


@pytest.fixture
def n8n(n8n_mode):
    with RealN8n(mode=n8n_mode) as n8n:
        yield n8n


@pytest.mark.one_process
def test_no_execution_is_lost_or_doubled_under_load_and_a_kill(n8n, new_store):
    store = new_store()
    store.add_source(n8n)
    observed = run_live(n8n, store)
    truth = ended_in(n8n)

    assert len(truth) >= 1000
    assert {"success", "error", "crashed"} <= set(truth.values())
    assert {"running", "waiting"} <= set(observed.open_at_kill)
    assert observed.ticks["failed"], "some ticks should have met n8n while it was down"

    assert compare_store(truth, store) == Differences()
    assert unlogged_changes(truth, store) == set()
    assert store.open_ids() == []
    assert observed.source_changed == set()


@pytest.mark.queue_mode
def test_store_follows_statuses_that_change_under_load_as_workers_fail(n8n, new_store):
    store = new_store()
    store.add_source(n8n)
    observed = run_live(n8n, store)
    truth = ended_in(n8n)

    assert len(truth) >= 1000
    assert set(observed.changes_after_storing()) >= EXPECTED_CHANGES

    assert compare_store(truth, store) == Differences()
    assert unlogged_changes(truth, store) == set()
    assert store.open_ids() == []
    assert observed.source_changed == set()
