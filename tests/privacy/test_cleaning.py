"""A change of the redaction reaches what is already stored."""

import pytest

from testkit.flows import ADA, leads, rule

NUMBER = "078-05-1120"


@pytest.mark.parametrize("host", ["plpy", "psycopg"])
def test_a_new_secret_name_is_removed_from_payloads_definitions_errors_and_events(
    store, n8n, apply, postgres
):
    apply(rule(rest='fields = { number = "$.ssn", city = "$.city" }'))
    n8n.add(items=[{"email": ADA, "ssn": NUMBER, "city": "Oslo"}])
    failed = n8n.executions[n8n.add("error")]
    failed["workflowData"]["nodes"][1]["parameters"] = {"ssn": "219-09-9999"}
    failed["data"]["resultData"]["error"]["message"] = "219-09-9999 is unknown"
    store.tick()
    logged = store.value("SELECT count(*) FROM puller.events WHERE lead_key IS NOT NULL")

    store.ok("config", "set", "secret_names", "ssn")
    store.tick()
    dump = postgres.data(store.dsn)
    assert (NUMBER in dump, "219-09-9999" in dump) == (False, False)
    assert leads(store, "fields") == {ADA: {"number": "[redacted]", "city": "Oslo"}}
    assert store.value("SELECT count(*) FROM puller.events WHERE lead_key IS NOT NULL") == logged
    assert store.value("SELECT count(*) FROM puller.events WHERE type = 'events.redacted'") == 1


def test_keep_names_exempts_a_name(store, n8n):
    store.ok("config", "set", "keep_names", "Access Token")
    n8n.add(items=[{"access_token": "a1b2c3d4e5f6g7h8", "password": "a9b8c7d6e5f4"}])
    store.tick()
    assert store.items(1) == [{"access_token": "a1b2c3d4e5f6g7h8", "password": "[redacted]"}]
