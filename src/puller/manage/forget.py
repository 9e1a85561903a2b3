"""Erase one person from the store. core/erase.py decides what goes from each payload."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, LiteralString

from ..core.errors import PullerError
from ..core.json_tree import dump
from ..core.privacy.erase import Eraser, Zone
from ..core.privacy.mentions import Tombstones
from ..hosts.psycopg import Psycopg
from . import aliases, archive

Id = tuple[str, int]
Row = dict[str, Any]

EXECUTIONS = (
    "SELECT source, execution_id, workflow_id, started_at::text, payload, error_message"
    " FROM puller._executions"
)


@dataclass(frozen=True)
class Erasure:
    """What erasing a person would remove, as of `planned_at`."""

    keys: set[str]  # the key, its other spellings, and the person's other emails and phones
    kept: set[str]  # those emails and phones that another lead has too
    events: int
    executions: list[Id]
    planned_at: datetime


def plan(db: Psycopg, key: str) -> Erasure:
    """Reads the whole archive, so it holds no lock. `carry_out` catches up on what came since."""
    planned_at = db.value("SELECT clock_timestamp() FROM puller._lock()")
    spellings = _lead_keys(db, {key})
    if not (spellings or aliases.is_contact(key) or archive.eraser(db).tombstones.knows(key)):
        raise PullerError(
            f'No lead has the key "{key}", and it is no email or phone. '
            "To see which lead is meant: puller find TEXT"
        )
    spellings.add(key)
    own = db.rows(
        "SELECT DISTINCT source, execution_id FROM puller.events WHERE lead_key = ANY (%s)",
        list(spellings),
    )
    known_as = _aliases(db, map(_id, own))
    keys = spellings.union(*(known_as.get(spelling, ()) for spelling in spellings))
    quoting = _quoting(db, keys, archive.stream(db, EXECUTIONS))

    others = {k: names for k, names in _aliases(db, quoting).items() if k not in spellings}
    theirs = _eraser(db, _lead_keys(db, keys).union(others, *others.values()) - spellings)
    if kept := set(filter(theirs.tombstones.knows, keys - spellings)):
        keys -= kept
        quoting = _quoting(db, keys, _fetch(db, quoting))
    return Erasure(keys, kept, _count_events(db, keys), quoting, planned_at)


def carry_out(db: Psycopg, erasure: Erasure) -> None:
    with db.conn.transaction():
        eraser = _eraser(db, erasure.keys)
        newer = db.rows(
            "SELECT source, execution_id FROM puller._executions WHERE stored_at >= %s",
            erasure.planned_at,
        )
        changed = 0
        for row in _fetch(db, [*erasure.executions, *map(_id, newer)]):
            if _erase(eraser, row):
                changed += 1
                identity = *_id(row), row["workflow_id"], row["started_at"]
                payload = row["payload"] and dump(row["payload"])
                db.call("_erase_execution", *identity, payload, row["error_message"])

        keys = _lead_keys(db, erasure.keys)
        events = _erased_trees(
            db,
            eraser,
            Zone.TEXT,
            "SELECT position::text AS id, data AS tree FROM puller.events"
            " WHERE lead_key IS NOT NULL AND (data ? 'status' OR data -> 'fields' <> '{}')",
        )
        definitions = _erased_trees(
            db,
            eraser,
            Zone.FRAME,
            "SELECT digest::text AS id, definition AS tree FROM puller._definitions",
        )
        audit = {"events": _count_events(db, keys), "executions": changed}
        db.call("_forget", list(keys), eraser.tombstones.fingerprints, events, definitions, audit)


def _eraser(db: Psycopg, keys: set[str]) -> Eraser:
    """Of these keys only."""
    stored = db.call("_tombstones")
    fingerprints = Tombstones.of(stored["salt"], keys).fingerprints
    return Eraser(stored["salt"], fingerprints, stored["key_fields"])


def _erase(eraser: Eraser, row: Row) -> bool:
    """The message may have outlived its payload, so the two are erased side by side."""
    tree = {**(row["payload"] or {}), "error": [row["error_message"]]}
    changed = eraser.erase(tree)
    [row["error_message"]] = tree.pop("error")
    row["payload"] = row["payload"] and tree
    return changed


def _erased_trees(db: Psycopg, eraser: Eraser, zone: Zone, query: LiteralString) -> Row:
    rows = archive.stream(db, query, batch=2000)
    return {row["id"]: row["tree"] for row in rows if eraser.erase(row["tree"], zone)}


def _quoting(db: Psycopg, keys: set[str], rows: Iterable[Row]) -> list[Id]:
    eraser = _eraser(db, keys)
    return [_id(row) for row in rows if _erase(eraser, row)]


def _lead_keys(db: Psycopg, keys: set[str]) -> set[str]:
    """The keys in the log that spell one of these, as a phone does without its country code."""
    tombstones = _eraser(db, keys).tombstones
    query = "SELECT DISTINCT lead_key FROM puller.events WHERE lead_key IS NOT NULL"
    in_log = (row["lead_key"] for row in archive.stream(db, query, batch=2000))
    return set(filter(tombstones.knows, in_log))


def _aliases(db: Psycopg, ids: Iterable[Id]) -> dict[str, set[str]]:
    """By lead key, as today's rules read these executions."""
    found: dict[str, set[str]] = {}
    for row in _fetch(db, list(ids)):
        for match in archive.matches_in(db, row["source"], row["payload"]):
            key, others = aliases.keys_of(match)
            if key:
                found.setdefault(key, set()).update(others)
    return found


def _count_events(db: Psycopg, keys: set[str]) -> int:
    query = "SELECT count(*) FROM puller.events WHERE lead_key = ANY (%s)"
    return int(db.value(query, list(keys)))


def _fetch(db: Psycopg, ids: list[Id]) -> Iterator[Row]:
    return archive.stream(
        db,
        f"{EXECUTIONS} WHERE (source, execution_id) IN"
        " (SELECT * FROM unnest(%s::text[], %s::bigint[]))",
        [source for source, _ in ids],
        [execution_id for _, execution_id in ids],
    )


def _id(row: Row) -> Id:
    return row["source"], row["execution_id"]
