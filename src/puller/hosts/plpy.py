"""The host inside Postgres. The installer embeds this file, with the core, in puller._step."""

import json
from typing import Any

from ..core.database import Database, Steps
from ..core.errors import PullerError
from ..core.pull.all_sources import pull_all


class Plpy(Database):
    def __init__(self, plpy: Any) -> None:
        self._plpy = plpy
        self._plans: dict[str, Any] = {}
        self._steps: Steps[None] | None = None
        self._lines: list[str] = []

    def select(self, query: str, parameters: list[str]) -> str | None:
        if query not in self._plans:
            self._plans[query] = self._plpy.prepare(query, ["text"] * len(parameters))
        value: str | None
        [value] = self._plans[query].execute(parameters)[0].values()
        return value

    def poll(self) -> None:
        """Any query makes Postgres act on a cancel, a statement_timeout or a shutdown.

        A cancel arrives as an ordinary Exception, so the core catches only its own errors.
        """
        self.select("SELECT NULL::text", [])

    def step(self, command: str, source: str | None) -> str:
        """Start a pull, or with "next" go on with it. The caller commits between steps."""
        if command in ("tick", "catch_up"):
            if command == "catch_up":
                self.call("_fired")
            self._lines.clear()
            self._steps = pull_all(self, self._lines.append, source, command == "catch_up")
        done, error = True, None
        try:
            if not self._steps:
                raise PullerError("An install has ended this pull. The next one goes on from here.")
            done = next(self._steps, StopIteration) is StopIteration
        except PullerError as failure:
            error = str(failure)
        answer = json.dumps({"done": done, "error": error, "lines": self._lines})
        self._lines.clear()
        return answer
