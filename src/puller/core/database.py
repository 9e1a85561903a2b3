"""The port to the database. The core calls SQL functions, and a host runs and commits them."""

import json
from abc import ABC, abstractmethod
from collections.abc import Generator
from contextlib import AbstractContextManager
from typing import Any, TypeVar

T = TypeVar("T")
Row = dict[str, Any]

# Work that pauses wherever the host should commit. Work always pauses between a write and its
# next request, so no lock is held while n8n is slow.
Steps = Generator[None, None, T]


class Ids(list[int]):
    """An argument that goes as bigint[]."""


class Texts(list[str]):
    """An argument that goes as text[]."""


class Json(str):
    """JSON text that goes as json, which takes far less memory than jsonb."""


class Database(ABC):
    @abstractmethod
    def select(self, query: str, parameters: list[str]) -> str | None:
        """The one value that a query with $1-style text parameters gives."""

    @abstractmethod
    def poll(self) -> None:
        """Called often during waits and long work. Raises if the work should stop."""

    @abstractmethod
    def time_limit(self, seconds: float) -> AbstractContextManager[None]:
        """Raises TimeLimitReached if the block takes longer. An error undoes its writes."""

    def seconds_until_timeout(self) -> float | None:
        """How long the server will let a whole pull run, if it has a limit."""
        return None

    def call(self, function: str, **arguments: object) -> Any:
        """Call `puller._<function>`, whose result is JSON. Only core/store/ does this."""
        result = self.call_for_text(function, **arguments)
        return json.loads(result) if result else None

    def call_for_text(self, function: str, **arguments: object) -> str | None:
        """The parameter `name` is `p_name` in SQL, where no column can be mistaken for it."""
        named, parameters = [], []
        for name, value in arguments.items():
            if value is None:
                named.append(f"p_{name} => NULL")
            else:
                sql_type, text = _encode(value)
                parameters.append(text)
                named.append(f"p_{name} => ${len(parameters)}::text::{sql_type}")
        return self.select(f"SELECT puller._{function}({', '.join(named)})::text", parameters)


def _encode(value: object) -> tuple[str, str]:
    if isinstance(value, Json):
        return "json", str(value)
    if isinstance(value, str):
        return "text", value
    if isinstance(value, bool):
        return "boolean", str(value)
    if isinstance(value, int):
        return "bigint", str(value)
    if isinstance(value, Ids):
        return "bigint[]", "{" + ",".join(map(str, value)) + "}"
    if isinstance(value, Texts):
        escaped = (text.replace("\\", "\\\\").replace('"', '\\"') for text in value)
        return "text[]", "{" + ",".join(f'"{text}"' for text in escaped) + "}"
    return "jsonb", json.dumps(value)
