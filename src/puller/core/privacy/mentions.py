"""Recognise erased people in text, from nothing but salted hashes of their keys.

A hash cannot be searched for, so all that looks like a key is picked out, hashed and looked up.
"""

import hashlib
import html
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import unquote

from .. import values

ERASED = "[erased]"

LOCAL = r"[\w\u0300-\u036f.+'-]"
EMAIL = re.compile(rf"(?<!{LOCAL}){LOCAL}{{1,64}}+@[\w-]+(?:\.[\w-]+)*")
PHONE = re.compile(r"\+?\(?\d(?:[ ().\u00a0\u2010-\u2013-]{0,3}\d){6,}")
WORD = re.compile(r"\w[\w.-]*\w|\w")
ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|[nrt])")
UNSTORABLE = re.compile("[\0\ud800-\udfff]")
NATIONAL_DIGITS = 10  # a phone is known by its last ten, so that a country code changes nothing


class Mention(NamedTuple):
    start: int
    end: int
    kind: str  # email, phone or text
    erased: bool  # or else it is somebody else


class Tombstones:
    """`fingerprints` gives, for the hash of each erased key, how many words a text key has."""

    def __init__(self, salt: str, fingerprints: dict[str, int]) -> None:
        self.salt = salt
        self.fingerprints = fingerprints
        self._lengths = set(fingerprints.values()) - {0}

    @classmethod
    def of(cls, salt: str, keys: Iterable[str]) -> "Tombstones":
        forms = map(_canonical, keys)
        return cls(
            salt,
            {_hash(salt, kind, text): len(text.split()) * (kind == "text") for kind, text in forms},
        )

    def knows(self, key: str) -> bool:
        """Whether this lead key is an erased person's, in any spelling."""
        return bool(self.fingerprints) and (
            self._has(*_canonical(key)) or any(m.erased for m in self.emails(decode(key)))
        )

    def mentions(self, text: str, holds: str | None = None) -> list[Mention]:
        """In decoded text. `holds` is the kind of key that its field is for, if any."""
        if holds and text.strip():
            key = (values.phone(text) or text) if holds == "phone" else text
            if self._has(*_canonical(key)):
                return [Mention(0, len(text), holds, True)]
        found = [*self.emails(text), *self._phones(text, holds)]
        if holds == "text" and text.strip():  # another key, even if it begins like an erased one
            return found or [Mention(0, len(text), holds, False)]
        for phrase in self._phrases(text):
            # An unusual address is a text key, and its end looks like somebody else's email.
            found = [m for m in found if not phrase.start <= m.start < m.end <= phrase.end]
            found.append(phrase)
        return found

    def may_mention(self, text: str) -> bool:
        """Whether `mentions` could find an erased person in this text, whatever its field."""
        return self._has(*_canonical(text)) or any(m.erased for m in self.mentions(text, "phone"))

    def emails(self, text: str) -> Iterator[Mention]:
        for match in EMAIL.finditer(text) if "@" in text else ():
            yield Mention(*match.span(), "email", self._has("email", _address(match[0])))

    def _phones(self, text: str, holds: str | None) -> Iterator[Mention]:
        """Dates and ids look like phones too, so it takes a reason to call one somebody else."""
        numbers = [
            (match, any(self._has("phone", digits) for digits in _readings(match[0])))
            for match in PHONE.finditer(text)
        ]
        among_phones = any(erased for _, erased in numbers)
        for match, erased in numbers:
            likely = match[0].startswith("+") or (among_phones and is_full_phone(match[0]))
            if erased or likely or holds == "phone":
                yield Mention(*match.span(), "phone", erased)

    def _phrases(self, text: str) -> Iterator[Mention]:
        words = list(WORD.finditer(text)) if self._lengths else []
        for length in self._lengths:
            for first in range(len(words) - length + 1):
                phrase = words[first : first + length]
                if self._has("text", " ".join(word[0] for word in phrase).lower()):
                    yield Mention(phrase[0].start(), phrase[-1].end(), "text", True)

    def _has(self, kind: str, text: str) -> bool:
        return _hash(self.salt, kind, text) in self.fingerprints


def decode(text: str) -> str:
    """Undo the escaping of URLs, JSON and HTML, in which errors and requests quote people."""
    if "%" in text:
        text = unquote(unquote(text.replace("+", " ") if "%40" in text else text))
    if "\\" in text:
        text = ESCAPE.sub(lambda m: chr(int(m[1], 16)) if m[1] else " ", text).replace("\\'", "'")
    if "&" in text:
        text = html.unescape(text)
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(values.INVISIBLE))
    return UNSTORABLE.sub("\ufffd", text)


def is_full_phone(text: str) -> bool:
    return bool(PHONE.fullmatch(text)) and len(values.phone(text) or "") >= NATIONAL_DIGITS


def _canonical(key: str) -> tuple[str, str]:
    """A short number could be a price or a score, so it has a kind that no search of text finds."""
    key = decode(key).strip()
    if EMAIL.fullmatch(key):
        return "email", _address(key)
    if PHONE.fullmatch(key):
        return "phone", (values.phone(key) or key)[-NATIONAL_DIGITS:]
    if key.isdecimal():
        return "number", key
    return "text", (" ".join(WORD.findall(key)) or key).lower()


def _address(text: str) -> str:
    """Without the punctuation around it, or the doubled apostrophe of SQL."""
    return text.lower().strip("'.-_").replace("''", "'")


def _readings(number: str) -> Iterator[str]:
    """A phone may run together with a date, an id or another phone. Try each place it could end."""
    digits = ""
    for group in re.findall(r"\d+", number):
        digits = (digits + group)[-NATIONAL_DIGITS:]
        yield digits
    yield from (values.phone(part) or "" for part in number.split() if PHONE.fullmatch(part))


def _hash(salt: str, kind: str, text: str) -> str:
    return hashlib.sha256(f"{salt} {kind} {text}".encode()).hexdigest()
