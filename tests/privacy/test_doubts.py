"""What erasure cannot settle stays, is listed, and is the operator's to settle."""

import json

import pytest

from puller.cli import erasure
from puller.core.store import privacy
from testkit import trade
from testkit.flows import ADA, BO, add, events, item, leads, rule, run

GONE = {"[erased]": True}
BY_ANY = '{ email = "$.email", phone = "$.phone", id = "$.ref" }'
PHONE, STAFF, DAY = "+12025550101", "+12025550199", 86_400


def call(phone, said):
    return {"from": phone, "to": STAFF, "transcript": said}


def kinds(store):
    return store.column("SELECT DISTINCT kind FROM puller.erasure_doubts")


def export(store, tmp_path, key):
    store.ok("export", key, "--out", tmp_path / "lead.json")
    return (tmp_path / "lead.json").read_text()


@pytest.fixture
def calls(store, n8n, apply):
    """Ada and Bo are leads. Ada is erased, and a workflow without rules has a call of each."""
    apply(rule(key=BY_ANY))
    n8n.add(items=[{"email": ADA, "phone": PHONE}, {"email": BO, "phone": "+12025550102"}])
    n8n.add(workflow="calls", items=[call(PHONE, "I am ill"), call("+12025550102", "I am well")])
    store.tick()
    return store.ok("forget", ADA, "--yes")


def test_it_says_so_lists_the_place_without_its_data_and_removes_it_when_told(
    store, calls, postgres
):
    assert ("until you decide: 1 place" in calls, "Not finished: 1 place" in calls) == (True, True)
    assert "Erased." not in calls
    assert store.items(2)[0] == call("[erased]", "I am ill")
    [listed] = store.rows("SELECT * FROM puller.erasure_doubts")
    assert (listed["workflow_id"], listed["node"], listed["path"]) == ("calls", "Work", "$")
    assert postgres.data(store.dsn).count("I am ill") == 1
    [alarm] = store.alarms("erasure_unfinished")
    assert store.cli("ack", alarm["id"]).exit_code == 1

    shown = store.ok("forget", "--review")
    assert (listed["kind"] in shown, '$.transcript = "I am ill"' in shown) == (True, True)
    assert "has no kind" in store.cli("forget", "--review", "--goes", "nope").output
    assert "Nothing is in doubt" in store.ok("forget", "--review", "--goes", listed["kind"])
    assert ("I am ill" in postgres.data(store.dsn), store.alarms()) == (False, [])
    assert store.items(2)[1] == call("+12025550102", "I am well")
    assert "Not finished" in store.ok("forget", BO, "--yes")  # the answer was not kept


def test_a_place_that_stays_is_not_asked_about_again(store, calls):
    store.ok("forget", "--stays", *kinds(store))
    store.backfill()
    assert (store.items(2)[0]["transcript"], store.alarms()) == ("I am ill", [])


def test_a_kept_answer_serves_exports_erasures_and_pulls_until_it_is_taken_back(
    store, n8n, calls, tmp_path, monkeypatch
):
    before = export(store, tmp_path, BO)
    assert ("I am well" in before, json.loads(before)["places_in_doubt"]) == (False, 1)
    [kind] = kinds(store)
    monkeypatch.setattr(erasure, "is_terminal", lambda: True)
    store.ok("forget", "--review", input="goes\ny\n")
    assert "I am well" in export(store, tmp_path, BO)
    assert "Erased." in store.ok("forget", BO, "--yes")
    later = n8n.add(workflow="calls", items=[call(PHONE, "Me again")])
    store.tick()
    assert {each["transcript"] for id in (2, later) for each in store.items(id)} == {"[erased]"}

    store.ok("forget", "--ask-again", kind)
    n8n.add(workflow="calls", items=[call(PHONE, "And again")])
    store.tick()
    assert kinds(store) == [kind]


def test_a_doubt_ends_with_its_payload(store, calls):
    store.conn.execute("UPDATE puller._executions SET stopped_at = '2020-01-01'")
    store.set("keep_payloads", "1 day")
    assert (privacy.expire_payloads(store), kinds(store)) == (True, [])


def test_a_number_that_merely_equals_their_id_is_untouched(store, n8n, apply):
    apply(rule(key=BY_ANY))
    n8n.add(items=[{"email": ADA, "ref": 9021045}])
    invoice, paid = {"invoice": 9021045, "company": "Tarn Ltd"}, {"paid": True, "by": "Bo"}
    add(
        n8n,
        workflow="bills",
        Work=run(0, [item(**invoice)]),
        Pay=run(1, [item(**paid)], after=["Work"]),
    )
    store.tick()
    assert "Not finished" in store.ok("forget", ADA, "--yes")
    assert (store.items(1), store.items(2), store.items(2, "Pay")) == ([GONE], [invoice], [paid])


@pytest.mark.parametrize(("name", "days"), [("Pia Quill", 0), (None, 365)])
def test_an_event_with_only_their_phone_and_another_name_or_date_is_in_doubt(
    store, n8n, apply, tmp_path, name, days
):
    apply(rule(key=BY_ANY, rest='fields.about = "$.about"'))
    other = {"phone": PHONE, "name": name, "about": "windows"}
    rows = [{"email": ADA, "phone": PHONE, "name": "Ada Quill"}, {"phone": PHONE, "name": "ADA"}]
    add(n8n, second=-400 * DAY, Work=run(-400 * DAY, [item(**row) for row in rows]))
    add(n8n, second=(days - 400) * DAY + 9, Work=run((days - 400) * DAY + 9, [item(**other)]))
    store.tick()
    exported = export(store, tmp_path, ADA)
    assert ("windows" in exported, json.loads(exported)["events_in_doubt"]) == (False, 1)

    assert "puller split" in store.ok("forget", ADA, "--yes")
    assert (store.items(1), store.items(2)) == ([GONE, GONE], [other | {"phone": "[erased]"}])
    store.ok("forget", "--goes", *kinds(store))
    assert (store.items(2)[0]["about"], leads(store)) == ("[erased]", {})


def test_the_preview_names_what_it_keeps_and_why(store, n8n, apply, postgres):
    apply(rule(key=BY_ANY))
    same = {"phone": PHONE, "ref": "CRM-00017"}
    n8n.add(items=[{"email": ADA, **same}, {"email": "aad@example.com", **same}, {"phone": PHONE}])
    store.tick()
    said = store.ok("forget", ADA, "--yes")
    assert "Will be kept: id CRM-00017, as it is shared with aad@example.com" in said
    assert (
        "Will be kept: phone 12025550101, as it is shared with 12025550101, aad@example.com" in said
    )
    said = store.ok("forget", "aad@example.com", "--yes")
    assert ("Will be erased: id CRM-00017" in said, "Will be kept: phone 12025550101" in said) == (
        True,
        True,
    )
    store.ok("forget", PHONE, "--yes")
    assert [each for each in ("5550101", "CRM-00017") if each in postgres.data(store.dsn)] == []


def test_an_agent_who_is_erased_takes_only_their_address_from_callers(store, n8n, apply):
    apply(rule(key='{ phone = "$.phone" }'))
    callers = [{"phone": f"+1202555010{n}", "user_email": ADA, "about": "roof"} for n in (1, 2)]
    n8n.add(items=callers[:1])
    waiting = n8n.add("waiting", items=callers[1:])
    store.tick()
    assert "Erased." in store.ok("forget", ADA, "--yes")
    n8n.end(waiting)
    store.tick()
    assert store.items(1) + store.items(2) == [
        each | {"user_email": "[erased]"} for each in callers
    ]
    assert events(store) == [("12025550101", "seen"), ("12025550102", "seen")]


def test_a_split_keeps_the_other_person_on_the_phone_a_lead(store, n8n, apply):
    apply(rule(key=BY_ANY))
    pia = {"phone": PHONE, "name": "Pia Quill"}
    n8n.add(items=[{"email": ADA, "phone": PHONE, "name": "Ada Quill"}, pia])
    store.tick()
    store.ok("split", PHONE, input="y\n")
    assert "Erased." in store.ok("forget", ADA, "--yes")
    assert (store.items(1), list(leads(store))) == ([GONE, pia], ["12025550101"])


def test_a_review_for_one_client_neither_shows_nor_settles_anothers_places(store, n8n, apply):
    for second, client in enumerate(["sunny", "apex"]):
        trade.tag(n8n, client, client)
        parent = add(n8n, workflow=client, second=second, Work=run(second, [item()]))
        said = run(second, [item(**call(PHONE, f"I called {client}"))])
        id = add(n8n, workflow="shared", second=second, Work=said, fields={"mode": "integrated"})
        n8n.executions[id]["data"]["parentExecution"] = {
            "executionId": str(parent),
            "workflowId": client,
        }
    apply("rule = []\n" + trade.clients("sunny", "apex"))
    store.catch_up()
    store.ok("forget", PHONE, "--yes")
    [kind] = kinds(store)

    assert "I called apex" not in store.ok("forget", "--review", "--client", "sunny")
    refused = store.cli("forget", "--review", "--client", "sunny", "--goes", kind)
    assert (refused.exit_code, "Review it without --client" in refused.output) == (1, True)
    assert store.items(id) == [call("[erased]", "I called apex")]
