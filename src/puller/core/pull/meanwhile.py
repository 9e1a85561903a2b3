"""Derive while n8n builds the next page, so that in a long pull neither side waits for the other.

Archiving has priority. A round of deriving starts only once that page has been asked for, and only
if deriving has used at most half of the time so far. A round is cut off after five seconds. Once a
deriver has failed or been cut off, deriving waits until archiving is over.
"""

import time
from collections.abc import Callable
from contextlib import closing

from ..database import Steps
from ..derive.runner import Runner

LARGEST_SHARE = 0.5  # of the time since archiving began
LONGEST_ROUND = 5.0  # seconds


def derive_meanwhile(
    archiving: Steps[None], has_asked_for_a_page: Callable[[], bool], runner: Runner
) -> Steps[None]:
    """The steps of `archiving`, with steps of `runner` between them."""
    started = time.monotonic()
    spent = 0.0
    has_failed = False
    with closing(archiving):
        for _ in archiving:
            yield
            has_work = True
            while has_work and not has_failed and runner.just_archived.is_worth_a_step:
                now = time.monotonic()
                if not has_asked_for_a_page() or spent > LARGEST_SHARE * (now - started):
                    break
                try:
                    has_work = yield from runner.derive_one_step(LONGEST_ROUND)
                except Exception:  # `Runner.run` meets it again after archiving, and reports it
                    has_failed = True
                    yield  # a failed statement may have aborted the transaction
                spent += time.monotonic() - now
