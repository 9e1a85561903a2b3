"""The port to the database. The core calls SQL functions, and a host runs and commits them."""

import json
from abc import ABC, abstractmethod
from collections.abc import Generator
from typing import Any, TypeVar

T = TypeVar("T")

# Work that pauses wherever the host should commit. Work always pauses between a write and its
# next request, so no lock is held while n8n is slow.
Steps = Generator[None, None, T]

SQL_TYPES = {str: "text", int: "bigint", bool: "boolean"}


class Database(ABC):
    @abstractmethod
    def select(self, query: str, parameters: list[str]) -> str | None:
        """The one value that a query with $1-style text parameters gives."""

    @abstractmethod
    def poll(self) -> None:
        """Called ten times a second during waits. Raises if the work should stop."""

    def call(self, function: str, *arguments: object) -> Any:
        """Call `puller.<function>`. Lists and dicts go as jsonb, and the result comes as JSON."""
        slots, parameters = [], []
        for value in arguments:
            if value is None:
                slots.append("NULL")
                continue
            sql_type = SQL_TYPES.get(type(value), "jsonb")
            parameters.append(json.dumps(value) if sql_type == "jsonb" else str(value))
            slots.append(f"${len(parameters)}::text::{sql_type}")
        result = self.select(f"SELECT puller.{function}({', '.join(slots)})::text", parameters)
        return json.loads(result) if result else None
