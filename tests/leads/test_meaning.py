"""What counts as an event, and what a lead's status and fields then are."""

import pytest

from testkit.flows import (
    ADA,
    BO,
    add,
    arrive_in_turn,
    at,
    events,
    failed_run,
    item,
    leads,
    rule,
    run,
)
from testkit.stage import Stage

ATTEMPTS = (
    rule("received", "Hook")
    + rule("failed", rest='failed = true\nstatus = "failed"')
    + rule("done", rest='status = "done"')
)


def add_retry_chain(n8n):
    """An execution that fails, a retry that fails, and its retry, which succeeds."""
    hook = run(0, [item(email=ADA)])
    add(n8n, "error", Hook=hook, Work=failed_run(1, "Hook"))
    retry = {"mode": "retry", "retryOf": "1"}
    add(n8n, "error", second=10, fields=retry, Hook=hook, Work=failed_run(10, "Hook"))
    done = run(20, [item(email=ADA)], after=["Hook"])
    add(n8n, second=20, fields=retry | {"retryOf": "2"}, Hook=hook, Work=done)


@pytest.mark.parametrize("order", [(1, 2, 3), (3, 2, 1), (2, 1, 3), (3, 1), (3, 2), (3,)], ids=str)
def test_retry_chain_counts_copied_runs_once_in_any_order_or_part(store, n8n, apply, order):
    add_retry_chain(n8n)
    n8n.prune(*{1, 2, 3} - set(order))
    apply(ATTEMPTS)
    arrive_in_turn(n8n, store, order)

    earliest_known = max(1, min(order) - 1)
    attempts = [("done" if id == 3 else "failed", id) for id in sorted(order)]
    assert events(store, "type, execution_id") == [("received", earliest_known), *attempts]
    assert leads(store) == {ADA: "done"}
    assert store.backfill()["events_written"] == 0


@pytest.mark.parametrize("order", [(1, 2, 3), (3, 1, 2)], ids=str)
def test_two_executions_in_one_millisecond_count_twice_and_a_retry_adds_none(
    store, n8n, apply, order
):
    hook = run(0, [item(email=ADA)])
    add(n8n, Hook=hook)
    add(n8n, "error", Hook=hook)
    add(n8n, second=10, fields={"mode": "retry", "retryOf": "2"}, Hook=hook)
    apply(rule(node="Hook"))
    arrive_in_turn(n8n, store, order)
    assert events(store, "execution_id") == [(1,), (2,)]


def test_stale_patch_overwrites_nothing_and_first_seen_only_lowers(store, n8n, apply):
    apply(rule(rest='status = "$.status"\nfields = { a = "$.a", b = "$.b" }'))
    add(n8n, second=50, Work=run(50, [item(email=ADA, status="sold", a="new", b=None)]))
    store.tick()
    assert leads(store, "first_seen_at") == {ADA: at(50)}

    add(n8n, second=5, Work=run(5, [item(email=ADA, status="routed", a="old", b="old")]))
    add(n8n, second=60, Work=run(60, [item(email=ADA), item(email=BO)]))
    store.tick()
    assert leads(store) == {ADA: "sold", BO: "new"}
    assert leads(store, "fields")[ADA] == {"a": "new", "b": "old"}
    assert leads(store, "first_seen_at")[ADA] == at(5)


@pytest.mark.parametrize("version", [1, 2])
def test_finished_nodes_of_a_waiting_execution_count_now_and_once(store, n8n, apply):
    apply(rule("started", "Hook", key='{ text = "$.headers.\\"content-type\\"" }') + rule())
    id = n8n.add("waiting", items=[{"email": ADA}])
    store.tick()
    assert events(store, "type") == [("started",)]
    n8n.end(id)
    store.backfill()
    assert events(store, "type") == [("started",), ("seen",)]


def test_editor_runs_count_only_for_a_rule_that_asks(store, n8n, apply):
    apply(rule() + rule("tested", rest="manual = true"))
    n8n.add(mode="manual", items=[{"email": ADA}])
    store.tick()
    assert events(store) == [(ADA, "tested")]


def test_placeholders_of_a_crash_make_no_event_and_no_rule_alarm(store, n8n, apply):
    placeholder = item(isArtificialRecoveredEventItem=True)
    hook = run(0, [placeholder], after=[None])
    add(n8n, "crashed", Hook=hook, Work=failed_run(1, "Hook"))
    apply(ATTEMPTS)
    store.tick()
    assert store.ended_ids() == [1]
    assert events(store) == []
    assert store.alarms("rule_broken") == []


def test_key_is_the_first_candidate_with_a_value_normalised(store, n8n, apply):
    apply(rule(key='{ email = "$.email", phone = "$.phone", text = "$.id" }'))
    rows = {
        "renée.ö+x@example.com": {"email": "\u00a0RENÉE.Ö+x@Example.com\t", "phone": "1"},
        "12025550101": {"email": "", "phone": "+1 (202) 555-0101"},
        "12025550102": {"email": None, "phone": 12025550102},
        "12025550103": {"email": "N/A", "phone": 12025550103.0},
        "Ab-7": {"phone": "none", "id": " Ab-7 "},
        "41": {"id": 41},
    }
    n8n.add(items=list(rows.values()))
    store.tick()
    assert [key for key, _ in events(store)] == list(rows)


def test_filter_chooses_items_and_casts_shape_fields(store, n8n, apply):
    fields = """
        where = "$.score > 50"
        fields.price = { path = "$.price", as = "number" }
        fields.id = { path = "$.id", as = "text" }
        fields.consent = { path = "$.consent", as = "boolean" }
        fields.tags = "$.tags[*]"
        fields.channel = { value = "web" }
    """
    apply(rule(rest=fields))
    ada = {"email": ADA, "score": 51, "price": "7.50", "id": 9, "consent": "Yes", "tags": [1, 2]}
    n8n.add(items=[ada, {"email": BO, "score": 50}, {"email": BO, "score": "high"}, {}])
    store.tick()
    assert leads(store, "fields") == {
        ADA: {"price": 7.5, "id": "9", "consent": True, "tags": [1, 2], "channel": "web"}
    }
    assert store.alarms("rule_broken") == []


def test_rule_with_a_source_reads_only_that_source(store, n8n, apply):
    with Stage().serving() as other:
        store.add_source(other, "other")
        apply(rule(rest='source = "other"'))
        n8n.add(items=[{"email": ADA}])
        other.add(items=[{"email": BO}])
        store.tick()
    assert events(store, "source, lead_key") == [("other", BO)]
