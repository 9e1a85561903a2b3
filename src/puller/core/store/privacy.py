"""Erasure, cleaning and expiry."""

from collections.abc import Iterable

from ..database import Database, Ids, Row, Texts
from .archive import Archived


def get_tombstones(db: Database, known_version: int | None) -> Row | None:
    result: Row | None = db.call("get_tombstones", known_version=known_version)
    return result


def readmit(db: Database, *, erasures: Iterable[int], lift: bool) -> None:
    db.call("readmit", erasures=Ids(erasures), lift=lift)


def rewrite_executions(db: Database, *, executions: list[Row], payloads: str) -> list[int]:
    result: list[int] = db.call("rewrite_executions", executions=executions, payloads=payloads)
    return result


def rewrite_events(db: Database, *, events: list[Row], audit_type: str | None) -> None:
    db.call("rewrite_events", events=events, audit_type=audit_type)


def list_definitions(db: Database, *, after: str, unless_redaction: str | None) -> list[Row]:
    result: list[Row] = db.call("list_definitions", after=after, unless_redaction=unless_redaction)
    return result


def rewrite_definition(
    db: Database, source: str, *, digest: str, definition: Row, redaction: str | None
) -> None:
    db.call(
        "rewrite_definition",
        source=source,
        digest=digest,
        definition=definition,
        redaction=redaction,
    )


def find_candidates(db: Database, *, terms: Iterable[str], identifiers: Iterable[str]) -> list[int]:
    result: list[int] = db.call(
        "find_candidates",
        terms=Texts(terms),
        identifiers=Texts(identifiers),
    )
    return result


def list_names(db: Database) -> list[str | None]:
    result: list[str | None] = db.call("list_names")
    return result


def replace_name(db: Database, *, old: str, new: str) -> None:
    db.call("replace_name", old=old, new=new)


def forget(
    db: Database,
    *,
    lead_key: str | None,
    fingerprints: Iterable[str],
    identifiers: Iterable[str],
    event_ids: Iterable[int],
    archive_ids: Iterable[int],
    planned_revision: int,
) -> None:
    db.call(
        "forget",
        lead_key=lead_key,
        fingerprints=Texts(fingerprints),
        identifiers=Texts(identifiers),
        event_ids=Ids(event_ids),
        archive_ids=Ids(archive_ids),
        planned_revision=planned_revision,
    )


def request_erasure(db: Database, archive_ids: Iterable[int]) -> None:
    db.call("request_erasure", archive_ids=Ids(archive_ids))


def take_executions_to_erase(db: Database) -> list[Archived]:
    rows = db.call("take_executions_to_erase")
    return [Archived(**row) for row in rows]


def expire_payloads(db: Database) -> bool:
    result: bool = db.call("expire_payloads")
    return result


def is_identifier(db: Database, identifier: str) -> bool:
    result: bool = db.call("is_identifier", identifier=identifier)
    return result


def is_event_key(db: Database, identifier: str) -> bool:
    result: bool = db.call("is_event_key", identifier=identifier)
    return result
