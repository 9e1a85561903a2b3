"""The person's full name, which goes from the rest of an execution that had it beside their key."""

import re
from dataclasses import dataclass, field
from typing import Any

from ..json_tree import dig, walk
from . import ownership
from .blanks import ERASED

NAME_FIELD = re.compile(
    r"(?:q\d+_)?(?:(full|lead|contact|customer|caller|first|last|sur)?[ _-]?name|(first|last))",
    re.I,
)


@dataclass
class Names:
    names: set[str] = field(default_factory=set)
    # Where such a name may be the person's: an object or a list, and the key of a text in it.
    places: list[tuple[Any, Any]] = field(default_factory=list)

    def note(self, record: Any) -> None:
        """Of a record that is the person's."""
        if type(record) is dict:
            self.names |= _full_names(record)
        elif type(record) is list and (question := ownership.question_key(record)):
            answers = {str(e[question]): ownership.answer_in(e, question) for e in record}
            self.names |= _full_names({q: a[-1] for q, a in answers.items() if a})

    def note_all(self, item: Any) -> None:
        """A plain `name` further in, with no email or phone beside it, may be a campaign's."""
        for node in walk(item):
            is_plain = type(node) is dict and node is not item
            if is_plain and not any(map(ownership.OWN_NAME.fullmatch, node)):
                self.note({key: value for key, value in node.items() if key.lower() != "name"})
            else:
                self.note(node)

    def blank(self) -> None:
        for name in sorted(self.names, reverse=True):
            pattern = re.compile(rf"(?<![\w-]){re.escape(name)}(?![\w-])", re.I)
            for node, key in self.places:
                if type(dig(node, key)) is str:
                    node[key] = pattern.sub(ERASED, node[key])


def _full_names(fields: dict[str, Any]) -> set[str]:
    """One word is too likely to be somebody else's name as well."""
    names = {
        (match[1] or match[2] or "").lower(): value.strip()
        for key, value in fields.items()
        if type(value) is str and (match := NAME_FIELD.fullmatch(key))
    }
    last = names.pop("last", None) or names.pop("sur", "")
    joined = f"{names.pop('first', '')} {last}".strip()
    return {name for name in (joined, *names.values()) if " " in name and len(name) < 100}
