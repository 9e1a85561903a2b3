"""A rename breaks no rule. A rule that is broken blocks nothing, and shows in needs_you."""

import pytest

from testkit import payloads
from testkit.flows import ADA, BO, CY, leads, rule


def summaries(store):
    return [alarm["summary"] for alarm in store.alarms("rule_broken")]


@pytest.mark.parametrize("may_list_workflows", [True, False])
def test_rules_by_old_name_new_name_and_id_all_survive_a_rename(
    store, n8n, apply, may_list_workflows
):
    if not may_list_workflows:
        n8n.scopes.remove("workflow:list")
    n8n.workflows["w1"] = payloads.workflow("w1") | {"name": "Intake"}
    apply(rule("old", workflow="Intake") + rule("new", workflow="Forms") + rule("id"))
    n8n.add(items=[{"email": ADA}])
    store.tick()
    n8n.workflows["w1"]["name"] = "Forms"
    n8n.add(items=[{"email": BO}])
    store.tick()

    found = store.column("SELECT type || ' ' || lead_key FROM puller.lead_events ORDER BY 1")
    assert found == [f"{event} {key}" for event in ("id", "new", "old") for key in (ADA, BO)]
    assert summaries(store) == []


def test_unknown_workflow_is_an_alarm_until_it_runs(store, n8n, apply):
    apply(rule(workflow="later"))
    store.tick()
    assert summaries(store) == ['Rule "seen" names the workflow "later", which no source has.']
    n8n.add(workflow="later", items=[{"email": ADA}])
    store.tick()
    assert summaries(store) == []


def test_removed_node_is_an_alarm_until_it_is_back(store, n8n, apply):
    n8n.add(items=[{"email": ADA}])
    store.tick()
    nodes = n8n.workflows["w1"]["nodes"]
    n8n.workflows["w1"]["nodes"] = [nodes[0], payloads.node("Work 2", "code")]
    store.backfill()
    apply(rule())
    assert summaries(store) == ['Rule "seen" reads the node "Work", which "w1" no longer has.']
    assert list(leads(store)) == [ADA]

    n8n.workflows["w1"]["nodes"] = nodes
    store.backfill()
    assert summaries(store) == []


def test_item_without_a_key_is_an_alarm_until_the_rule_is_mended(store, n8n, apply):
    apply(rule())
    n8n.add(items=[{"mail": ADA}, {"email": BO}])
    store.tick()
    assert summaries(store) == ['Rule "seen" matched items that have no key: execution 1.']
    assert list(leads(store)) == [BO]

    apply(rule(key='[{ email = "$.email" }, { email = "$.mail" }]'))
    assert summaries(store) == []


def test_dismissed_trouble_stays_dismissed_until_it_happens_again(store, n8n, apply):
    apply(rule())
    n8n.add(items=[{}])
    store.tick()
    store.ok("ack", store.alarms("rule_broken")[0]["id"])
    apply(rule() + rule("other", rest='where = "$.never"'))
    store.backfill()
    assert summaries(store) == []
    n8n.add(items=[{}])
    store.tick()
    assert summaries(store) == ['Rule "seen" matched items that have no key: execution 2.']


@pytest.mark.parametrize("host", ["plpy", "psycopg"])
def test_value_that_cannot_be_read_costs_only_itself_and_is_not_quoted(store, n8n, apply):
    fields = """
        fields.price = { path = "$.price", as = "number" }
        fields.score = "$.score.double()"
        fields.file = "$.file"
    """
    apply(rule(rest=fields))
    n8n.add(items=[{"email": ADA, "price": "1.234,50", "score": "3"}])
    n8n.add(items=[{"email": BO, "price": 2, "score": "private"}])
    n8n.add(items=[{"email": CY, "file": "x" * 40_000}])
    n8n.add(items=[{"email": [ADA, BO]}, {"email": "x" * 60 + "@" + "y" * 300 + ".com"}])
    store.tick()

    assert store.ended_ids() == [1, 2, 3, 4]
    assert leads(store, "fields") == {ADA: {"score": 3}, BO: {"price": 2}, CY: {}}
    assert summaries(store) == ['Rule "seen" failed to read a value: executions 4, 3, 2, 1.']
    assert "private" not in str(store.rows("SELECT detail FROM puller._incidents"))
