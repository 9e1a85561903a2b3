"""Find a lead by any of its identifiers, and read it."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ..core import keys
from ..core.errors import PullerError
from ..core.keys import Identifier
from ..hosts.psycopg import Psycopg


@dataclass(frozen=True)
class Shared:
    """An identifier that was seen behind several leads, and so is none of theirs."""

    kind: str
    value: str
    lead_keys: list[str]


@dataclass(frozen=True)
class Event:
    occurred_at: datetime
    type: str
    status: str | None
    fields: dict[str, Any]
    source: str
    execution_id: int
    url: str


@dataclass(frozen=True)
class Lead:
    lead_key: str
    status: str
    fields: dict[str, Any]
    first_seen_at: datetime
    last_event_at: datetime
    identifiers: list[Identifier]
    shared: list[Shared]
    events: list[Event]


def lead_key(db: Psycopg, identifier: str) -> str | None:
    key: str | None = db.value("SELECT puller.lead_key(%s)", identifier)
    return key


def find_lead(db: Psycopg, typed: str, guess_country: bool = True) -> str | None:
    """The one lead that this is an identifier of. Raises if it could be several.

    With `guess_country`, a phone also finds its one lead if only one has a country code.
    """
    if not typed.strip() or "\0" in typed:
        raise PullerError("The key is empty. Give an email address, a phone number or an id.")
    found = candidates(db, typed, guess_country)
    if len(found) > 1:
        raise PullerError(
            f'"{typed}" could be any of these leads: {", ".join(found[:5])}. Give one '
            "in full, or with its kind, as in phone:447700900123 or id:1041."
        )
    return next(iter(found), None)


def candidates(db: Psycopg, typed: str, guess_country: bool = True) -> list[str]:
    """The leads that this may be an identifier of."""
    readings = keys.readings(typed, ())
    exact = (lead_key(db, each) for each in (typed, *(reading.tagged for reading in readings)))
    found = {key for key in exact if key}
    if not found and guess_country:
        for reading in readings:
            if reading.kind == "phone" and not shared_identifiers(db, stored_readings(typed)):
                found |= set(leads_of_phones(db, keys.other_spellings(reading.value)).values())
    return sorted(found)


def stored_readings(typed: str) -> list[Identifier]:
    """All that the store may call what was typed, whatever country its rules name."""
    readings = keys.readings(typed, ())
    phones = (
        other for r in readings if r.kind == "phone" for other in keys.other_spellings(r.value)
    )
    return readings + [Identifier("phone", digits) for digits in phones]


def leads_of_phones(db: Psycopg, phones: Iterable[str]) -> dict[str, str]:
    rows = db.rows(
        "SELECT phone, key FROM unnest(%s::text[]) phone, puller.lead_key('phone:' || phone) key"
        " WHERE key IS NOT NULL",
        list(phones),
    )
    return {row["phone"]: row["key"] for row in rows}


def identifiers_of(db: Psycopg, key: str) -> list[Identifier]:
    rows = db.rows("SELECT kind, value FROM puller.identifiers WHERE lead_key = %s", key)
    order = ["email", "phone", "id"]
    return sorted((Identifier(**row) for row in rows), key=lambda i: (order.index(i.kind), i.value))


def shared_identifiers(db: Psycopg, among: Iterable[Identifier]) -> list[Shared]:
    wanted = set(among)
    rows = db.rows(
        "SELECT kind, value, lead_keys FROM puller.shared_identifiers WHERE value = ANY (%s)"
        " ORDER BY kind, value",
        [identifier.value for identifier in wanted],
    )
    return [Shared(**row) for row in rows if (row["kind"], row["value"]) in wanted]


def read_lead(db: Psycopg, key: str) -> Lead | None:
    rows = db.rows(
        "SELECT lead_key, status, fields, first_seen_at, last_event_at FROM puller.leads"
        " WHERE lead_key = %s",
        key,
    )
    events = db.rows(
        "SELECT occurred_at, type, data ->> 'status' AS status, data -> 'fields' AS fields, source,"
        " execution_id,"
        " url || '/workflow/' || workflow_id || '/executions/' || execution_id AS url,"
        " identifiers FROM puller.lead_events JOIN puller.sources USING (source)"
        " WHERE lead_key = %s ORDER BY timeline_order, source",
        key,
    )
    if not rows:
        return None
    seen = {
        Identifier.from_tagged(tagged) for event in events for tagged in event.pop("identifiers")
    }
    return Lead(
        **rows[0],
        identifiers=identifiers_of(db, key),
        shared=shared_identifiers(db, seen),
        events=[Event(**event) for event in events],
    )
