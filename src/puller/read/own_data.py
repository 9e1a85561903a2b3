"""The part of a value that is one lead's, with nothing of anybody else."""

from collections.abc import Iterable
from typing import Any

from ..core.json_tree import embedded_json, walk
from ..core.privacy.terms import find_terms, is_file
from ..hosts.psycopg import Psycopg

WITHHELD = "[withheld: it concerns somebody else]"
NOTHING: Any = object()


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
        terms = [t for t in find_terms(tree) if t not in self._leads and t[0] not in "wf"]
        rows = self._db.column(
            "SELECT (SELECT puller.lead_key(each) FROM unnest(ARRAY[typed, '0' || typed]) each"
            "        WHERE puller.lead_key(each) IS NOT NULL LIMIT 1)"
            " FROM unnest(%s::text[]) WITH ORDINALITY given (typed, place) ORDER BY place",
            [_as_typed(term) for term in terms],
        )
        self._leads.update(zip(terms, rows, strict=True))

    def without_others(self, value: Any) -> Any:
        """Of a value that is the lead's. Only what concerns other leads goes."""
        if not any(map(self._is_other_leads, find_terms(value))):
            return value
        if _is_leaf(value):
            tree = embedded_json(value) if type(value) is str else None
            return WITHHELD if tree is None else self._within(tree)
        if type(value) is list:
            return [self._within(each) for each in value]
        return {
            name: self._within(each)
            for name, each in value.items()
            if not any(map(self._is_other_leads, find_terms(name)))
        }

    def only_own(self, value: Any) -> Any:
        """Of a value that may be anybody's: the records and values that name the lead."""
        if not any(map(self._is_own, find_terms(value))):
            return NOTHING
        if _is_leaf(value):
            if type(value) is str and (tree := embedded_json(value)) is not None:
                return self.only_own(tree)
            return WITHHELD if any(map(self._is_anothers, find_terms(value))) else value
        if type(value) is list:
            return [own for each in value if (own := self.only_own(each)) is not NOTHING]
        if any(map(self._is_own, terms := self._own_terms(value))) and not any(
            map(self._is_anothers, terms)
        ):
            return self.without_others(value)
        parts = {
            name: self.without_others(each)
            if any(map(self._is_own, find_terms(name)))
            else self.only_own(each)
            for name, each in value.items()
            if not any(map(self._is_anothers, find_terms(name)))
        }
        return {name: part for name, part in parts.items() if part is not NOTHING}

    def _within(self, value: Any) -> Any:
        """Inside the lead's own value, a record that names another lead is that lead's."""
        is_record = not _is_leaf(value) and any(
            self._is_other_leads(term)
            for node in walk(value)
            if not _is_leaf(node) and not any(map(self._is_own, self._own_terms(node)))
            for term in self._own_terms(node)
        )
        if not is_record:
            return self.without_others(value)
        own = self.only_own(value)
        return WITHHELD if own is NOTHING else own

    def _own_terms(self, record: Any) -> set[str]:
        values = record.values() if type(record) is dict else record
        return find_terms([value for value in values if _is_leaf(value)])

    def _is_own(self, term: str) -> bool:
        return self._leads.get(term) == self._lead_key

    def _is_other_leads(self, term: str) -> bool:
        lead = self._leads.get(term)
        return lead is not None and lead != self._lead_key and lead not in self._shared_leads

    def _is_anothers(self, term: str) -> bool:
        """An email that is nobody's lead is still somebody else's."""
        return self._is_other_leads(term) or (term[0] == "e" and not self._is_own(term))


def _is_leaf(value: Any) -> bool:
    return type(value) not in (dict, list) or (type(value) is dict and is_file(value))


def _as_typed(term: str) -> str:
    """A term of core/privacy/mentions.py, as puller.lead_key takes it."""
    form, _, value = term.partition(":")
    return {"e": f"email:{value}", "i": f"id:{value}", "n": value}.get(form, term)
