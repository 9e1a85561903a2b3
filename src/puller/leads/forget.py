"""Erase one person from the store. core/erase.py decides what goes from each payload."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ..core.derive import Trouble, read
from ..core.erase import ERASED, Eraser
from ..core.parse import dump
from ..hosts.psycopg import Psycopg
from . import archive

EXECUTIONS = (
    "SELECT source, execution_id, workflow_id, started_at::text, payload, error_message"
    " FROM puller._executions"
)


@dataclass(frozen=True)
class Erasure:
    """What erasing a person would remove, as of `planned_at`."""

    keys: set[str]  # the key, and the person's other emails and phones
    kept: set[str]  # those of them that another lead has too
    events: int
    executions: list[tuple[str, int]]
    planned_at: datetime


def plan(db: Psycopg, key: str) -> Erasure:
    """Reads the whole archive, so it holds no lock. `carry_out` catches up on what came since."""
    salt = db.call("_tombstones")["salt"]
    planned_at = db.value("SELECT clock_timestamp() FROM puller._lock()")
    own = archive.stream(
        db,
        f"{EXECUTIONS} WHERE (source, execution_id) IN"
        " (SELECT source, execution_id FROM puller.events WHERE lead_key = %s)",
        key,
    )
    keys = {key}.union(*(found for row in own for found in _keys(db, row) if found[0] == key))

    eraser = Eraser.of(salt, keys)
    quoting = [_id(row) for row in archive.stream(db, EXECUTIONS) if eraser.erase(_tree(row))]
    others = (found for row in _fetch(db, quoting) for found in _keys(db, row) if found[0] != key)
    kept = keys.intersection(alias for found in others for alias in found) - {key}
    if kept:
        keys -= kept
        eraser = Eraser.of(salt, keys)
        quoting = [_id(row) for row in _fetch(db, quoting) if eraser.erase(_tree(row))]
    events = db.value("SELECT count(*) FROM puller.events WHERE lead_key = ANY (%s)", list(keys))
    return Erasure(keys, kept, events, quoting, planned_at)


def carry_out(db: Psycopg, erasure: Erasure) -> None:
    with db.conn.transaction():
        eraser = Eraser.of(db.call("_tombstones")["salt"], erasure.keys)
        newer = db.rows(
            "SELECT source, execution_id FROM puller._executions WHERE stored_at >= %s",
            erasure.planned_at,
        )
        changed = 0
        for row in _fetch(db, [*erasure.executions, *map(_id, newer)]):
            if eraser.erase(tree := _tree(row)):
                changed += 1
                payload = tree["payload"] and dump(tree["payload"])
                identity = *_id(row), row["workflow_id"], row["started_at"]
                db.call("_erase_execution", *identity, payload, tree["error"]["message"])

        events = archive.stream(
            db,
            "SELECT position::text AS id, data AS tree FROM puller.events"
            " WHERE lead_key <> ALL (%s) AND data -> 'fields' <> '{}'",
            list(erasure.keys),
        )
        definitions = archive.stream(
            db, "SELECT digest::text AS id, definition AS tree FROM puller._definitions"
        )
        rewritten = [
            {row["id"]: row["tree"] for row in rows if eraser.erase(row["tree"])}
            for rows in (events, definitions)
        ]
        audit = {"events": erasure.events, "executions": changed}
        db.call("_forget", list(erasure.keys), eraser.fingerprints, *rewritten, audit)


def _keys(db: Psycopg, row: dict[str, Any]) -> Iterator[list[str]]:
    """For each item that a rule matches: its key, and then its other emails and phones."""
    for match in archive.matches_in(db, row["source"], row["payload"]) if row["payload"] else ():
        found: list[str] = []
        for candidate in match.rule["key"]:
            with suppress(Trouble):
                value = read(match, candidate)
                if value and value != ERASED and (not found or _is_contact(value)):
                    found.append(value)
        if found:
            yield found


def _is_contact(value: str) -> bool:
    return "@" in value or (value.isdecimal() and len(value) >= 7)


def _fetch(db: Psycopg, ids: list[tuple[str, int]]) -> Iterator[dict[str, Any]]:
    return archive.stream(
        db,
        f"{EXECUTIONS} WHERE (source, execution_id) IN"
        " (SELECT * FROM unnest(%s::text[], %s::bigint[]))",
        [source for source, _ in ids],
        [execution_id for _, execution_id in ids],
    )


def _id(row: dict[str, Any]) -> tuple[str, int]:
    return row["source"], row["execution_id"]


def _tree(row: dict[str, Any]) -> dict[str, Any]:
    """The message may have outlived its payload."""
    return {"payload": row["payload"], "error": {"message": row["error_message"]}}
