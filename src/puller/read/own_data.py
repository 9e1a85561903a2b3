"""The part of a value that is one lead's, with nothing of anybody else."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from ..core.json_tree import embedded_json
from ..core.privacy.terms import find_terms, is_file
from ..hosts.psycopg import Psycopg

WITHHELD = "[withheld: it concerns somebody else]"
NOTHING: Any = object()
# The forms of core/privacy/terms.py, as puller.lead_key takes them. The rest are phones.
KINDS = {"e": "email:", "i": "id:"}
END_OF_AN_ADDRESS = "f:"
EMAIL_OR_PHONE = re.compile(r"e:|\+|n:\d{9,}")


class OwnData:
    """A record is a person's if one of its own values is an identifier of theirs."""

    def __init__(self, db: Psycopg, lead_key: str, shared: Iterable[str]) -> None:
        """`shared` are the lead's identifiers that others have too, each as kind:value."""
        self._db = db
        self._lead_key = lead_key
        self._shared_leads = set(
            db.column("SELECT puller.lead_key(unnest(%s::text[]))", list(shared))
        )
        self._leads: dict[str, str | None] = {}  # by term

    def look_up(self, tree: Any) -> None:
        """Learn whose the emails, phones and ids in a tree are. Call it before the others."""
        terms = [t for t in find_terms(tree) - self._leads.keys() if t[:2] != END_OF_AN_ADDRESS]
        leads = self._db.column(
            # A term has lost the zero that a national number may begin with.
            "SELECT coalesce(puller.lead_key(typed), puller.lead_key('0' || typed))"
            " FROM unnest(%s::text[]) WITH ORDINALITY given (typed, place) ORDER BY place",
            [term if term[0] == "+" else KINDS.get(term[0], "") + term[2:] for term in terms],
        )
        self._leads.update(zip(terms, leads, strict=True))

    def without_others(self, value: Any) -> Any:
        """Of a value that is the lead's. What names another lead goes, as do others' rows."""
        if not _has(value, self._is_anyone_else):
            return value
        if type(value) is str and (tree := embedded_json(value)) is not None:
            kept = self.without_others(tree)
            return value if kept == tree else kept
        if _is_leaf(value):
            return WITHHELD if _has(value, self._is_another_lead) else value
        if type(value) is list:
            return [self._unless_of(self._is_anyone_else, each) for each in value]
        return {
            name: self._unless_of(self._is_another_lead, each)
            for name, each in value.items()
            if not _has(name, self._is_another_lead)
        }

    def only_own(self, value: Any) -> Any:
        """Of a value that may be anybody's: the records and values that name the lead."""
        if not _has(value, self._is_own):
            return NOTHING
        if type(value) is str and (tree := embedded_json(value)) is not None:
            return self.only_own(tree)
        if _is_leaf(value):
            return WITHHELD if _has(value, self._is_anyone_else) else value
        if type(value) is list:
            return [own for each in value if (own := self.only_own(each)) is not NOTHING]
        leaves = _leaves_of(value)
        if _has(leaves, self._is_own) and not _has(leaves, self._is_anyone_else):
            return self.without_others(value)
        parts = {
            name: self.without_others(each) if _has(name, self._is_own) else self.only_own(each)
            for name, each in value.items()
            if not _has(name, self._is_anyone_else)
        }
        return {name: part for name, part in parts.items() if part is not NOTHING}

    def _unless_of(self, is_other: Callable[[str], bool], value: Any) -> Any:
        """Inside the lead's value, a record that names only somebody else is that person's."""
        for part in () if _is_leaf(value) else (value, _leaves_of(value)):
            if _has(part, is_other) and not _has(part, self._is_own):
                own = self.only_own(value)
                return WITHHELD if own is NOTHING else own
        return self.without_others(value)

    def _is_own(self, term: str) -> bool:
        return self._leads.get(term) == self._lead_key

    def _is_another_lead(self, term: str) -> bool:
        lead = self._leads.get(term)
        return lead is not None and lead != self._lead_key and lead not in self._shared_leads

    def _is_anyone_else(self, term: str) -> bool:
        """An email that is nobody's lead is still somebody else's."""
        return self._is_another_lead(term) or (term[0] == "e" and not self._is_own(term))


def names_anybody(value: Any) -> bool:
    return _has(value, lambda term: bool(EMAIL_OR_PHONE.match(term)))


def _has(value: Any, is_wanted: Callable[[str], bool]) -> bool:
    return any(map(is_wanted, find_terms(value)))


def _is_leaf(value: Any) -> bool:
    return type(value) not in (dict, list) or (type(value) is dict and is_file(value))


def _leaves_of(record: Any) -> list[Any]:
    """A record's own values, and not those of the records in it."""
    return list(filter(_is_leaf, record.values() if type(record) is dict else record))
