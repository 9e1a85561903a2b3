"""Remove a credential that was found in one place from the other places that repeat it."""

import re
from collections.abc import Iterable
from json.encoder import encode_basestring
from typing import Any
from urllib.parse import quote

from .secret_values import REDACTED, looks_generated

ERROR_FIELDS = {"error", "errors", "errorMessage", "errorDescription", "errorResponse", "stack"}
SHORTEST = 5
LONG = 16
# So many values are searched for inside texts. The rest must be whole words, which keeps the time
# linear when each of 10,000 items has a token of its own.
MOST_SEARCHED = 50
WORD = re.compile(r"[\w-]{5,}")
AFTER_SCHEME = re.compile(r"[\w-]+ (\S{8,})")
COOKIE_VALUE = re.compile(r"=([^\s;]{8,})")
NEEDS_QUOTING = re.compile(r"[^\w.~-]", re.ASCII)
EMAIL = re.compile(r"[\w.+-]++@[\w-]++\.[\w.-]++")


class Repeats:
    """A value that only a credential can be goes everywhere. Any other goes from errors only.

    Elsewhere, a short password or one cookie's value is likely a lead's data, such as a consent
    token that the form also keeps in a cookie.
    """

    def __init__(self, found: Iterable[str], known: frozenset[str]) -> None:
        self._known = known
        self._everywhere = {value for value in known if len(value) >= LONG}
        self._in_errors: set[str] = set()
        for value in (*found, *known):
            if len(value) >= SHORTEST and not _is_mask(value):
                self._add(value)
        self._searched: list[str] = []

    def may_be_in(self, json_text: str) -> bool:
        """Call it before `remove`, which searches only for what this has seen."""
        first = sorted(self._in_errors, key=self._priority)[:MOST_SEARCHED]
        present = (value for value in first if _as_json(value) in json_text)
        self._searched = sorted(present, key=len, reverse=True)
        return bool(self._searched) or len(self._in_errors) > MOST_SEARCHED

    def remove(self, node: Any, in_error: bool = False) -> None:
        for key, value in node.items() if type(node) is dict else enumerate(node):
            kind = type(value)
            if kind is str and len(value) >= SHORTEST:
                node[key] = self._without_repeats(value, in_error or key in ERROR_FIELDS)
            elif kind is dict or kind is list:
                self.remove(value, in_error or key in ERROR_FIELDS)

    def _add(self, value: str) -> None:
        spellings = [value]
        if NEEDS_QUOTING.search(value):
            spellings.append(quote(value, safe=""))
            self._in_errors.update(filter(looks_generated, COOKIE_VALUE.findall(value)))
            if (token := AFTER_SCHEME.fullmatch(value)) and not _is_mask(token[1]):
                self._add(token[1])
        self._in_errors.update(spellings)
        if value in self._everywhere or _is_distinctive(value):
            self._everywhere.update(spellings)

    def _priority(self, value: str) -> tuple[bool, int, str]:
        return value not in self._known, -len(value), value

    def _without_repeats(self, text: str, in_error: bool) -> str:
        secrets = self._in_errors if in_error else self._everywhere
        if text in secrets:
            return REDACTED
        for secret in self._searched:
            if secret in secrets:
                text = text.replace(secret, REDACTED)
        if len(self._in_errors) > MOST_SEARCHED and not secrets.isdisjoint(WORD.findall(text)):
            text = WORD.sub(lambda word: REDACTED if word[0] in secrets else word[0], text)
        return text


def _is_mask(value: str) -> bool:
    """Our own mark, or a row of asterisks: it stands for other values too."""
    return value in REDACTED or REDACTED in value or not value.strip("*xX")


def _is_distinctive(value: str) -> bool:
    if len(value) >= LONG:
        return not (" " in value or ("@" in value and EMAIL.fullmatch(value)))
    return len(value) >= 12 and looks_generated(value)


def _as_json(value: str) -> str:
    return encode_basestring(value)[1:-1]
