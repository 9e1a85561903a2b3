"""What the parts of a rules file share: how a mistake in one is reported."""

from collections.abc import Collection
from typing import Any

from .suggest import nearest


class Mistake(Exception):
    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}")


def required_text(given: Any, field: str) -> str:
    if not isinstance(given, str) or not given.strip() or "\0" in given:
        raise Mistake(field, "it is missing." if given is None else "write it as text in quotes.")
    return given


def only(table: dict[str, Any], allowed: Collection[str], prefix: str) -> None:
    for name in table:
        if name not in allowed:
            raise Mistake(prefix + name, f"there is no such field.{nearest(name, allowed)}")
