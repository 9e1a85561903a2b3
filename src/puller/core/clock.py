"""Time limits, and n8n's times."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any


@dataclass(frozen=True, order=True)
class Deadline:
    at: float  # on the monotonic clock

    @classmethod
    def after(cls, seconds: float) -> "Deadline":
        return cls(time.monotonic() + seconds)

    @property
    def seconds_left(self) -> float:
        return self.at - time.monotonic()

    @property
    def has_passed(self) -> bool:
        return self.seconds_left <= 0


NEVER = Deadline(float("inf"))


def instant(milliseconds: Any) -> str | None:
    """One of n8n's epoch times as ISO 8601, or None if it is none."""
    try:
        return datetime.fromtimestamp(milliseconds / 1000, UTC).isoformat()
    except (TypeError, ValueError, OverflowError, OSError):
        return None
