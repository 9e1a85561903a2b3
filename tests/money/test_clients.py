"""Whose executions, leads and failures are whose."""

import pytest

from testkit import trade
from testkit.flows import ADA, BO
from testkit.stage import Stage
from testkit.trade import happen, tag

WORKFLOWS = ("a", "b", "shared")
RULES = trade.clients("sunny", "apex") + trade.rules(WORKFLOWS)


@pytest.fixture(autouse=True)
def two_clients(n8n, store, apply):
    tag(n8n, "a", "sunny")
    tag(n8n, "b", "apex")
    tag(n8n, "shared")
    store.tick()
    apply(RULES)


def called_by(n8n, parent, child):
    n8n.executions[child]["mode"] = "integrated"
    n8n.executions[child]["data"]["parentExecution"] = {
        "executionId": str(parent),
        "workflowId": n8n.executions[parent]["workflowId"],
    }
    return child


def leads(store):
    return store.column("SELECT client || '/' || lead_key FROM puller.leads ORDER BY 1")


def test_one_person_or_id_at_two_clients_is_two_leads(store, n8n):
    happen(n8n, "11-03 10:00", "received", "a", email=ADA, crm_id=1041, source="ads")
    happen(n8n, "11-03 10:01", "received", "b", email=ADA, source="mail")
    happen(n8n, "11-03 10:02", "received", "b", email=BO, crm_id=1041)
    store.tick()
    assert leads(store) == [f"apex/{ADA}", f"apex/{BO}", f"sunny/{ADA}"]
    for typed in (ADA, "1041"):
        result = store.cli("lead", typed)
        assert (result.exit_code, '--client "apex" or --client "sunny"' in result.output) == (1, 1)
    shown = store.ok("lead", "1041", "--client", "Sunny")
    assert ("ads" in shown, 'mail"' in shown, BO in shown) == (True, False, False)
    assert "Choose from: apex, sunny" in store.cli("lead", ADA, "--client", "nobody").output


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (2, 0, 1), (0, 2, 1)])
def test_a_client_passes_down_to_sub_workflows_in_any_order(store, n8n, order):
    root = n8n.add(workflow="a")
    middle = called_by(n8n, root, n8n.add(workflow="middle"))
    leaf = called_by(n8n, middle, happen(n8n, "11-03 10:00", "received", "shared", email=ADA))
    hidden = [(id, n8n.executions.pop(id)) for id in (root, middle, leaf)]
    for place in order:
        n8n.executions.update([hidden[place]])
        store.backfill()
    for view in ("executions", "node_runs", "workflow_hours", "node_hours", "workflow_totals"):
        assert store.column(f"SELECT DISTINCT client FROM puller.{view}") == ["sunny"], view
    assert leads(store) == [f"sunny/{ADA}"]


def test_a_change_of_tags_moves_the_history_and_a_deleted_workflow_keeps_its_client(store, n8n):
    happen(n8n, "11-03 10:00", "received", "a", email=ADA)
    happen(n8n, "11-03 10:01", "sold", "a", email=ADA, buyer="A", price=40)
    store.tick()
    tag(n8n, "a", "apex")
    store.backfill()
    del n8n.workflows["a"]
    store.backfill()
    for view in ("executions", "leads", "lead_events", "submissions", "ledger", "lead_totals"):
        assert store.column(f"SELECT DISTINCT client FROM puller.{view}") == ["apex"], view


def test_a_shared_webhook_takes_the_client_of_the_reference_or_key(store, n8n):
    happen(n8n, "11-03 10:00", "received", "a", email=ADA, reference="R-1")
    happen(n8n, "11-04 10:00", "edited", "shared", email=ADA, status="before")
    happen(n8n, "11-05 10:00", "received", "b", email=ADA, reference="R-2")
    happen(n8n, "11-06 10:00", "edited", "shared", email=ADA, reference="R-2", status="named")
    happen(n8n, "11-07 10:00", "edited", "shared", email=ADA, status="unclear")
    happen(n8n, "11-08 10:00", "edited", "shared", email=BO, status="stranger")
    store.tick()
    query = "SELECT data ->> 'status', client FROM puller.lead_events WHERE type = 'edited'"
    assert dict(tuple(row.values()) for row in store.rows(query)) == {
        "before": "sunny",
        "named": "apex",
        "unclear": "",
        "stranger": "",
    }
    [alarm] = store.alarms("rule_broken")
    assert '1 event of "shared" fits several clients' in alarm["summary"]


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0), (0, 3, 2, 1)])
def test_a_shared_intake_gives_nothing_to_the_client_that_knows_the_person(store, n8n, order):
    """Ada came to sunny once. She now comes through the shared intake, which sells her twice."""
    sale = {"email": ADA, "buyer": "A", "price": 40}
    ids = [
        happen(n8n, "11-03 10:00", "received", "a", email=ADA, reference="S-1"),
        happen(n8n, "11-05 10:00", "received", "shared", email=ADA, reference="X-7", cost=12),
        happen(n8n, "11-05 10:01", "sold", "shared", **sale, order_no=1, reference="X-7"),
        happen(n8n, "11-05 10:02", "sold", "shared", **sale, order_no=2),
    ]
    hidden = [(id, n8n.executions.pop(id)) for id in ids]
    for place in order:
        n8n.executions.update([hidden[place]])
        store.backfill()
    submissions = store.rows("SELECT reference, client, net FROM puller.submissions ORDER BY 1")
    assert [tuple(row.values()) for row in submissions] == [("S-1", "sunny", 0), ("X-7", "", 80)]
    of_sunny = "SELECT execution_id FROM puller.lead_events WHERE client = 'sunny'"
    assert store.column(of_sunny) == ids[:1]
    [alarm] = store.alarms("rule_broken")  # about the sale that names no submission
    assert '1 event of "shared" fits several clients' in alarm["summary"]


def test_a_workflow_with_two_clients_tags_is_reported_until_one_names_it(store, n8n, apply):
    tag(n8n, "a", "sunny", "apex")
    happen(n8n, "11-03 10:00", "received", "a", email=ADA)
    store.backfill()
    assert leads(store) == [f"/{ADA}"]
    assert "belongs to several clients (apex, sunny)" in store.alarms("rule_broken")[0]["summary"]
    apply(RULES.replace('name = "apex"', 'name = "apex"\nworkflows = "a"'))
    assert (leads(store), store.alarms("rule_broken")) == ([f"apex/{ADA}"], [])


def test_a_source_can_be_a_client(store, apply):
    with Stage().serving() as other:
        store.add_source(other, "theirs")
        happen(other, "11-03 10:00", "received", "shared", email=ADA)
        store.tick()
    apply('[[client]]\nname = "cover"\nsources = ["theirs"]\n' + RULES)
    assert leads(store) == [f"cover/{ADA}"]


def test_a_shared_workflows_failures_are_one_alarm_for_each_client(store, n8n, apply):
    for workflow in ("a", "a", "b"):
        called_by(n8n, n8n.add(workflow=workflow), n8n.add("error", "shared"))
    store.tick()
    by_alarm = (
        "SELECT a.client, count(*) FROM puller.needs_you a JOIN puller.failures f"
        " ON (f.alarm_id, f.client) = (a.id, a.client) GROUP BY a.id, 1 ORDER BY 1"
    )
    assert store.rows(by_alarm) == [{"client": "apex", "count": 1}, {"client": "sunny", "count": 2}]
    store.ok("ack", store.value("SELECT id FROM puller.needs_you WHERE client = 'apex'"))
    apply(trade.rules(WORKFLOWS))
    assert store.column("SELECT open FROM puller.failures ORDER BY execution_id") == [1, 1, 0]
    assert store.rows(by_alarm) == [{"client": "", "count": 3}]
