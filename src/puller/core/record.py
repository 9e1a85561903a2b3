"""A fetched execution, made ready for the archive."""

import hashlib
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from json import loads
from typing import Any

from .errors import TooDeep
from .parse import dig, dump
from .redact import Redactor
from .sighting import Sighting

# What both a listing and a GET by id give, and does not change later.
KEPT = ("id", "workflowId", "mode", "retryOf", "startedAt", "stoppedAt", "waitTill", "customData")
# pinData and staticData are left out: they hold people and tokens, and change with no edit.
DEFINING = ("name", "nodes", "connections", "settings")


@dataclass(frozen=True)
class Definition:
    """One version of a workflow, stored once."""

    digest: str
    text: str
    secrets: frozenset[str]


@dataclass(frozen=True)
class Record:
    sighting: Sighting
    bytes: int = 0
    missing: str | None = None  # a reason of puller.gaps
    payload: dict[str, Any] | None = None
    text: str = "null"
    definition: Definition | None = None

    def as_row(self) -> dict[str, Any]:
        node, message = error_of(self.payload)
        return {
            **self.sighting.as_row(),
            "bytes": self.bytes,
            "missing": self.missing,
            "definition": self.definition and self.definition.digest,
            "error_node": node,
            "error_message": message,
            "first_run_at": self._first_run_at(),
        }

    def _first_run_at(self) -> str | None:
        """Crash recovery makes up node runs, so their times say nothing."""
        runs = dig(self.payload, "data", "resultData", "runData")
        if self.sighting.status == "crashed" or not isinstance(runs, dict):
            return None
        times = (dig(node_runs, 0, "startTime") for node_runs in runs.values())
        return instant(min((t for t in times if isinstance(t, int)), default=None))


class Recorder:
    def __init__(self, redactor: Redactor, limit: int) -> None:
        self.limit = limit
        self._redactor = redactor
        self._define = lru_cache(maxsize=64)(self._definition)

    def record(self, row: dict[str, Any]) -> Record:
        sighting = Sighting.of(row)
        if sighting.phase == "active":
            return Record(sighting)
        if row.get("dataTooLargeToDisplay"):
            return Record(sighting, self.limit, "too_large")
        if not isinstance(row.get("data"), dict) or not row["data"]:
            return Record(sighting, missing="withheld")

        payload = {name: row.get(name) for name in KEPT}
        payload |= {"status": sighting.status, "data": row["data"]}
        try:
            workflow = dump({name: dig(row, "workflowData", name) for name in DEFINING})
            definition = self._define(workflow)
            text = self._redactor.clean(payload, set(definition.secrets))
        except (TooDeep, RecursionError):
            return Record(sighting, missing="too_deep")
        size = len(workflow) + (len(text) if text.isascii() else len(text.encode()))
        if size > self.limit:
            return Record(sighting, self.limit, "too_large")
        missing = "redacted" if dig(row, "data", "redactionInfo", "isRedacted") else None
        return Record(sighting, size, missing, payload, text, definition)

    def _definition(self, workflow: str) -> Definition:
        secrets: set[str] = set()
        tree = loads(workflow, object_pairs_hook=lambda pairs: dict(sorted(pairs)))
        text = self._redactor.clean(tree, secrets)
        return Definition(digest(text), text, frozenset(secrets))


def error_of(payload: Any) -> tuple[str | None, str | None]:
    """The failing node and the message."""
    result = dig(payload, "data", "resultData")
    node, message = dig(result, "error", "node", "name"), dig(result, "error", "message")
    if node is None and dig(payload, "status") in ("error", "crashed"):
        node = dig(result, "lastNodeExecuted")
    return (
        node if isinstance(node, str) else None,
        message[:10_000] if isinstance(message, str) else None,
    )


def digest(text: str) -> str:
    return str(uuid.UUID(bytes=hashlib.sha256(text.encode()).digest()[:16]))


def instant(milliseconds: Any) -> str | None:
    """One of n8n's epoch times as ISO 8601, or None if it is none."""
    try:
        return datetime.fromtimestamp(milliseconds / 1000, UTC).isoformat()
    except (TypeError, ValueError, OverflowError, OSError):
        return None
