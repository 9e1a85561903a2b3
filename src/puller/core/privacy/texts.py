"""Take an erased person out of a text that has to stay."""

import base64
import re
from collections.abc import Callable

from .blanks import ERASED
from .mentions import Mention, decode
from .recognise import Owner, Recogniser

LINE = re.compile(r"[^\r\n]+")


def without_mentions(who: Recogniser, name: str, owner: Owner) -> str:
    """Names stay distinct, and the same everywhere, as rules and lineage go by them."""
    text = decode(name)
    if not (erased := who.people_in(text, owner=owner).erased):
        return name
    return _replace(
        text, erased, lambda m: f"[erased {who.tombstones.all_of(m.term)[0].fingerprint[:4]}]"
    )


def without_lines(who: Recogniser, text: str) -> str:
    """The person's lines go. A line about several people loses only the mentions."""
    return LINE.sub(lambda line: _line(who, line[0]), text)


def without_lines_of_file(who: Recogniser, content: str) -> str | None:
    """`content` is in base64. None if it is no plain text, and so cannot be cut."""
    try:
        text = base64.b64decode(content, validate=True).decode()
    except ValueError:
        return None
    return None if "\0" in text else base64.b64encode(without_lines(who, text).encode()).decode()


def _line(who: Recogniser, line: str) -> str:
    text = decode(line)
    erased, others = who.people_in(text)
    if not erased:
        return line
    return _replace(text, erased, lambda _: ERASED) if others else ERASED


def _replace(text: str, mentions: list[Mention], marker: Callable[[Mention], str]) -> str:
    done = len(text)
    for mention in sorted(mentions, key=lambda m: (m.start, m.end), reverse=True):
        if mention.start < done:
            text = text[: mention.start] + marker(mention) + text[min(mention.end, done) :]
            done = mention.start
    return text
