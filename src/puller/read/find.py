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


def find(db: Psycopg, text: str, most: int) -> list[Hit]:
    """Newest first. An email, a phone or an id is found by the index, and other text by reading."""
    text = text.strip()
    if not text:
        raise PullerError("The text is empty. Give a value to look for.")
    # After an upgrade the index takes some time to catch up.
    is_indexed = db.value("SELECT behind + failed = 0 FROM puller.derivers WHERE name = 'search'")
    hits = _by_index(db, text, most) if is_indexed else []
    is_contact = any(
        reading.kind == "email" or (reading.kind == "phone" and len(reading.value) >= 10)
        for reading in keys.readings(text, ())
    )
    if is_indexed and (is_contact or (hits and keys.digits_of(text) and len(text) >= 5)):
        return hits
    return _by_reading(db, text, most)


def _by_index(db: Psycopg, text: str, most: int) -> list[Hit]:
    rows = db.rows(
        "SELECT source, execution_id, coalesce(workflow_name, workflow_id) AS workflow, status,"
        " started_at, url FROM puller.search(%s) LIMIT %s",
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
        " started_at, url FROM puller.executions"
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
