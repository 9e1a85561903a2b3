"""Find the executions that mention a value."""

import json
import re
from dataclasses import dataclass
from datetime import datetime

from ..core import keys
from ..core.errors import PullerError
from ..hosts.psycopg import Psycopg


@dataclass(frozen=True)
class Hit:
    source: str
    execution_id: int
    workflow: str
    status: str
    started_at: datetime | None
    url: str
    id: int  # in puller.executions


def find(db: Psycopg, text: str, most: int) -> list[Hit]:
    """Newest first. An email, a phone or an id is found by the index, and other text by reading."""
    text = text.strip()
    if not text:
        raise PullerError("The text is empty. Give a value to look for.")
    has_index = _is_indexed(db)
    hits = _by_index(db, text, most) if has_index else []
    is_contact = any(
        reading.kind == "email" or (reading.kind == "phone" and len(reading.value) >= 10)
        for reading in keys.readings(text, ())
    )
    if has_index and (is_contact or (hits and keys.digits_of(text) and len(text) >= 5)):
        return hits
    return _by_reading(db, text, most)


def searched(db: Psycopg, typed: str, most: int) -> list[int]:
    """The ids of the newest executions that the index has for an email, a phone or an id."""
    return db.column("SELECT id FROM puller.search(%s) LIMIT %s", typed, most)


def mentioning(db: Psycopg, identifiers: list[keys.Identifier]) -> list[int]:
    """The ids of all executions that may mention one of these."""
    ids = db.column(
        "SELECT id FROM unnest(%s::text[]) typed, puller.search(typed)",
        [spelling for each in identifiers for spelling in (each.tagged, each.value)],
    )
    if not _is_indexed(db):
        ids += [hit.id for each in identifiers for hit in _by_reading(db, each.value, 10**9)]
    return sorted(set(ids))


def _is_indexed(db: Psycopg) -> bool:
    """After an upgrade, the index takes some time to catch up."""
    return bool(db.value("SELECT behind + failed = 0 FROM puller.derivers WHERE name = 'search'"))


def _by_index(db: Psycopg, text: str, most: int) -> list[Hit]:
    rows = db.rows(
        "SELECT source, execution_id, coalesce(workflow_name, workflow_id) AS workflow, status,"
        " started_at, url, id FROM puller.search(%s) LIMIT %s",
        *(text, most),
    )
    return [Hit(**row) for row in rows]


def _by_reading(db: Psycopg, text: str, most: int) -> list[Hit]:
    patterns = [_in_any_case(json.dumps(text, ensure_ascii=False)[1:-1]), _in_any_case(text)]
    if keys.TYPED_PHONE.fullmatch(text) and len(digits := keys.phone(text) or "") >= 10:
        any_format = "[ ().-]{0,3}".join(digits[-10:].lstrip("0"))
        patterns = [f"{pattern}|{any_format}(?![0-9])" for pattern in patterns]
    rows = db.rows(
        "SELECT source, execution_id, coalesce(workflow_name, workflow_id) AS workflow, status,"
        " started_at, url, id FROM puller.executions"
        " WHERE payload_json::text ~ %s OR error_message ~ %s"
        " ORDER BY started_at DESC, execution_id DESC LIMIT %s",
        *patterns,
        most,
    )
    return [Hit(**row) for row in rows]


def _in_any_case(text: str) -> str:
    """Case is spelled out in the pattern, as the database's locale may know only ASCII."""
    return "".join(
        f"(?:{c.lower()}|{c.upper()}|{c})" if c.isalpha() else re.escape(c) for c in text
    )
