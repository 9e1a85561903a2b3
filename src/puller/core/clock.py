"""Time limits."""

import time
from collections.abc import Callable


def for_seconds(seconds: float) -> Callable[[], bool]:
    """A function that is true for that long from now."""
    deadline = time.monotonic() + seconds
    return lambda: time.monotonic() < deadline
