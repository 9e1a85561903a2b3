"""The recorded lead network's right answers, and a store's answers in the same form."""

import gzip
import json
import re
from datetime import datetime

from testkit.store import ROOT

RECORDING = ROOT / "tests/recordings/lead-network"
EXPECTED = json.loads(gzip.decompress((RECORDING / "expected.json.gz").read_bytes()))
LEADS = {lead["key"]: lead for lead in EXPECTED["leads"]}


def earlier_executions():
    lines = gzip.decompress((RECORDING / "earlier.jsonl.gz").read_bytes()).splitlines()
    return {int(execution["id"]): execution for execution in map(json.loads, lines)}


def assert_as_expected(store, without=()):
    wanted = {key: lead for key, lead in LEADS.items() if key not in without}
    rows = store.rows(
        "SELECT l.*, ARRAY(SELECT type FROM puller.lead_events e WHERE e.lead_key = l.lead_key"
        " ORDER BY occurred_at, execution_id, data -> 'order') AS events FROM puller.leads l"
    )
    compared = ("status", "fields", "events")
    assert {row["lead_key"]: [row[name] for name in compared] for row in rows} == {
        key: [lead[name] for name in compared] for key, lead in wanted.items()
    }
    for row in rows:
        earliest, latest = map(datetime.fromisoformat, LEADS[row["lead_key"]]["first_seen_between"])
        assert earliest <= row["first_seen_at"] <= latest


def traces(dump, key, phone, name):
    """The person's key, name and phone in a dump, in any case or phone format."""
    digits = r"[ ().-]{0,3}".join(phone[-10:])
    # Behind a letter or a dot, it is the end of somebody else's address.
    words = (rf"(?<![a-z._]){re.escape(text)}" for text in (key, name))
    return re.findall("|".join([*words, digits]), dump, re.I)
