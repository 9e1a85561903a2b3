"""Write copies of executions into a real n8n's database, far faster than it could run them."""

import json
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

import psycopg
from psycopg.types.json import Jsonb

from testkit.real_n8n import RealN8n

TIMES = ("createdAt", "startedAt", "stoppedAt", "waitTill")
COLUMNS = ("id", "workflowId", "status", "finished", "mode", "retryOf", "retrySuccessId", *TIMES)
TIMES_IN_DATA = ("startTime", "establishedAt", "timestamp")
BLANK = {"name": "Blank", "nodes": [], "connections": {}, "settings": {}}


@dataclass(frozen=True)
class Execution:
    """`data` is in n8n's stored form: a list in which each string or container is an index."""

    row: dict[str, Any]
    data: list[Any]
    workflow: dict[str, Any]

    @classmethod
    def of(cls, answer: dict[str, Any]) -> "Execution":
        """From what the API gives by id."""
        row = {name: answer[name] for name in COLUMNS}
        row |= {name: datetime.fromisoformat(row[name]) for name in TIMES if row[name]}
        return cls(row, _flatten(answer["data"]), answer["workflowData"])

    def later(self, by: timedelta) -> "Execution":
        """Node runs move too, as their start times are what tells lead events apart."""
        milliseconds = by // timedelta(milliseconds=1)

        def move(entry: dict[str, Any]) -> dict[str, Any]:
            times = (name for name in TIMES_IN_DATA if isinstance(entry.get(name), int))
            return entry | {name: entry[name] + milliseconds for name in times}

        row = self.row | {name: self.row[name] + by for name in TIMES if self.row[name]}
        data = [move(entry) if isinstance(entry, dict) else entry for entry in self.data]
        return replace(self, row=row, data=data)

    def saying(self, words: Mapping[str, str]) -> "Execution":
        """With these strings of its data replaced."""
        return replace(self, data=[words.get(e, e) if isinstance(e, str) else e for e in self.data])

    def having(self, **columns: object) -> "Execution":
        return replace(self, row=self.row | columns)


class Seeder:
    def __init__(self, n8n: RealN8n) -> None:
        self.n8n = n8n
        blank = n8n.create_workflow(BLANK, active=False)
        [self._blank] = n8n.sql(BLANK_ROWS, [blank])
        n8n.api("DELETE", f"/workflows/{blank}")

    def reset(self) -> None:
        """No executions, no workflows, and ids from 1 again."""
        for workflow in self.n8n.sql(PUBLISHED):
            self.n8n.api("POST", f"/workflows/{workflow['id']}/deactivate", {})
        self.n8n.sql("TRUNCATE execution_entity RESTART IDENTITY CASCADE")
        self.n8n.until(self._delete_workflows, "its workflows to be unpublished")

    def add(self, executions: Iterable[Execution]) -> None:
        """Each under its own id. Their workflows are created, unpublished, as they are met."""
        executions = iter(executions)
        with psycopg.connect(self.n8n.postgres.dsn("postgres"), autocommit=True) as conn:
            while batch := list(islice(executions, 500)):
                for workflow in {e.workflow["id"]: e.workflow for e in batch}.values():
                    self._add_workflow(conn, workflow)
                _copy(conn, batch)
            conn.execute(
                "SELECT setval(pg_get_serial_sequence('execution_entity', 'id'), max(id))"
                " FROM execution_entity"
            )
            conn.execute("VACUUM ANALYZE execution_entity, execution_data")

    def _delete_workflows(self) -> bool:
        """2.x finishes unpublishing after it has answered."""
        with suppress(psycopg.errors.ForeignKeyViolation):
            self.n8n.sql("DELETE FROM workflow_entity")
            return True
        return False

    def _add_workflow(self, conn: psycopg.Connection[Any], workflow: dict[str, Any]) -> None:
        given = {name: workflow[name] for name in ("id", *BLANK)}
        rows = {
            "workflow_entity": self._blank["workflow"] | given | {"versionId": str(uuid.uuid4())},
            "shared_workflow": self._blank["owner"] | {"workflowId": workflow["id"]},
        }
        for table, row in rows.items():
            conn.execute(
                f"INSERT INTO {table} SELECT * FROM jsonb_populate_record(NULL::{table}, %s)"
                " ON CONFLICT DO NOTHING",
                [Jsonb(row)],
            )


def _copy(conn: psycopg.Connection[Any], batch: list[Execution]) -> None:
    names = ", ".join(f'"{name}"' for name in COLUMNS)
    with conn.cursor().copy(f"COPY execution_entity ({names}) FROM STDIN") as copy:
        for execution in batch:
            copy.write_row([execution.row[name] for name in COLUMNS])
    names = '"executionId", "workflowData", data'
    with conn.cursor().copy(f"COPY execution_data ({names}) FROM STDIN") as copy:
        for execution in batch:
            texts = (
                json.dumps(value, separators=(",", ":"))
                for value in (execution.workflow, execution.data)
            )
            copy.write_row([execution.row["id"], *texts])


def _flatten(root: dict[str, Any]) -> list[Any]:
    """The `flatted` encoding, in which n8n stores an execution's data."""
    flat: list[Any] = []
    strings: dict[str, str] = {}

    def refer(value: Any) -> Any:
        if not isinstance(value, str | list | dict):
            return value
        if isinstance(value, str) and value in strings:
            return strings[value]
        index = len(flat)
        flat.append(value)
        if isinstance(value, str):
            strings[value] = str(index)
        elif isinstance(value, list):
            flat[index] = [refer(item) for item in value]
        else:
            flat[index] = {name: refer(item) for name, item in value.items()}
        return str(index)

    refer(root)
    return flat


PUBLISHED = 'SELECT id FROM workflow_entity WHERE "activeVersionId" IS NOT NULL'
BLANK_ROWS = """
SELECT to_jsonb(w) AS workflow, to_jsonb(s) AS owner
FROM workflow_entity w JOIN shared_workflow s ON s."workflowId" = w.id WHERE w.id = %s
"""
