"""Take an erased person out of a text that has to stay."""

from collections.abc import Callable

from .blanks import ERASED
from .mentions import Mention, decode
from .recognise import Owner, Recogniser


def without_mentions(who: Recogniser, name: str) -> str:
    """Names stay distinct, and the same everywhere, as rules and lineage go by them."""
    text = decode(name)
    if not (erased := who.people_in(text, owner=Owner.STRANGER).erased):
        return name
    return _replace(
        text, erased, lambda m: f"[erased {who.tombstones.all_of(m.term)[0].fingerprint[:4]}]"
    )


def without_lines(who: Recogniser, text: str) -> str:
    """The person's lines go. A line about several people loses only the mentions."""
    return "\n".join(_line(who, line) for line in text.split("\n"))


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
