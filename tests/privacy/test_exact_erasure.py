"""Erasure takes the whole person, and no stranger."""

import json

import pytest

from testkit.flows import ADA, BO, CY, add, events, failed_run, item, leads, rule, run

GONE = {"[erased]": True}
BY_ANY = '{ email = "$.email", phone = "$.phone", id = "$.ref" }'


@pytest.fixture
def pull(store, n8n, apply):
    """Applies a rule, and pulls one execution for each list of items."""

    def pull(*executions, key=BY_ANY, above="", workflow="w1"):
        apply(above + rule(key=key), "--force")
        ids = [n8n.add(workflow=workflow, items=items) for items in executions]
        store.tick()
        return ids[0]

    return pull


def test_a_near_match_is_never_taken(store, pull):
    pull(
        [{"ref": "0000000001"}, {"note": "ring 202-555-0101", "ref": "A-1"}], [{"to": "2025550101"}]
    )
    store.ok("forget", "2025550101", "--yes")
    assert set(leads(store)) == {"0000000001", "A-1"}
    assert store.items(2) == [GONE]


@pytest.mark.parametrize("word", ["email", "no", "42"])
def test_a_plain_word_goes_only_with_its_own_items_now_and_later(store, n8n, pull, word):
    stranger = {"email": BO, "consent": "no", "channel": "email", "product": {"ref": 42, "id": 42}}
    keyless = {"answer": word, word: "x"}
    pull([{"ref": word, "name": "Ada"}, stranger, keyless])
    store.ok("forget", word, "--yes")
    later = n8n.add(items=[{"ref": word, "name": "Ada"}, stranger, keyless])
    store.tick()
    assert store.items(1) == store.items(later) == [GONE, stranger, keyless]
    assert (events(store), store.alarms("erased_person_seen") != []) == ([(BO, "seen")] * 2, True)


@pytest.mark.parametrize(
    ("field", "erased", "stranger"),
    [
        ("ref", "00Q5e000001AbCd", "00Q5e000001Abcd"),
        ("ref", "10000012345", "20000012345"),
        ("phone", "+1 702 555 0101", "+91 70255 50101"),
        ("phone", "+91 70255 50101", "+1 702 555 0101"),
        ("email", ADA, f"mary_{ADA}"),
        ("email", ADA, f"jo-{ADA}"),
    ],
)
def test_a_similar_key_stays(store, n8n, pull, field, erased, stranger):
    theirs = [{field: stranger}, {"text": f"See {stranger} now"}]
    pull([{field: erased}, *theirs], theirs[1:])
    store.ok("forget", erased, "--yes")
    later = n8n.add(items=theirs)
    store.tick()
    assert (store.items(1), store.items(2), store.items(later)) == (
        [GONE, *theirs],
        theirs[1:],
        theirs,
    )
    assert len(leads(store)) == 1


def test_a_phone_that_is_anothers_order_number_stays_there(store, pull):
    orders = [{"email": BO, "number": 2025550101}, {"order_id": "2025550101", "total": 5}]
    pull([{"phone": "2025550101"}, *orders, {"email": CY, "friend_phone": "2025550101"}])
    store.ok("forget", "2025550101", "--yes")
    assert store.items(1) == [GONE, *orders, {"email": CY, "friend_phone": "[erased]"}]


@pytest.mark.parametrize("host", ["plpy", "psycopg"])
@pytest.mark.parametrize("own_key", [{"phone": "+12025550102"}, {"ref": "B-2"}])
def test_a_later_record_with_another_key_of_its_own_is_a_strangers(store, n8n, pull, own_key):
    pull([{"email": "info@example.com", "phone": "+12025550101"}])
    store.ok("forget", "info@example.com", "--yes")
    later = n8n.add(items=[{"email": "info@example.com", "name": "Bo Other", **own_key}])
    store.tick()
    assert store.items(later) == [{"email": "[erased]", "name": "Bo Other", **own_key}]
    assert (len(leads(store)), store.alarms()) == (1, [])


@pytest.mark.parametrize("typed", [ADA, "+1 202 555 0101", "CRM-00017"])
def test_any_identifier_takes_the_whole_person(store, pull, postgres, typed):
    first_call = [{"phone": "202-555-0101", "name": "Ada Lovelace", "ref": "CRM-00017"}]
    pull(
        first_call,
        [{"email": ADA, "phone": "(202) 555-0101"}],
        [{"ref": "CRM-00017"}],
        above='country = "US"',
    )
    output = store.ok("forget", typed, "--yes")
    assert (
        f"To erase: 12025550101, CRM-00017, {ADA}\n  3 events, and this person's part of 3 exec"
        in output
    )
    dump = postgres.data(store.dsn)
    assert [
        trace for trace in (ADA, "555-0101", "5550101", "CRM-00017", "Lovelace") if trace in dump
    ] == []


@pytest.mark.parametrize("node", ["Hook", "Work"])
def test_every_spelling_of_a_phone_goes_though_no_country_is_set(store, n8n, apply, node):
    apply(rule(node=node, key='{ phone = "$.phone" }'))
    form, later = [item(phone="0491 570 156", name="Ada")], [item(phone="+61491570156", name="Ada")]
    add(n8n, Hook=run(0, form), Work=run(1, later))
    sent = n8n.add(
        workflow="sms",
        items=[{"to": "+61 491 570 156"}, {"to": "0491570156"}, {"to": "+61491570157"}],
    )
    store.tick()
    store.ok("forget", *leads(store), "--yes")
    assert store.items(1, "Hook") == store.items(1) == [GONE]
    assert store.items(sent) == [GONE, GONE, {"to": "+61491570157"}]


@pytest.mark.parametrize(("question", "answer"), [("column_id", "string_value"), ("q", "a")])
@pytest.mark.parametrize("label", ["EMAIL", "f7"])
def test_answers_under_any_pair_of_names_go_as_a_whole(store, n8n, pull, question, answer, label):
    form = {"id": 7, "data": [{question: "NAME", answer: "Ada"}, {question: label, answer: ADA}]}
    pull([form], key=f"""{{ email = '$.data[*] ? (@.{question} == "{label}").{answer}' }}""")
    copy = n8n.add(workflow="no rule", items=[form])
    store.tick()
    store.ok("forget", ADA, "--yes")
    assert store.items(1) == [GONE]
    if label == "EMAIL":
        assert store.items(copy) == [GONE]


def test_an_item_that_gave_two_leads_their_keys_keeps_the_others_part(store, n8n, apply):
    apply(
        rule("buyer", key='{ email = "$.buyer.email" }')
        + rule("seller", key='{ email = "$.seller.email" }')
    )
    n8n.add(items=[{"buyer": {"email": ADA, "city": "Oslo"}, "seller": {"email": BO}}])
    store.tick()
    store.ok("forget", ADA, "--yes")
    assert store.items(1) == [{"buyer": GONE, "seller": {"email": BO}}]
    assert events(store) == [(BO, "seller")]


@pytest.mark.parametrize("text", [f"cv_{ADA}.pdf", f"/contacts/{ADA}.json", f"{ADA}_2026.csv"])
def test_an_address_inside_a_name_goes(store, n8n, pull, postgres, text):
    pull([{"email": ADA}], [{"file": text}])
    store.ok("forget", ADA, "--yes")
    n8n.add(items=[{"file": text}])
    store.tick()
    assert ADA not in postgres.data(store.dsn)


def test_an_address_in_the_name_of_a_workflow_or_node_goes_and_rules_keep_working(
    store, n8n, apply, postgres, hook
):
    store.set("alert_url", hook.url)
    node, name = f"Mail {ADA}", f"Leads for {ADA}"
    file = rule(node=node, key='{ email = "$.email", from = "Hook" }', workflow=name)

    def runs(email, status="success"):
        last = run(1, [item()], after=["Hook"]) if status == "success" else failed_run(1, "Hook")
        id = add(n8n, status, Hook=run(0, [item(email=email)]), **{node: last})
        n8n.workflows["w1"]["name"] = n8n.executions[id]["workflowData"]["name"] = name

    runs(ADA), runs(BO), runs("di@example.com", "error")
    store.tick()
    apply(file)
    store.ok("mute", store.alarms("execution_failed")[0]["id"], "--for", "1 hour")
    store.ok("forget", ADA, "--yes")
    assert ADA not in postgres.data(store.dsn)
    sent_before = len(hook.posts)

    runs(CY), runs("di@example.com", "error")
    apply(file)
    store.pass_time("2 hours")
    store.tick()
    assert ADA not in postgres.data(store.dsn) + json.dumps(hook.posts[sent_before:]).replace(
        "\\u200b", ""
    )
    assert (events(store), store.alarms()) == ([(BO, "seen"), (CY, "seen")], ["execution_failed"])


def test_a_stranger_keeps_an_event_whose_where_quoted_the_person(store, n8n, apply, postgres):
    apply(rule() + rule("referred", rest="""where = '$.note like_regex "@"'"""))
    n8n.add(items=[{"email": ADA}, {"email": BO, "note": f"Sent by {ADA}"}])
    store.tick()
    store.ok("forget", ADA, "--yes", "--force")
    n8n.add(items=[{"email": BO, "note": f"Sent by {ADA}"}])
    store.tick()
    assert sorted(events(store)) == [(BO, "referred")] * 2 + [(BO, "seen")] * 2
    assert ADA not in postgres.data(store.dsn)


def test_an_erasure_does_not_hand_a_shared_phone_to_the_other_lead(store, n8n, pull):
    phone = {"phone": "+12025550101"}
    pull([{"email": ADA, **phone}, {"email": BO, **phone}, phone])
    store.ok("forget", ADA, "--yes")
    n8n.add(items=[{"email": BO, **phone}])
    store.tick()
    assert set(leads(store)) == {BO, "12025550101"}


@pytest.mark.parametrize("host", ["plpy", "psycopg"])
def test_a_person_who_comes_back_is_kept_out_with_an_alarm_until_readmitted(store, n8n, pull):
    person = {"email": ADA, "phone": "+12025550101", "name": "Ada"}
    pull([person])
    store.ok("forget", ADA, "--yes")
    store.backfill()
    assert store.alarms() == []
    again = n8n.add(items=[person])
    store.tick()
    [alarm] = store.alarms("erased_person_seen")
    assert (alarm["summary"].endswith("execution 2."), store.items(again), leads(store)) == (
        True,
        [GONE],
        {},
    )

    assert "Nobody with the key" in store.cli("readmit", BO).output
    store.ok("readmit", "(202) 555-0101")
    store.backfill()
    assert (store.items(1), store.items(again)) == ([GONE], [person])
    assert (events(store), store.alarms()) == ([(ADA, "seen")], [])
    store.ok("forget", ADA, "--yes")
    store.backfill()
    assert (store.items(again), leads(store)) == ([GONE], {})


def test_events_whose_payloads_have_expired_lose_the_person(store, n8n, apply, postgres):
    apply(rule(rest='fields.note = "$.note"'))
    rows = [{"email": ADA}, {"email": BO, "note": f"Knows {ADA}"}]
    for row in rows:
        n8n.add(items=[row], started_at="2020-01-01T00:00:00.000Z")
    store.set("keep_payloads", "1 day")
    store.tick()
    store.ok("forget", ADA, "--yes")
    assert (leads(store, "fields"), ADA in postgres.data(store.dsn)) == (
        {BO: {"note": "Knows [erased]"}},
        False,
    )
    assert store.rows("SELECT * FROM puller.search(%s)", ADA) == []


def test_a_plain_id_that_was_read_from_a_large_sheet_takes_its_row(store, n8n, apply, tmp_path):
    rows = [{"no": n, "courriel": f"p{n}@example.com"} for n in range(30)]
    picked = run(1, [item(25, ok=True)], after=["Sheet"])
    id = add(n8n, Sheet=run(0, [item(**row) for row in rows]), Work=picked)
    apply(rule(key='{ id = "$.no", from = "Sheet" }'), "--force")
    store.tick()
    store.ok("export", "id:25", "--out", tmp_path / "lead.json")
    assert "p25@example.com" in (tmp_path / "lead.json").read_text()
    store.ok("forget", "id:25", "--yes")
    assert store.items(id, "Sheet") == [*rows[:25], GONE, *rows[26:]]
