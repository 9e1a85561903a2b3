"""A whole pull: every source in turn, a step at a time, and then alerts and housekeeping."""

import math
from collections.abc import Callable

from ..alerts.send import send_alerts, send_heartbeat
from ..database import Database, Steps
from ..errors import PullerError
from .source import Config, Pull
from .tick import Ticks

# Seconds that a request may take while other sources wait. A source that takes longer is set
# aside until they are done, and then has more patience.
PATIENCE = (2.0, 10.0)


def choose_sources(db: Database, only: str | None) -> list[str]:
    names: list[str] = db.call("_source_names")
    if not names:
        raise PullerError("There is no source yet. Add one: puller source add NAME --url URL")
    if only is not None and only not in names:
        raise PullerError(f'There is no source "{only}". There is: {", ".join(sorted(names))}.')
    return names if only is None else [only]


def pull_all(
    db: Database, say: Callable[[str], None], only: str | None = None, catch_up: bool = False
) -> Steps[None]:
    """If a source failed, this raises after its last commit."""
    config = Config(**db.call("_config"))
    db.call("_mark_interrupted")
    yield
    pulls = [Pull(db, source, config) for source in choose_sources(db, only)]
    budget = config.catch_up_budget if catch_up else 0
    try:
        yield from _interleave({pull: Ticks(pull, say).catch_up(budget) for pull in pulls})
    finally:
        for pull in pulls:
            pull.close()

    db.call("_tidy")
    yield
    yield from send_alerts(db, say)
    if only is None and all(pull.tally.outcome == "ok" for pull in pulls):
        send_heartbeat(db, say)
    if errors := [pull.tally.error or "" for pull in pulls if pull.tally.outcome == "failed"]:
        raise PullerError("\n".join(errors))


def _interleave(work: dict[Pull, Steps[None]]) -> Steps[None]:
    while work:
        lane = min(pull.set_aside for pull in work)
        rivals = [pull for pull in work if pull.set_aside == lane]
        contested = len(rivals) > 1 and lane < len(PATIENCE)
        for pull in rivals:
            if pull.http:
                pull.http.patience = PATIENCE[lane] if contested else math.inf
            if next(work[pull], StopIteration) is StopIteration:
                del work[pull]
            yield
