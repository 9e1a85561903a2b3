"""The places that erasure has left in doubt, for an operator to settle."""

from dataclasses import dataclass
from typing import Any

from ..core.errors import PullerError
from ..core.json_tree import dig
from ..core.plurals import counted
from ..core.privacy.parts import Part
from ..core.privacy.person import Person, never
from ..core.privacy.spots import spots_of
from ..core.store import privacy
from ..hosts.psycopg import Psycopg
from ..read.clients import OF_CLIENT
from ..read.execution import read_payload


@dataclass(frozen=True)
class Kind:
    """A row of puller.erasure_doubts, with the number of places that have its kind."""

    kind: str
    workflow: str
    node: str
    path: str
    reason: str
    places: int


def open_kinds(db: Psycopg, client: str | None = None) -> list[Kind]:
    rows = db.named_rows(
        "SELECT kind, coalesce(workflow_name, workflow_id) AS workflow, node, path, reason,"
        f" count(*) AS places FROM puller.erasure_doubts WHERE {OF_CLIENT}"
        " GROUP BY 1, 2, 3, 4, 5 ORDER BY 2, 3, 4, 5",
        {"client": client},
    )
    return [Kind(**row) for row in rows]


def why_not_for_client(db: Psycopg, kind: str, client: str | None) -> str | None:
    """An answer settles all places of its kind. In a shared workflow, some are other clients'."""
    query = "SELECT count(*) FROM puller.erasure_doubts WHERE kind = %s AND client <> %s"
    if client is None or not (count := db.value(query, kind, client)):
        return None
    return (
        f"The kind {kind} also has {counted(count, 'place')} outside this client, and an answer "
        "holds for all its places. Review it without --client."
    )


def example(db: Psycopg, kind: str) -> tuple[int, list[tuple[str, Any]]]:
    """The newest place of a kind: n8n's id of its execution, and its values with their paths."""
    doubt = privacy.get_doubt(db, kind)
    message = db.value(
        "SELECT error_message FROM puller.executions WHERE id = %s", doubt["archive_id"]
    )
    spot = dig(spots_of(read_payload(db, doubt["archive_id"])[0], message), doubt["spot"])
    addresses = set(map(tuple, doubt["parts"]))
    parts = Part(spot.value, Person(never)).all() if spot else ()
    return doubt["execution_id"], [
        (spot.path_to(p.path), p.value) for p in parts if p.address in addresses
    ]


def answer(db: Psycopg, answers: dict[str, bool | None], keep: bool) -> None:
    """`answers` says for each kind whether its places go. None takes back a kept answer."""
    with db.conn.transaction():
        for kind, are_theirs in answers.items():
            view = "puller.erasure_answers" if are_theirs is None else "puller.erasure_doubts"
            if not db.named_rows(f"SELECT 1 FROM {view} WHERE kind = %(kind)s", {"kind": kind}):
                raise PullerError(
                    f'{view} has no kind "{kind}", so nothing was changed. See the kinds with: '
                    "puller forget --review"
                )
            privacy.answer_doubts(db, kind, are_theirs=are_theirs, keep=keep)
