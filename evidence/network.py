"""The recorded lead network, repeated as often as a measurement needs."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import count, islice

from puller.demo.recorded import recorded_n8n

from .seeding import Execution

PERIOD = timedelta(hours=1)
ADDRESS = re.compile(r"(?=@\w)")


def network(total: int, *, first_id: int = 1, holes: bool = False) -> Iterator[Execution]:
    """Its ended executions, hour after hour up to now, each time with other email addresses.

    With `holes`, the ids of the few that were still waiting stay unused, as if unsaved.
    """
    recorded = recorded_n8n().executions
    ended = {i: Execution.of(e) for i, e in sorted(recorded.items()) if e["status"] != "waiting"}
    places = {i: place for place, i in enumerate(recorded if holes else ended)}
    start = datetime.now(UTC) - PERIOD * (total // len(ended) + 1)
    offset = start - min(execution.row["createdAt"] for execution in ended.values())

    def repeat(turn: int) -> Iterator[Execution]:
        ids = {str(i): first_id + turn * len(places) + place for i, place in places.items()}
        for execution in ended.values():
            links = {n: ids.get(execution.row[n]) for n in ("id", "retryOf", "retrySuccessId")}
            texts = (text for text in execution.data if isinstance(text, str) and "@" in text)
            people = {text: ADDRESS.sub(f".{turn}", text) for text in texts}
            yield execution.later(offset + turn * PERIOD).saying(people).having(**links)

    return islice((execution for turn in count() for execution in repeat(turn)), total)
