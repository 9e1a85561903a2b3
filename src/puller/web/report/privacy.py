"""Keep leads out of free text, such as the message of an error.

Text with an email or a phone number in it is about a person, lead or not, and may say more about
them than any rule has read. It is withheld whole. In other text, each lead's key and fields are
blanked word by word, so that a lead who typed "Error" for a name costs one word, not every message.
A bare name that no rule has read cannot be told from any other word, and stays.
"""

import html
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any
from urllib.parse import unquote

from ...core.privacy.mentions import EMAIL, ESCAPE, NUMBER

HIDDEN = "[hidden]"
WITHHELD = "[hidden: it quotes an email or a phone number]"

DETAIL_LENGTH = 500  # where needs_you cuts a detail, perhaps in the middle of a key
RUN = 3  # so many words in a row are a quotation of a longer value
LONGEST_PHRASE = 8
# In Thai, Japanese, Chinese and Korean no space need follow a name, so each character is a word.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
WORD = re.compile(rf"\d+|[{UNSPACED}]|[^\W\d_{UNSPACED}]+")
NAME_FIELD = re.compile(r"name|first|last|contact|customer|person", re.I)
IP_OR_DATE = re.compile(r"(?<![\d.+-])(\d{1,3}(\.\d{1,3}){3}|\d{4}-[01]\d-[0-3]\d)(?![.-]?\d)")

Span = tuple[int, int]


def without_leads(texts: Collection[str], leads: Iterable[tuple[str, Any]]) -> dict[str, str]:
    """Each text, and what may be shown for it. `leads` are pairs of key and fields."""
    whole = {text: _without_a_cut_word(text) for text in texts}
    decoded = {text: _decode(whole[text]) for text in texts}
    places: dict[str, list[tuple[str, Span]]] = defaultdict(list)
    for text in texts:
        for phrase, span in _phrases_in(decoded[text]):
            places[phrase].append((text, span))

    quoted: dict[str, list[Span]] = defaultdict(list)
    for key, fields in leads if places else ():
        for phrase in (*_phrases_of(key), *_phrases_of_field("", fields)):
            for text, span in places.pop(phrase, ()):
                quoted[text].append(span)

    def shown(text: str) -> str:
        if EMAIL.search(decoded[text]) or NUMBER.search(IP_OR_DATE.sub("x", decoded[text])):
            return WITHHELD
        return _blank(decoded[text], quoted[text]) if quoted[text] else whole[text]

    return {text: shown(text) for text in texts}


def _without_a_cut_word(text: str) -> str:
    if len(text) < DETAIL_LENGTH:
        return text
    return re.sub(r"[\d ().+-]*\S*\Z", "", text[:DETAIL_LENGTH]) + " …"


def _decode(text: str) -> str:
    """An error may quote a URL, JSON or HTML."""
    text = ESCAPE.sub(lambda m: chr(int(m[1], 16)) if m[1] else " ", html.unescape(unquote(text)))
    return unicodedata.normalize("NFKC", text.encode(errors="replace").decode())


def _fold(words: Iterable[str]) -> str:
    """Without case, accents or what stood between the words."""
    joined = "".join(words).casefold()
    if joined.isascii():
        return joined
    return "".join(c for c in unicodedata.normalize("NFKD", joined) if not unicodedata.combining(c))


def _phrases_in(text: str) -> Iterator[tuple[str, Span]]:
    words = list(WORD.finditer(text))
    for first, word in enumerate(words):
        yield word[0], word.span()
        for last in range(first, min(first + LONGEST_PHRASE, len(words))):
            yield _fold(w[0] for w in words[first : last + 1]), (word.start(), words[last].end())


def _phrases_of(value: str) -> Iterator[str]:
    words = WORD.findall(_decode(value))
    yield _fold(words)
    for first in range(len(words) - RUN + 1):
        yield _fold(words[first : first + RUN])


def _phrases_of_field(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for inner, each in value.items():
            yield from _phrases_of_field(f"{name} {inner}", each)
    elif isinstance(value, list):
        for each in value:
            yield from _phrases_of_field(name, each)
    elif value is not None and not isinstance(value, bool):
        text = str(value)
        names = [*text.split(), *WORD.findall(_decode(text))] if NAME_FIELD.search(name) else []
        for part in {text, *names}:
            if part.isdigit() and len(part) <= 3:
                continue  # a score, or an HTTP status
            if part.isascii() and len(part) <= 2:
                yield part  # in its own case only: the state OR is not the word "or"
            else:
                yield from _phrases_of(part)


def _blank(text: str, spans: list[Span]) -> str:
    pieces, done = [], 0
    for start, end in sorted(spans):
        if not done or text[done:start].strip():
            pieces += [text[done:start], HIDDEN]
        done = max(done, end)
    return "".join(pieces) + text[done:]
