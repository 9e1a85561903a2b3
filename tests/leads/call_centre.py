"""The recorded call centre's right answers, and a store's answers in the same form."""

import gzip
import json

from testkit.store import ROOT

EXPECTED = json.loads(
    gzip.decompress((ROOT / "tests/recordings/call-centre/expected.json.gz").read_bytes())
)
LEADS = {lead["key"]: lead for lead in EXPECTED["leads"]}


def expected_identifiers(lead):
    kinds = {"email": "email", "phone": "phone", "crm_id": "id"}
    return sorted(
        f"{kinds[kind]}:{v}" for kind, values in lead["identifiers"].items() for v in values
    )


def leads_in(store):
    """By key: status, fields, events in order, and identifiers."""
    rows = store.rows(
        "SELECT lead_key, status, fields,"
        " ARRAY(SELECT type FROM puller.lead_events e WHERE e.lead_key = l.lead_key"
        "       ORDER BY timeline_order) AS events,"
        " ARRAY(SELECT kind || ':' || value FROM puller.identifiers i WHERE i.lead_key = l.lead_key"
        "       ORDER BY 1) AS identifiers FROM puller.leads l"
    )
    return {row.pop("lead_key"): row for row in rows}


def assert_as_expected(store):
    assert leads_in(store) == {
        key: {name: lead[name] for name in ("status", "fields", "events")}
        | {"identifiers": expected_identifiers(lead)}
        for key, lead in LEADS.items()
    }
