"""Find a lead by its key, and executions by their text."""

import json
import re
from typing import Any
from unicodedata import normalize

from ..core import values
from ..core.errors import PullerError
from ..core.privacy.mentions import NATIONAL_DIGITS, PHONE, is_full_phone
from ..hosts.psycopg import Psycopg


def normalise(typed: str) -> str:
    """The key that a person most likely means by this text."""
    text = typed.strip().strip('<>"').removeprefix("mailto:").removeprefix("tel:")
    if "@" in text:  # perhaps as "Name <address>", or with a phone keyboard's apostrophe
        return values.email(text.rpartition("<")[2].replace("\u2019", "'")) or text
    return (values.phone(text) if PHONE.fullmatch(text) else None) or text


def find_key(db: Psycopg, typed: str) -> str | None:
    """The exact key if there is one. Or else the one that differs in case or country code."""
    key = normalise(typed)
    if not key:
        raise PullerError("The key is empty. Give an email address, a phone number or a text key.")
    forms = [typed.strip(), values.lower(typed), key, normalize("NFC", key), normalize("NFD", key)]
    for form in forms:
        if db.value("SELECT true FROM puller.events WHERE lead_key = %s LIMIT 1", form):
            return form
    national = key.lstrip("0")
    rows = db.rows(
        "SELECT DISTINCT lead_key FROM puller.events WHERE lower(lead_key) = lower(%s)"
        " OR %s AND lead_key ~ '^[0-9]{9,}$' AND abs(length(lead_key) - length(%s)) <= 3"
        " AND (lead_key LIKE '%%' || %s OR %s LIKE '%%' || ltrim(lead_key, '0'))",
        *(key, key.isdecimal() and len(national) >= 9, national, national, national),
    )
    if len(rows) > 1:
        keys = ", ".join(row["lead_key"] for row in rows[:5])
        raise PullerError(f'"{typed}" could be any of these leads: {keys}. Give one in full.')
    return rows[0]["lead_key"] if rows else None


def timeline(db: Psycopg, key: str) -> list[dict[str, Any]]:
    return db.rows(
        "SELECT occurred_at, type, data ->> 'status' AS status, data -> 'fields' AS fields,"
        " puller._link(url, workflow_id, execution_id) AS url"
        " FROM puller._lead_events JOIN puller.sources USING (source)"
        " WHERE lead_key = %s ORDER BY turn",
        key,
    )


def mentions(db: Psycopg, text: str, most: int) -> list[dict[str, Any]]:
    text = text.strip()
    if not text:
        raise PullerError("The text is empty. Give a value to look for.")
    patterns = [_in_any_case(json.dumps(text, ensure_ascii=False)[1:-1]), _in_any_case(text)]
    if is_full_phone(text):
        digits = "[ ().-]{0,3}".join((values.phone(text) or "")[-NATIONAL_DIGITS:])
        patterns = [f"{pattern}|{digits}(?![0-9])" for pattern in patterns]
    return db.rows(
        "SELECT source, execution_id, coalesce(name, workflow_id) AS workflow, status, started_at,"
        " puller._link(url, workflow_id, execution_id) AS url"
        " FROM puller._executions JOIN puller.workflows USING (source, workflow_id)"
        " JOIN puller.sources USING (source) WHERE payload::text ~ %s OR error_message ~ %s"
        " ORDER BY ran_at DESC, execution_id DESC LIMIT %s",
        *patterns,
        most,
    )


def _in_any_case(text: str) -> str:
    """Case is spelled out in the pattern, as the database's locale may know only ASCII."""
    return "".join(
        f"(?:{c.lower()}|{c.upper()}|{c})" if c.isalpha() else re.escape(c) for c in text
    )
