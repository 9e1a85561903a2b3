"""Erasing any one lead of either recording, by any identifier, takes all of them and nobody else.

The suite draws a few. For every lead:
ERASURES=all scripts/test tests/privacy/test_erasing_any_lead.py
"""

import os
import random
import re

import pytest

from tests.leads import call_centre, network

HARD = [
    *(("call-centre", key) for key in ("isla.cawdrey@example.com", "447700900307")),
    ("call-centre", "callum_pemberly@example.com"),
]
EVERY = [("lead-network", key) for key in network.LEADS] + [
    ("call-centre", key) for key in call_centre.LEADS
]
DRAWN = EVERY if os.environ.get("ERASURES") == "all" else HARD + random.Random(10).sample(EVERY, 1)


def pattern(tagged):
    kind, _, value = tagged.partition(":")
    if kind == "phone":
        return r"[ ().-]{0,3}".join(value[-10:])
    # Behind a letter or a dot, it is the end of somebody else's address.
    return rf"(?i)(?<![a-z._]){re.escape(value)}" if kind == "email" else re.escape(value)


@pytest.mark.parametrize(("recording", "key"), DRAWN)
def test_no_identifier_is_left_and_every_other_lead_is_unchanged(pulled, postgres, recording, key):
    with pulled(recording) as store:
        others = call_centre.leads_in(store)
        identifiers = others.pop(key)["identifiers"]
        dump = postgres.data(store.dsn)
        assert all(re.search(pattern(each), dump) for each in identifiers)

        store.ok("forget", random.Random(key).choice(identifiers).partition(":")[2], "--yes")
        assert call_centre.leads_in(store) == others
        assert store.backfill()["events_written"] == 0
        assert call_centre.leads_in(store) == others
        dump = postgres.data(store.dsn)
        assert [each for each in identifiers if re.search(pattern(each), dump)] == []
        assert store.alarms("erased_person_seen") == []
