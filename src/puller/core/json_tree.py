"""n8n's JSON as a tree that Postgres will accept as jsonb, and ways around in such a tree.

msgspec is several times as fast as the standard library, but the Python inside Postgres may lack
it. Both give the same trees. Their text may spell a number differently, so never hash `dump`.
"""

import gc
import hashlib
import json
import math
import re
import uuid
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .errors import TooDeep, TooLarge

try:
    import msgspec

    HAS_MSGSPEC = tuple(map(int, msgspec.__version__.split(".")[:2])) >= (0, 19)
except ImportError:
    HAS_MSGSPEC = False

# JSON has no cycles, and looking for them after every 700 new objects would double our time.
gc.set_threshold(500_000)

# Escapes that stay are matched too, so that the six ordinary characters \u0000 are left alone.
ESCAPE = re.compile(
    rb"\\(?:(\\|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w)|u0000|u[dD][89a-fA-F][\da-fA-F]{2})"
)
SUSPECT = re.compile(rb"\\u(?:0000|[dD][89a-fA-F])")
# A parsed object or array takes about 200 bytes, however short its text. One emoji makes each copy
# of the text four times as large, which leaves room for fewer.
BYTES_PER_CONTAINER = 16
BYTES_PER_CONTAINER_UNLESS_ASCII = 20


def parse(body: bytes | bytearray, limit: int) -> Any:
    """A NUL or a lone surrogate becomes U+FFFD. A number too large to hold becomes text."""
    each = BYTES_PER_CONTAINER if body.isascii() else BYTES_PER_CONTAINER_UNLESS_ASCII
    most = max(limit, 2**24) // each
    if len(body) > most and body.count(b"{") + body.count(b"[") > most:
        raise TooLarge(f"the answer has more than {most:,} objects and arrays")
    if SUSPECT.search(body):
        body = ESCAPE.sub(lambda match: match[0] if match[1] else rb"\ufffd", body)
    try:
        if HAS_MSGSPEC:
            # It refuses bad UTF-8, and numbers that it cannot hold.
            with suppress(ValueError, msgspec.DecodeError):
                return msgspec.json.decode(body)
        return _parse_any_number(body.decode(errors="replace"))
    except RecursionError:
        raise TooDeep("the answer nests too deeply") from None


def _parse_any_number(text: str) -> Any:
    try:
        return json.loads(text, parse_float=_float, parse_constant=str)
    except json.JSONDecodeError:
        raise
    except ValueError:  # an integer of thousands of digits. The hook is too slow to use always.
        return json.loads(text, parse_float=_float, parse_constant=str, parse_int=_integer)


def load(text: str) -> Any:
    """For JSON that has been through `parse` before."""
    return msgspec.json.decode(text) if HAS_MSGSPEC else json.loads(text)


def dump(tree: Any) -> str:
    """Compact, and on one line."""
    return msgspec.json.encode(tree).decode() if HAS_MSGSPEC else dump_for_hashing(tree)


def dump_for_hashing(tree: Any) -> str:
    """The same text on every machine."""
    return json.dumps(tree, ensure_ascii=False, separators=(",", ":"), check_circular=False)


def dig(tree: Any, *path: str | int) -> Any:
    """The value at the path, or None if the tree has another shape."""
    try:
        for step in path:
            tree = tree[step]
    except (LookupError, TypeError):
        return None
    return tree


def walk(tree: Any) -> Iterator[Any]:
    """The tree and every value in it, without recursion."""
    pending = [tree]
    while pending:
        value = pending.pop()
        yield value
        if type(value) is dict:
            pending += value.values()
        elif type(value) is list:
            pending += value


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def embedded_json(text: str) -> Any:
    """The object or list that this text holds, as Jotform sends answers. Otherwise None."""
    if text.lstrip()[:1] not in ("{", "["):
        return None
    try:
        return parse(text.encode(), len(text))
    except (ValueError, TooDeep, TooLarge):
        return None


def digest(text: str) -> str:
    return str(uuid.UUID(bytes=hashlib.sha256(text.encode()).digest()[:16]))


def _float(text: str) -> float | str:
    number = float(text)
    return number if math.isfinite(number) else text


def _integer(text: str) -> int | str:
    return int(text) if len(text) <= 4300 else text
