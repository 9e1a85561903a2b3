"""A thousand live executions on a real n8n that is killed midway."""

import pytest

from evidence.ledger import Differences, compare_store, ended_in
from evidence.live import run_live
from testkit.real_n8n import RealN8n

pytestmark = pytest.mark.n8n


def test_no_execution_is_lost_or_doubled_under_load_and_a_kill(new_store):
    with RealN8n() as n8n:
        store = new_store()
        store.add_source(n8n)
        observed = run_live(n8n, store)
        truth = ended_in(n8n)

    assert len(truth) >= 1000
    assert {"success", "error", "crashed"} <= set(truth.values())
    assert {"running", "waiting"} <= set(observed.open_at_kill)
    assert observed.ticks["failed"], "some ticks should have met n8n while it was down"

    assert compare_store(truth, store) == Differences()
    assert store.open_ids() == []
    assert "source_changed" not in observed.alarms
