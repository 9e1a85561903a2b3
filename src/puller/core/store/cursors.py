"""How far each deriver has come, and where it failed."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from ..database import Database, Ids, Row, Texts


@dataclass(frozen=True)
class Cursor:
    deriver: str
    version: str
    reads: Literal["new", "history"]
    revision: int
    last_revision: int
    unfinished_steps: int
    suspect_revision: int


def register_derivers(db: Database, versions: dict[str, str]) -> None:
    db.call("register_derivers", versions=versions)


def get_cursors_behind(db: Database) -> list[Cursor]:
    rows = db.call("get_cursors_behind")
    return [Cursor(**row) for row in rows]


def claim_cursors(db: Database, cursors: list[Row]) -> list[str]:
    result: list[str] = db.call("claim_cursors", cursors=cursors)
    return result


def try_to_derive(db: Database, deriver: str) -> bool:
    result: bool = db.call("try_to_derive", deriver=deriver)
    return result


def pause_derivers(db: Database) -> None:
    db.call("pause_derivers")


def count_unfinished_step(db: Database, *, derivers: Iterable[str], reads: str, up_to: int) -> None:
    db.call("count_unfinished_step", derivers=Texts(derivers), reads=reads, up_to=up_to)


def move_cursor(
    db: Database, deriver: str, *, reads: str, revision: int, unfinished_steps: int
) -> None:
    db.call(
        "move_cursor",
        deriver=deriver,
        reads=reads,
        revision=revision,
        unfinished_steps=unfinished_steps,
    )


def record_derived(db: Database, deriver: str, *, ids: Iterable[int], incidents: list[Row]) -> None:
    db.call("record_derived", deriver=deriver, ids=Ids(ids), incidents=incidents)


def record_derive_failure(db: Database, deriver: str, *, id: int, error: str) -> None:
    db.call("record_derive_failure", deriver=deriver, id=id, error=error)


def get_derive_retries(
    db: Database, *, derivers: Iterable[str], limit: int
) -> list[tuple[str, int]]:
    result: list[tuple[str, int]] = db.call(
        "get_derive_retries", derivers=Texts(derivers), limit=limit
    )
    return result


def postpone_derive_retry(db: Database, deriver: str, *, id: int) -> None:
    db.call("postpone_derive_retry", deriver=deriver, id=id)


def record_follow_up(db: Database, name: str, *, error: str | None) -> None:
    db.call("record_follow_up", name=name, error=error)
