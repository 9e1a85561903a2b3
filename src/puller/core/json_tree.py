"""Turn n8n's JSON into a tree that Postgres will accept as jsonb."""

import gc
import json
import math
import re
from typing import Any

from .errors import TooDeep, TooLarge

SUSPECT = re.compile(r"\\u(?:0000|[dD][89a-fA-F])")
# Escapes that stay are matched too, so that the six ordinary characters \u0000 are left alone.
ESCAPE = re.compile(
    r"(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\u0000|\\ud[89a-f][0-9a-f]{2}", re.I
)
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
    text = body.decode(errors="replace")
    if SUSPECT.search(text):
        text = ESCAPE.sub(lambda match: match[1] or r"\ufffd", text)
    # A parse makes no cycles, and looking for them among its objects would double its time.
    gc.disable()
    try:
        try:
            return json.loads(text, parse_float=_float, parse_constant=str)
        except json.JSONDecodeError:
            raise
        except ValueError:  # an integer of thousands of digits. The hook is too slow to use always.
            return json.loads(text, parse_float=_float, parse_constant=str, parse_int=_integer)
    except RecursionError:
        raise TooDeep("the answer nests too deeply") from None
    finally:
        gc.enable()


def dump(tree: Any) -> str:
    """Compact, and on one line."""
    return json.dumps(tree, ensure_ascii=False, separators=(",", ":"), check_circular=False)


def dig(tree: Any, *path: str | int) -> Any:
    """The value at the path, or None if the tree has another shape."""
    try:
        for step in path:
            tree = tree[step]
    except (LookupError, TypeError):
        return None
    return tree


def _float(text: str) -> float | str:
    number = float(text)
    return number if math.isfinite(number) else text


def _integer(text: str) -> int | str:
    return int(text) if len(text) <= 4300 else text
