"""How much of an item goes with a person, for the shapes that people come in."""

import base64
import copy
import json

import pytest

from puller.core import keys
from puller.core.privacy.blanks import ERASED
from puller.core.privacy.erase import Eraser
from puller.core.privacy.terms import spellings
from puller.core.privacy.tombstones import Tombstones
from testkit.flows import ADA, BO, item, run

GONE = {ERASED: True}
KEYS = [ADA, "o'tarn+x@example.com", "renée@example.com", "a&b@example.com", "12025550101"]

SPELLINGS = [
    "Mail to ADA@EXAMPLE.COM.",
    f"Ada <{ADA}>",
    f"_{ADA}_",
    "/find?email=o%27tarn%2Bx%40example.com&page=1",
    "/go?next=%2Ffind%3Femail%3Dada%2540example.com",
    "Body=New+lead+ada%40example.com",
    "WHERE email = 'o''tarn+x@example.com'",
    "<td>o&#39;tarn+x@example.com</td>",
    r'400 - "{\"email\": \"\tren\\u00e9e@example.com\"}"',
    "rene\u0301e@example.com",
    "ada\u200b@example.com",
    "No mailbox a&b@example.com here",
    "Call (202) 555-0101 now",
    "2026-01-05 202 555 0101 1041",
    "tel:%2B12025550101",
    12025550101,
    "name=Ada&phone=%28202%29+555-0101",
    "/quote?tel=202+555+0101&zip=02139",
    "WHERE email LIKE '%ada@example.com%'",
    "Ada,Accountant,2025550101",
]
STRANGERS = ["nada@example.com", "n.ada@example.com", f"{ADA}.au", "+13025550101", "5550101"]
STRANGERS += ["Order no. 2025550101", "/track?invoice_id=2025550101", f"/find?to=bo+{ADA}"]


def answers(**fields):
    return {"answers": [{"name": name, "values": [value]} for name, value in fields.items()]}


SHAPES = {
    "row of a batch": (
        {
            "file": "a.csv",
            "rows": [{"email": ADA, "city": "Oslo"}, {"email": BO}, {"city": "Rome"}],
        },
        {"file": "a.csv", "rows": [GONE, {"email": BO}, {"city": "Rome"}]},
    ),
    "rows as cells": ({"rows": [["Ada", ADA], ["Bo", BO]]}, {"rows": [ERASED, ["Bo", BO]]}),
    "list of addresses": ({"to": [ADA, BO]}, {"to": [ERASED, BO]}),
    "list of numbers": ({"to": [2025550101, 2025550102]}, {"to": [ERASED, 2025550102]}),
    "people by address": ({ADA: {"age": 36}, BO: {"age": 7}}, {BO: {"age": 7}}),
    "form answers": (answers(name="Ada", email=ADA, phone="+4722000000"), GONE),
    "form answers by field": (
        {"answers": [{"field": {"id": 1}, "text": "Ada"}, {"field": {"id": 2}, "email": ADA}]},
        GONE,
    ),
    "somebody else's answers": (
        answers(email=BO, friend=ADA),
        {"answers": [{"name": "email", "values": [BO]}, {"name": "friend", "values": ERASED}]},
    ),
    "referrer": ({"email": BO, "referrer_email": ADA}, {"email": BO, "referrer_email": ERASED}),
    "referrer of a lead with only a phone": (
        {"phone": "2025550102", "ref_email": ADA},
        {"phone": "2025550102", "ref_email": ERASED},
    ),
    "sheet edit": ({"editor": BO, "value": "Call her", "row": {"Email": ADA}}, GONE),
    "note on another row": (
        {"column": "Notes", "value": f"Same as {ADA}", "row": {"Email": BO}},
        {"column": "Notes", "value": ERASED, "row": {"Email": BO}},
    ),
    "record with its owner": (
        {"email": ADA, "city": "Oslo", "owner": {"email": BO}},
        {"email": ERASED, "city": ERASED, "owner": {"email": BO}},
    ),
    "phone with an extension": ({"phone": "+1 202 555 0101 x12", "city": "Oslo"}, GONE),
    "lines of a file": ({"csv": f"Ada,{ADA}\nBo,{BO}"}, {"csv": f"{ERASED}\nBo,{BO}"}),
    "lines of phones": (
        {"csv": "Ada,2025550101\nBo,2025550102"},
        {"csv": f"{ERASED}\nBo,2025550102"},
    ),
    "shared line": ({"text": f"{ADA}, {BO} %00"}, {"text": f"{ERASED}, {BO} \ufffd"}),
    "JSON in text": (
        {"raw": json.dumps([{"email": ADA, "city": "Oslo"}, {"email": BO}])},
        {"raw": json.dumps([GONE, {"email": BO}])},
    ),
    "columns of an Aggregate node": (
        {"email": [ADA, BO], "city": ["Oslo", "Rome"], "tags": ["a"], "file": "a.csv"},
        {"email": [ERASED, BO], "city": [ERASED, "Rome"], "tags": ["a"], "file": "a.csv"},
    ),
    "columns with a gap": (
        {"email": [BO, ADA, "cy@example.com"], "city": ["Rome", "Oslo"]},
        {"email": [BO, ERASED, "cy@example.com"], "city": ["Rome", "Oslo"]},
    ),
    "a person with two addresses": ({"email": [ADA, "renée@example.com"], "city": "Oslo"}, GONE),
    "cells with only a phone": (
        {"values": [["Ada", 2025550101, ""], ["Bo", 2025550102, BO]]},
        {"values": [ERASED, ["Bo", 2025550102, BO]]},
    ),
    "bare phone beside a colleague": (
        {"ani": "2025550101", "agent_email": BO},
        {"ani": ERASED, "agent_email": BO},
    ),
    "number beside a stranger's record": (
        {"customer": {"email": BO}, "lines": [{"n": 2025550101}]},
        {"customer": {"email": BO}, "lines": [{"n": 2025550101}]},
    ),
    "people by phone": (
        {"2025550101": {"age": 36}, "2025550102": {"age": 7}},
        {"2025550102": {"age": 7}},
    ),
    "columns that may be out of step": (
        {"email": [ADA, BO], "city": ["Rome", "Bern"], "name": ["A", "B", "C"]},
        {"email": [ERASED, BO], "city": ["Rome", "Bern"], "name": ["A", "B", "C"]},
    ),
    "custom fields of somebody else": (
        {"email": BO, "custom": {"note": f"Sent by {ADA}", "budget": 5}, "by": {"email": ADA}},
        {"email": BO, "custom": {"note": ERASED, "budget": 5}, "by": GONE},
    ),
    "mail with an encoded link": (
        {"html": "<p>o'tarn+x@example.com</p>\n<a href='/stop?u=bo%40example.com'>"},
        {"html": f"{ERASED}\n<a href='/stop?u=bo%40example.com'>"},
    ),
    "namesake": (
        {"rows": [{"email": ADA, "name": "A Byron"}, {"email": BO, "name": "A Byron"}]},
        {"rows": [GONE, {"email": BO, "name": "A Byron"}]},
    ),
}


def eraser():
    terms = {term for key in KEYS for term in spellings(keys.readings(key, ())[0], ())}
    return Eraser(Tombstones.planned("salt", terms))


def erased(entry, node="Work"):
    entry = copy.deepcopy(entry)
    payload = {"data": {"resultData": {"runData": {node: [{"data": {"main": [[entry]]}}]}}}}
    eraser().erase_payload(payload)
    return payload["data"]["resultData"]["runData"][node][0]["data"]["main"][0][0]


@pytest.mark.parametrize("text", SPELLINGS)
def test_key_is_recognised_in_any_spelling(text):
    assert erased({"json": {"text": text, "city": "Oslo"}}) == {"json": GONE}


@pytest.mark.parametrize("text", STRANGERS)
def test_similar_key_is_left_alone(text):
    assert erased({"json": {"text": text}}) == {"json": {"text": text}}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_persons_part_goes_and_the_rest_stays(shape):
    before, after = SHAPES[shape]
    assert erased({"json": before, "pairedItem": 3}) == {"json": after, "pairedItem": 3}


def test_attachment_goes_with_its_item_or_when_it_quotes_the_person():
    file = {"mimeType": "text/csv", "data": base64.b64encode(f"Ada\n{ADA}".encode()).decode()}
    assert erased({"json": {"email": ADA}, "binary": {"cv": {"fileName": "cv"}}}) == {"json": GONE}
    assert erased({"json": {}, "binary": {"list": file}})["binary"]["list"]["data"] == ERASED


def test_node_named_like_a_part_of_an_item_keeps_its_runs():
    assert erased({"json": {"email": ADA}}, node="json") == {"json": GONE}


def test_what_a_node_named_after_the_person_made_of_their_item_goes():
    made = [item(street="1 Ada Lane")]
    runs = {"Work": [run(0, [item(email=ADA)])], f"Find {ADA}": [run(1, made, after=["Work"])]}
    eraser().erase_payload({"data": {"resultData": {"runData": runs}}})
    assert made[0]["json"] == GONE


def test_payload_nested_as_deep_as_the_archive_allows_is_erased():
    tree = {"email": ADA}
    for _ in range(780):
        tree = {"inner": tree}
    payload = {"json": tree}
    assert eraser().erase_payload(payload).changed
    assert payload == {"json": GONE}
