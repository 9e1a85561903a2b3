"""The example workflow that asks the console whether a phone has been seen, on a real n8n."""

import json
import secrets
from datetime import UTC, datetime

import pytest
import requests

from testkit.console import OPERATOR, serving
from testkit.flows import ADA, BO, CY, rule
from testkit.standard_workflow import node, outputs
from testkit.store import ROOT

pytestmark = pytest.mark.n8n

ADAS_SPELLINGS = [
    *("+447700900123", "+44 7700 900123", "07700 900123", "0044 7700-900-123", 447700900123),
    *("+44 (0)7700 900123", "tel:+447700900123", " (07700) 900 123 "),
]
SHARED, UNKNOWN = "07700 900307", "07700 900124"
PEOPLE = [
    {"email": ADA, "phone": "07700 900123"},
    {"email": BO, "phone": "+44 7700 900307"},
    {"email": CY, "phone": "07700900307"},
]


def published(n8n, last_node):
    """A webhook that hands each of its rows to a node. Gives its id, and a function to post."""
    path = secrets.token_hex(8)
    answers = {"responseMode": "lastNode", "responseData": "allEntries"}
    nodes = [
        node("Hook", "webhook", 2, httpMethod="POST", path=path, **answers),
        node("Rows", "splitOut", 1, fieldToSplitOut="body.rows"),
        last_node,
    ]
    connections = {"Hook": outputs("Rows"), "Rows": outputs(last_node["name"])}
    workflow_id = n8n.create_workflow(
        {"name": path, "nodes": nodes, "connections": connections, "settings": {}}
    )

    def post(rows):
        with requests.Session() as session:
            session.trust_env = False
            return session.post(n8n.webhook_url(path), json={"rows": rows}, timeout=60)

    return workflow_id, post


def caller_of_example(n8n, console, token):
    """Imports the example and calls it, as docs/json.md says."""
    kind = "httpBearerAuth"
    made = n8n.rest("POST", "/credentials", {"name": kind, "type": kind, "data": {"token": token}})
    example = json.loads((ROOT / "examples/phone-seen-before/workflow.json").read_text())
    request = example["nodes"][1]
    request["credentials"] = {kind: {"id": made["id"], "name": made["name"]}}
    request["parameters"]["url"] = f"{console.url}/search"
    workflow_id = n8n.create_workflow(example, active=n8n.version > 1)
    chosen = {"__rl": True, "mode": "id", "value": workflow_id}
    _, post = published(n8n, node("Check", "executeWorkflow", 1.2, workflowId=chosen))
    return lambda *phones: post([{"phone": phone} for phone in phones])


def test_it_knows_a_phone_in_any_spelling_as_of_the_last_pull(real_n8n, new_store, rules_file):
    store = new_store()
    store.add_source(real_n8n)
    saved = {"values": [{"key": "campaign", "value": "Spring sale"}]}
    intake, come_in = published(real_n8n, node("Work", "executionData", 1, dataToSave=saved))
    key = '{ email = "$.email", phone = "$.phone" }'
    store.ok("rules", "apply", rules_file('country = "GB"\n' + rule(key=key, workflow=intake)))

    def pull_until(leads):
        def has_them():
            store.catch_up()
            return store.value("SELECT count(*) FROM puller.leads") == leads

        real_n8n.until(has_them, f"{leads} leads")

    come_in(PEOPLE).raise_for_status()
    before_the_pull = datetime.now(UTC)
    pull_until(3)
    [hit] = json.loads(store.ok("find", "campaign=spring sale", "--json"))
    assert (hit["found_in"], hit["match"]) == ("custom data: campaign", "Spring sale")

    with serving(store.dsn) as console:
        ask = caller_of_example(real_n8n, console, OPERATOR)
        answers = ask(*ADAS_SPELLINGS, UNKNOWN, SHARED).json()
        assert [(a["phone"], a["seen"], sorted(a["leads"]), a["is_shared"]) for a in answers] == [
            *((str(phone), True, [ADA], False) for phone in ADAS_SPELLINGS),
            (UNKNOWN, False, [], False),
            (SHARED, True, [BO, CY], True),
        ]
        assert before_the_pull < datetime.fromisoformat(answers[0]["as_of"]) < datetime.now(UTC)
        assert not answers[0]["is_out_of_date"]

        # To be asked about does not make a phone seen. To come in does, but only after a pull.
        store.catch_up()
        come_in([{"email": "di@example.com", "phone": UNKNOWN}]).raise_for_status()
        assert not ask(UNKNOWN).json()[0]["seen"]
        pull_until(4)
        assert ask(UNKNOWN).json()[0]["leads"] == ["di@example.com"]

        store.pass_time("1 day")
        assert ask(UNKNOWN).json()[0]["is_out_of_date"]
        # Neither may pass for "not seen".
        assert ask("").status_code == 500
        assert caller_of_example(real_n8n, console, "a-wrong-token")(UNKNOWN).status_code == 500
