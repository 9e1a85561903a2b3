"""Find a lead by any of its identifiers, and read it."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple

from ..core import keys
from ..core.errors import PullerError
from ..core.keys import Identifier
from ..hosts.psycopg import Psycopg
from .clients import OF_CLIENT
from .clients import names as client_names


class LeadName(NamedTuple):
    """A lead's key is unique only within its client."""

    lead_key: str
    client: str = ""

    def __str__(self) -> str:
        return f"{self.lead_key} ({self.client})" if self.client else self.lead_key

    def command(self, name: str, *other_keys: str) -> str:
        """A command about this lead, to paste into a shell."""
        keys = [self.lead_key, *other_keys]
        client = ["--client", self.client] if self.client else []
        if any(key.startswith("-") for key in keys):
            return shlex.join(["puller", name, *client, "--", *keys])
        return shlex.join(["puller", name, *keys, *client])


@dataclass(frozen=True)
class Shared:
    """An identifier that was seen behind several leads, and so is none of theirs."""

    kind: str
    value: str
    lead_keys: list[str]
    client: str = ""


@dataclass(frozen=True)
class Event:
    occurred_at: datetime
    type: str
    status: str | None
    fields: dict[str, Any]
    source: str
    execution_id: int
    url: str
    submission_id: str | None
    workflow_name: str | None  # None to a client's role, for a shared workflow


@dataclass(frozen=True)
class Submission:
    id: str
    lead_key: str | None  # another lead's, if only a shared identifier or a reference ties them
    reference: str | None
    started_at: datetime
    status: str
    fields: dict[str, Any]
    cost: Decimal | None
    sold: bool
    net: Decimal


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
    client: str
    submissions: list[Submission]  # those that its events belong to, earliest first

    @property
    def name(self) -> LeadName:
        return LeadName(self.lead_key, self.client)

    @property
    def likely_same_person(self) -> list[str]:
        """The leads that have the same phone and the same id, as after a mistyped email."""
        phones, ids = (
            {key for each in self.shared if each.kind == kind for key in each.lead_keys}
            for kind in ("phone", "id")
        )
        both = phones & ids
        return sorted(both - {self.lead_key}) if self.lead_key in both else []


def lead_key(db: Psycopg, identifier: str) -> str | None:
    key: str | None = db.value("SELECT puller.lead_key(%s)", identifier)
    return key


def require_client(db: Psycopg, typed: str | None) -> str | None:
    """A client's name as the rules spell it. None means every client, and empty text no client."""
    if not typed:
        return typed
    names = client_names(db)
    for name in names:
        if name.casefold() == typed.strip().casefold():
            return name
    known = f"Choose from: {', '.join(names)}." if names else "The rules have no [[client]]."
    raise PullerError(f'There is no client "{typed}". {known}')


def find_lead(
    db: Psycopg, typed: str, client: str | None = None, guess_country: bool = True
) -> LeadName | None:
    """The one lead that this is an identifier of. Raises if it could be several.

    With `guess_country`, a phone also finds its one lead if only one has a country code.
    """
    if not typed.strip() or "\0" in typed:
        raise PullerError("The key is empty. Give an email address, a phone number or an id.")
    found = candidates(db, typed, client, guess_country)
    if len(clients := sorted({name.client for name in found})) > 1:
        options = " or ".join(f'--client "{name}"' for name in clients)
        raise PullerError(
            f'"{typed}" is a lead of several clients: {", ".join(map(str, found[:20]))}. '
            f"Add {options}."
        )
    if len(found) > 1:
        raise PullerError(
            f'"{typed}" could be any of these leads: {", ".join(map(str, found[:5]))}. Give one '
            "in full, or with its kind, as in phone:447700900123, id:1041 or id:1041@source:main."
        )
    return next(iter(found), None)


def candidates(
    db: Psycopg, typed: str, client: str | None = None, guess_country: bool = True
) -> list[LeadName]:
    """The leads that this may be an identifier of."""
    readings = keys.readings(typed, ())
    found = _leads_of(db, [typed, *(reading.tagged for reading in readings)], client)
    if not found and guess_country:
        for reading in readings:
            if reading.kind == "phone" and not shared_identifiers(
                db, stored_readings(typed), client
            ):
                phones = [f"phone:{digits}" for digits in keys.other_spellings(reading.value)]
                found |= _leads_of(db, phones, client)
    return sorted(found)


def _leads_of(db: Psycopg, identifiers: list[str], client: str | None) -> set[LeadName]:
    rows = db.named_rows(
        "SELECT lead_key, client FROM unnest(%(identifiers)s::text[]) given,"
        f" puller.find_leads(given) WHERE {OF_CLIENT}",
        {"identifiers": identifiers, "client": client},
    )
    return {LeadName(**row) for row in rows}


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


def identifiers_of(db: Psycopg, name: LeadName) -> list[Identifier]:
    rows = db.rows(
        "SELECT DISTINCT kind, value FROM puller.identifiers WHERE (lead_key, client) = (%s, %s)",
        *name,
    )
    order = ["email", "phone", "id"]
    return sorted((Identifier(**row) for row in rows), key=lambda i: (order.index(i.kind), i.value))


def shared_identifiers(
    db: Psycopg, among: Iterable[Identifier], client: str | None = None
) -> list[Shared]:
    wanted = set(among)
    rows = db.named_rows(
        "SELECT kind, value, lead_keys, client FROM puller.shared_identifiers"
        f" WHERE value = ANY (%(values)s::text[]) AND {OF_CLIENT} ORDER BY kind, value, client",
        {"values": [identifier.value for identifier in wanted], "client": client},
    )
    return [Shared(**row) for row in rows if (row["kind"], row["value"]) in wanted]


def read_lead(db: Psycopg, name: LeadName) -> Lead | None:
    rows = db.rows(
        "SELECT lead_key, status, fields, first_seen_at, last_event_at, client FROM puller.leads"
        " WHERE (lead_key, client) = (%s, %s)",
        *name,
    )
    if not rows:
        return None
    events = db.rows(
        "SELECT occurred_at, type, data ->> 'status' AS status, data -> 'fields' AS fields, source,"
        " execution_id, submission_id::text, (SELECT name FROM puller.workflows w"
        "  WHERE (w.source, w.workflow_id) = (e.source, e.workflow_id)) AS workflow_name,"
        " url || '/workflow/' || workflow_id || '/executions/' || execution_id AS url,"
        " identifiers FROM puller.lead_events e JOIN puller.sources USING (source)"
        " WHERE (lead_key, client) = (%s, %s) ORDER BY timeline_order, source",
        *name,
    )
    seen = {
        Identifier.from_tagged(tagged) for event in events for tagged in event.pop("identifiers")
    }
    submissions = db.rows(
        "SELECT id::text, lead_key, reference, started_at, status, fields, cost, sold, net"
        " FROM puller.submissions WHERE id = ANY (%s::uuid[]) ORDER BY started_at, id",
        list({event["submission_id"] for event in events} - {None}),
    )
    return Lead(
        **rows[0],
        identifiers=identifiers_of(db, name),
        shared=shared_identifiers(db, seen, name.client),
        events=[Event(**event) for event in events],
        submissions=[Submission(**row) for row in submissions],
    )
