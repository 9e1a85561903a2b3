"""Erasure and export of what real services send. See services.py for the shapes.

Ada is erased. Bo is another lead, Cy is none, and Sam is on the staff.
"""

import json
import re
from collections import Counter

from testkit.flows import add, item, leads, rule, run

from .services import ADA, BO, CY, SHAPES, STAFF

BY_CONTACT = '{ email = "$.email", phone = "$.phone" }'
# Who stands in the shape, and how the workflow knows them.
SETTINGS = [
    (ADA, CY, "without a rule"),
    (ADA, CY, "read by a rule"),
    (BO, ADA, "read by a rule"),
    (BO, ADA, "made of a form"),
]


def marks(tree, who):
    """How often each value of a person occurs. That of their email is their first name."""
    first = who.first.lower()
    pattern = rf"\b{first}_[a-z]+|{who.last}|\b{first}(?=@|%40)|202\D{{0,2}}555\D?{who.line}"
    return Counter(re.findall(pattern, json.dumps(tree)))


def rule_for(name, key):
    paths = ", ".join(f"{kind} = '{path}'" for kind, path in key.items())
    return rule(name, workflow=name, key=f"{{ {paths} }}")


def send(n8n, second):
    """Gives the id and the items of each execution, by its shape and setting."""
    sent = {}
    for name, (make, key) in SHAPES.items():
        for who, other, how in SETTINGS:
            made = make(who, other)
            items = made if type(made) is list else [made]
            if not marks(items, ADA) or (how == "read by a rule" and not key):
                continue
            if how == "read by a rule" and len(items) > 1 and other is CY:
                continue  # that would make Cy a lead
            form = {"Form": run(second, [item(email=who.email)])} if how == "made of a form" else {}
            work = run(second + 1, [item(**each) for each in items], after=list(form))
            workflow = name if how == "read by a rule" else how
            id = add(n8n, workflow=workflow, second=second, **form, Work=work)
            sent[name, who.first, how] = id, items
    return sent


def test_strangers_stay_and_the_person_is_gone_or_in_doubt(store, n8n, apply, tmp_path, postgres):
    n8n.add(items=[{"email": who.email, "phone": who.phone} for who in (ADA, BO)])
    sent = send(n8n, 0)
    rules = [rule(key=BY_CONTACT), rule("asked", "Form", workflow="made of a form")]
    rules += [rule_for(name, key) for name, (_, key) in SHAPES.items() if key]
    apply('country = "US"\n' + "".join(rules))
    store.catch_up()

    store.ok("export", ADA.email, "--out", tmp_path / "ada.json")
    export = json.loads((tmp_path / "ada.json").read_text())
    exported = {each["execution_id"]: each for each in export["executions"]}
    said = store.ok("forget", ADA.email, "--yes")
    assert re.findall(r"Will be erased: \w+ (\S+),", said) == [ADA.email, ADA.phone[1:]]
    assert ("Not finished" in said, "Erased." in said) == (True, False)
    later = send(n8n, 3600)
    store.catch_up()
    doubts = store.rows("SELECT execution_id, kind FROM puller.erasure_doubts")
    in_doubt = {each["execution_id"] for each in doubts}

    faults = []
    for case, (id, items) in sent.items():
        left, given, later_id = store.items(id), exported.get(id), later[case][0]
        is_her_mail = case[:2] in (("gmail", "Ada"), ("gmail_simplified", "Ada"))  # Cy is in copy
        strangers = [BO] if is_her_mail else [BO, CY]
        identifiers = {each for each in marks(items, ADA) if each == "ada" or ADA.line in each}
        removed = (marks(items, ADA) - marks(left, ADA)).keys() - identifiers
        found = {
            "a stranger's was erased": any(marks(items, s) != marks(left, s) for s in strangers),
            "a stranger's was exported": any(marks(given, each) for each in strangers),
            "hers stays, and is not listed": marks(left, ADA) and id not in in_doubt,
            "her identifier stays": identifiers & marks(left, ADA).keys(),
            "erased, and not exported": removed - marks(given, ADA).keys(),
            "a later pull differs": store.items(later_id) != left
            or (later_id in in_doubt) != (id in in_doubt),
        }
        faults += [(*case, fault) for fault, is_so in found.items() if is_so]
    assert faults == []
    # Calling everything doubtful would pass the above.
    assert sum(id not in in_doubt for id, _ in sent.values()) > len(sent) / 4

    kinds = {each["kind"] for each in doubts}
    store.ok("forget", "--review", *(word for kind in kinds for word in ("--goes", kind)))
    assert re.findall(r"\bada_[a-z]+|\bada@|Quill|5550101", postgres.data(store.dsn)) == []
    assert set(leads(store)) == {BO.email}
    # The rows of other people were no part of the question.
    for name in ("pipedrive_list", "whatsapp_batch", "slack_history", "zendesk_list", "calendly"):
        id, items = sent[name, "Bo", "made of a form"]
        assert marks(store.items(id), BO) == marks(items, BO), name


def test_an_agent_who_is_erased_takes_nothing_of_the_leads(store, n8n, apply):
    rules, sent = 'country = "US"\n', {}
    for name, (make, key) in SHAPES.items():
        if key and type(made := make(BO, ADA)) is dict and STAFF.email in json.dumps(made):
            rules += rule_for(name, key)
            sent |= {n8n.add(workflow=each, items=[made]): made for each in (name, "no rule")}
    apply(rules)
    store.catch_up()
    store.ok("forget", STAFF.email, "--yes")
    for id, made in sent.items():
        [left] = store.items(id)
        assert (marks(left, BO), marks(left, ADA)) == (marks(made, BO), marks(made, ADA))
        assert STAFF.email not in json.dumps(left)


def test_another_client_keeps_the_same_person(store, n8n, apply, tmp_path):
    names = ("calendly", "hubspot_v1", "pipedrive", "whatsapp", "gmail")
    rules, sent = 'country = "US"\n', {}
    for client in ("sunny", "apex"):
        workflows = [f"{client} {name}" for name in names]
        for name, workflow in zip(names, workflows, strict=True):
            make, key = SHAPES[name]
            sent[n8n.add(workflow=workflow, items=[make(ADA, BO)])] = client, [make(ADA, BO)]
            rules += rule_for(workflow, key)
        n8n.add(workflow=client, items=[{"email": ADA.email, "phone": ADA.phone}])
        rules += rule(client, workflow=client, key=BY_CONTACT)
        rules += f'[[client]]\nname = "{client}"\nworkflows = {json.dumps([client, *workflows])}\n'
    apply(rules)
    store.catch_up()

    store.ok("export", ADA.email, "--client", "sunny", "--out", tmp_path / "ada.json")
    assert "apex" not in (tmp_path / "ada.json").read_text()
    store.ok("forget", ADA.email, "--client", "sunny", "--yes")
    for id, (client, items) in sent.items():
        assert (store.items(id) == items) is (client == "apex")
    assert store.column("SELECT client FROM puller.leads") == ["apex"]


def test_what_only_stands_near_their_contact_is_not_taken_for_it(store, n8n, apply):
    """HubSpot notes who set the email, and a form may ask for the area code apart."""
    email = {"value": ADA.email, "versions": [{"value": ADA.email, "source-id": STAFF.email}]}
    apply('country = "US"\n' + rule(key='{ email = "$.email.value" }'))
    n8n.add(items=[{"email": email, "phone": {"area": "202", "number": "555-0101"}}])
    others = [{"to": STAFF.email, "note": "Pay day"}, {"area": "303", "phone": "555-0101"}]
    n8n.add(workflow="office", items=others)
    store.tick()
    assert "Will be kept: phone 5550101, as it may lack" in store.ok("forget", ADA.email, "--yes")
    assert store.items(2) == others


def test_a_referrers_name_in_another_leads_form_is_in_doubt(store, n8n, apply):
    apply(rule())
    form = {"email": "bo@example.com", "name": "Bo Reed", "referrer_name": "A. Quill"}
    n8n.add(items=[{"email": "ada@example.com"}])
    id = n8n.add(items=[form | {"referrerEmail": "ada@example.com"}])
    store.tick()
    assert "Not finished" in store.cli("forget", "ada@example.com", "--yes").output
    assert store.items(id) == [form | {"referrerEmail": "[erased]"}]
    [kind] = store.column("SELECT kind FROM puller.erasure_doubts")
    store.ok("forget", "--review", "--goes", kind)
    assert store.items(id) == [form | {"referrerEmail": "[erased]", "referrer_name": "[erased]"}]
