"""Erasure holds within one client and one source's ids, and changes no amount."""

import pytest

from testkit import trade
from testkit.flows import ADA, BO, leads, rule
from testkit.stage import Stage
from testkit.trade import happen, statements, tag

GONE = {"[erased]": True}
WORKFLOWS = ("a", "b", "shared")
SUBMISSIONS = (
    "SELECT id, client, reference, cost, sold, net FROM puller.submissions ORDER BY started_at"
)


@pytest.mark.parametrize("host", ["plpy", "psycopg"])
def test_no_amount_changes_and_later_refunds_find_their_sales(store, n8n, apply, postgres):
    apply(trade.rules())
    for day, order in ((3, "A-1"), (9, "A-2")):
        sent = {"email": ADA, "crm_id": 1000 + day}
        happen(
            n8n,
            f"11-0{day} 10:00",
            "received",
            **sent,
            reference=f"L-{day}",
            cost=5,
            source="Quill",
        )
        happen(n8n, f"11-0{day} 10:01", "routed", **sent, buyer="acme")
        happen(
            n8n,
            f"11-0{day} 10:02",
            "sold",
            crm_id=1000 + day,
            price=30 + day,
            order_no=order,
            buyer="acme",
        )
    store.tick()
    store.ok("close", "2025-11", "--yes")
    before = store.rows(SUBMISSIONS)
    said = store.ok("forget", ADA, "--yes")
    assert (
        "the submission L-3 of 2025-11-03 10:00:00. Its net of 33.00 stays in the ledger." in said
    )
    assert (store.rows(SUBMISSIONS), statements(store)) == (before, {("11", "acme"): 72})

    happen(n8n, "12-01 10:00", "returned", order_no="A-1", buyer="acme")
    happen(n8n, "12-02 10:00", "returned", crm_id=1009, refund=9, reason="Quill has moved")
    store.tick()
    right = {("11", "acme"): 72, ("12", "acme"): -42}
    assert (statements(store), trade.unbooked(store), leads(store)) == (right, [], {})

    reworded = trade.rules(price='$.\\"price\\"').replace(
        "'$.event == ", "'exists($.event) && $.event == "
    )
    for changed in (
        reworded,
        trade.rules().replace("fields.price", "fields.paid").replace('= "price"', '= "paid"'),
    ):
        apply(changed)
        store.backfill()
        assert statements(store) == right
        assert [row["id"] for row in store.rows(SUBMISSIONS)] == [row["id"] for row in before]
    for view in ("submissions", "ledger", "events"):
        assert set(store.column(f"SELECT lead_key FROM puller.{view}")) == {None}
    assert [each for each in (ADA, "Quill") if each in postgres.data(store.dsn)] == []


def test_the_amounts_of_expired_payloads_stay(store, n8n, apply, postgres):
    apply(trade.rules())
    happen(n8n, "11-03 10:00", "received", email=ADA, source="Quill")
    happen(n8n, "11-03 10:02", "sold", email=ADA, price=30, buyer="acme")
    store.set("keep_payloads", "1 day")
    store.tick()
    store.ok("forget", ADA, "--yes")
    assert statements(store) == {("11", "acme"): 30}
    assert [each for each in (ADA, "Quill") if each in postgres.data(store.dsn)] == []


def test_cleaning_credentials_leaves_the_kept_events(store, n8n, apply):
    apply(trade.rules())
    happen(n8n, "11-03 10:02", "sold", email=ADA, price=30, buyer="acme")
    store.tick()
    store.ok("forget", ADA, "--yes")
    store.ok("config", "set", "secret_names", "key, value, rule")
    store.catch_up()
    assert (statements(store), store.alarms()) == ({("11", "acme"): 30}, [])


def test_a_merge_loses_its_identifiers_and_keeps_its_effect(store, n8n, apply, postgres):
    apply(trade.rules())
    happen(n8n, "11-03 10:00", "received", email=ADA)
    happen(n8n, "11-03 10:01", "routed", email=ADA, buyer="acme")
    happen(n8n, "11-03 10:02", "sold", email="aad@example.com", price=30)
    store.tick()
    store.ok("merge", ADA, "aad@example.com", "--yes")
    store.ok("forget", ADA, "--yes")
    assert statements(store) == {("11", "acme"): 30}
    assert "@example.com" not in postgres.data(store.dsn)


def test_it_holds_at_one_client_now_and_later(store, n8n, apply):
    tag(n8n, "a", "sunny"), tag(n8n, "b", "apex"), tag(n8n, "shared")
    store.tick()
    apply(trade.clients("sunny", "apex") + trade.rules(WORKFLOWS))
    for workflow in "ab":
        happen(n8n, "11-03 10:00", "received", workflow, email=ADA, reference=workflow)
    store.tick()
    assert '--client "apex" or --client "sunny"' in store.cli("forget", ADA, "--yes").output
    store.ok("forget", ADA, "--yes", "--client", "sunny", "--asked-by", "Rae")
    audit = store.value("SELECT data FROM puller.events WHERE type = 'lead.forgotten'")
    assert (audit["client"], audit["asked_by"]) == ("sunny", "Rae")

    ours, theirs = (n8n.add(workflow=w, items=[{"event": "edited", "email": ADA}]) for w in "ab")
    by_reference = [
        n8n.add(workflow="shared", items=[{"event": "edited", "email": ADA, "reference": each}])
        for each in "ab"
    ]
    unclear = n8n.add(workflow="shared", items=[{"to": ADA}])
    store.tick()
    gone = [id for id in range(1, unclear + 1) if store.items(id) == [GONE]]
    assert (gone, theirs) == ([1, ours, by_reference[0]], ours + 1)
    assert store.rows("SELECT client, lead_key FROM puller.leads") == [
        {"client": "apex", "lead_key": ADA}
    ]
    assert store.column("SELECT execution_id FROM puller.erasure_doubts") == [unclear]

    store.ok("forget", ADA, "--yes")
    assert (store.items(unclear), store.alarms("erasure_unfinished")) == ([GONE], [])
    assert "erased at several clients" in store.cli("readmit", ADA).output
    store.ok("readmit", ADA, "--client", "apex")
    for workflow in "ab":
        n8n.add(
            workflow=workflow,
            items=[{"event": "edited", "email": ADA}],
            started_at="2099-01-01T00:00:00.000Z",
        )
    store.tick()
    assert store.column("SELECT client FROM puller.leads") == ["apex"]


def test_an_erasure_from_before_there_were_clients_holds_for_all(store, n8n, apply):
    store.ok("forget", ADA, "--yes")
    tag(n8n, "a", "sunny"), tag(n8n, "b", "apex"), tag(n8n, "shared")
    store.tick()
    apply(trade.clients("sunny", "apex") + trade.rules(WORKFLOWS))
    ids = [n8n.add(workflow=workflow, items=[{"email": ADA}]) for workflow in WORKFLOWS]
    store.tick()
    assert [store.items(id) for id in ids] == [[GONE]] * 3


@pytest.mark.parametrize("id", [1041, "CRM-00017"])
def test_the_same_id_in_another_source_is_somebody_else(store, n8n, apply, id):
    with Stage().serving() as other:
        store.add_source(other, "other")
        apply(rule(key='{ email = "$.email", id = "$.ref" }'))
        n8n.add(items=[{"email": ADA, "ref": id}])
        other.add(items=[{"email": BO, "ref": id}])
        store.tick()
        store.ok("forget", ADA, "--yes")
        n8n.add(items=[{"ref": id}]), other.add(items=[{"ref": id}])
        store.tick()
    query = "SELECT source, lead_key FROM puller.lead_events"
    assert store.rows(query) == [{"source": "other", "lead_key": BO}] * 2
    assert store.column(
        "SELECT DISTINCT source FROM puller.executions WHERE payload::text ~ 'erased'"
    ) == ["main"]
