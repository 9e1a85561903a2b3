"""puller forget, from the command to a dump of the database."""

import pytest

from testkit.flows import ADA, BO, add, events, failed_run, item, leads, rule, run
from testkit.store import NETWORK_RULES
from tests.leads.network import LEADS, assert_as_expected, traces

# In a retried failure, in a file twice, and with only a phone, in an ad platform's batch.
PHONES = {
    "marcus.pellam@example.com": "13125550156",
    "marcusfernwick+quotes@example.com": "13125550167",
    "13125550140": "13125550140",
}
BY_EMAIL_OR_PHONE = rule(key='{ email = "$.email", phone = "$.phone" }')


def test_no_trace_comes_back_and_the_other_leads_are_unchanged(own_network, postgres, rules_file):
    people = [(key, phone, LEADS[key]["fields"]["name"]) for key, phone in PHONES.items()]
    before = postgres.data(own_network.dsn)
    for key in PHONES:
        own_network.ok("forget", key.upper(), "--yes")
    assert own_network.backfill()["events_written"] == 0
    assert_as_expected(own_network, without=PHONES)

    every_rule_changed = "manual = true\n" + NETWORK_RULES.read_text()
    own_network.ok("rules", "apply", rules_file(every_rule_changed))
    assert_as_expected(own_network, without=PHONES)
    assert own_network.alarms("rule_broken") == []
    assert own_network.column("SELECT execution_id FROM puller.unread_items") == [78]  # no key
    after = postgres.data(own_network.dsn)
    for person in people:
        assert traces(before, *person)
        assert traces(after, *person) == []


def test_forget_shows_what_it_will_remove_asks_and_leaves_only_counts(store, n8n, apply):
    apply(rule())
    n8n.add(items=[{"email": ADA, "phone": "+1 202 555 0101"}, {"email": BO}])
    store.tick()
    refused = store.cli("forget", ADA, input="n\n")
    assert (
        f"To erase: 12025550101, {ADA}\n  1 event, and this person's part of 1 exec"
        in refused.output
    )
    assert (refused.exit_code, set(leads(store))) == (1, {ADA, BO})

    store.ok("forget", ADA, input="y\n")
    assert set(leads(store)) == {BO}
    audit = store.rows("SELECT lead_key, data FROM puller.events WHERE type = 'lead.forgotten'")
    assert audit == [{"lead_key": None, "data": {"events": 1, "executions": 1}}]


@pytest.mark.parametrize("host", ["plpy", "psycopg"])
def test_later_executions_are_stored_without_the_person(store, n8n, apply, postgres):
    apply(BY_EMAIL_OR_PHONE)
    n8n.add(items=[{"email": ADA, "phone": "+12025550101"}])
    waiting = n8n.add("waiting", items=[{"email": ADA}])
    store.tick()
    store.ok("forget", ADA, "--yes")
    n8n.end(waiting)
    n8n.workflows["w1"]["nodes"][1]["parameters"] = {"to": ADA}
    later = n8n.add(items=[{"email": ADA.upper()}, {"phone": "(202) 555-0101"}, {"email": BO}])
    store.backfill()

    assert store.items(later) == [{"[erased]": True}, {"[erased]": True}, {"email": BO}]
    assert events(store) == [(BO, "seen")]
    assert store.alarms("rule_broken") == []
    assert traces(postgres.data(store.dsn), ADA, "12025550101", ADA) == []


def test_alarms_retired_events_definitions_and_others_notes_lose_the_person(
    store, n8n, apply, postgres
):
    apply(rule("retired"))
    n8n.add(items=[{"email": ADA}, {"email": BO, "note": f"Referred by {ADA}", "city": "Oslo"}])
    n8n.workflows["w1"]["nodes"][1]["parameters"] = {"skip": ADA}
    add(n8n, "error", Hook=run(0, [item()]), Work=failed_run(1, "Hook", f"No mailbox {ADA}"))
    store.tick()
    apply(rule(rest='fields = { note = "$.note", city = "$.city" }'))
    assert ADA in store.alarms("execution_failed")[0]["detail"]

    store.ok("forget", ADA, "--yes")
    assert ADA not in postgres.data(store.dsn)
    assert leads(store, "fields") == {BO: {"note": "Referred by [erased]", "city": "Oslo"}}
    assert store.alarms("execution_failed")[0]["detail"] == "[erased]"


def test_phone_that_another_lead_shares_is_kept(store, n8n, apply):
    apply(BY_EMAIL_OR_PHONE)
    bo = {"email": BO, "phone": "+1 202-555-0101"}
    n8n.add(items=[{"email": ADA, "phone": "+12025550101"}, bo])
    store.tick()
    assert f"Will be kept: phone 12025550101, as it is shared with {BO}" in store.ok(
        "forget", ADA, "--yes"
    )
    assert store.items(1) == [{"[erased]": True}, bo]


def test_phone_with_and_without_its_country_code_is_one_person(store, n8n, apply):
    apply('country = "US"' + BY_EMAIL_OR_PHONE)
    n8n.add(items=[{"phone": "+12025550101"}, {"phone": "2025550101"}, {"phone": "3025550101"}])
    store.tick()
    assert "To erase: 12025550101\n  2 events" in store.ok("forget", "12025550101", "--yes")
    assert list(leads(store)) == ["13025550101"]


@pytest.mark.parametrize(("key", "other"), [("C-42", "C-421"), (42, 43), ("Ada L", "Ada L Jr")])
def test_text_key_goes_with_its_record_and_takes_no_other(store, n8n, apply, key, other):
    fields = 'fields = { score = "$.score", city = "$.city" }'
    apply(rule(key='{ text = "$.ref" }', rest=fields))
    rows = [{"ref": key, "email": ADA}, {"ref": other, "score": 42, "city": "42 Oslo"}]
    add(n8n, Hook=run(0, [item(rows=rows)]), Work=run(1, [item(**r) for r in rows], after=["Hook"]))
    mailed = n8n.add(workflow="mail", items=[{"to": ADA}])
    store.tick()
    store.ok("forget", key, "--yes")
    apply(rule("again", key='{ text = "$.ref" }', rest=fields))

    assert leads(store, "fields") == {str(other): {"score": 42, "city": "42 Oslo"}}
    assert store.items(1, "Hook") == [{"rows": [{"[erased]": True}, rows[1]]}]
    assert store.items(mailed) == [{"[erased]": True}]


def test_what_later_nodes_made_of_the_persons_item_goes_too(store, n8n, apply):
    scores = [item(0, street="1 Ada Lane"), item(1, street="2 Bo Road")]
    add(
        n8n,
        "error",
        Work=run(0, [item(email=ADA, name="Ada Lovelace"), item(email=BO)]),
        Lookup=run(1, scores, after=["Work"]),
        Digest=run(2, [item(0, text="New: Ada Lovelace, Bo")], after=["Lookup"]),
    )
    stack = [{"data": {"main": [scores]}}]
    n8n.executions[1]["data"]["executionData"]["nodeExecutionStack"] = stack
    apply(rule())
    store.tick()
    store.ok("forget", ADA, "--yes")

    assert store.items(1, "Lookup") == [{"[erased]": True}, {"street": "2 Bo Road"}]
    assert store.items(1, "Digest") == [{"text": "New: Ada Lovelace, Bo"}]
    [doubt] = store.rows("SELECT kind, node FROM puller.erasure_doubts")
    assert doubt["node"] == "Digest"
    store.ok("forget", "--goes", doubt["kind"])
    assert "Ada L" not in store.value("SELECT payload::text FROM puller.executions")


def test_address_that_is_no_lead_is_erased_but_a_stray_word_is_refused(store, n8n):
    n8n.add(items=[{"to": ADA}, {"to": BO}])
    store.tick()
    assert "No lead has the key" in store.ok("forget", ADA, "--yes")
    refused = store.cli("forget", "example", "--yes")
    assert (refused.exit_code, "no email or phone" in refused.output) == (1, True)
    assert store.items(1) == [{"[erased]": True}, {"to": BO}]
