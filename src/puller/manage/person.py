"""Who a typed key means, and every way in which the archive writes that person."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..core import keys
from ..core.derive.deriver import Batch, in_batches
from ..core.derive.erasing import read_by_all, rules_in_force
from ..core.derive.rule import country_of
from ..core.errors import PullerError
from ..core.json_tree import embedded_json, walk
from ..core.keys import Identifier
from ..core.privacy.mentions import phone_term
from ..core.privacy.ownership import Field
from ..core.privacy.terms import TermFinder, index_terms, spellings
from ..core.privacy.tombstones import Tombstones
from ..core.store import archive, privacy
from ..core.store.archive import Archived
from ..hosts.psycopg import Psycopg
from ..read import leads


@dataclass
class Person:
    lead_key: str | None  # None for an email or a phone that is no lead
    identifiers: set[Identifier] = field(default_factory=set)
    terms: set[str] = field(default_factory=set)  # every spelling of each
    kept: set[str] = field(default_factory=set)  # emails and phones that another lead has too


class PersonFinder:
    def __init__(self, db: Psycopg) -> None:
        self.db = db
        self.rules = rules_in_force(db)
        self.countries = [c for rule in self.rules if (c := country_of(rule.rule))]

    def find(self, typed: str) -> Person:
        """Exactly one lead, or an email or a phone that is none. Never a near match."""
        person = Person(leads.find_lead(self.db, typed, guess_country=not self.countries))
        if person.lead_key:
            identifiers = leads.identifiers_of(self.db, person.lead_key)
        else:
            identifiers = self._without_a_lead(typed)
        for identifier in identifiers:
            self._add(person, identifier)

        # An email or a phone that stands beside the key, though no rule reads it.
        beside = {c for key, c in self._contacts(person) if key in person.identifiers}
        for contact in sorted(beside - person.identifiers):
            trial = Person(None, {contact}, spellings(contact, self.countries))
            is_anothers = privacy.is_identifier(self.db, contact.tagged) or any(
                key not in person.identifiers
                and found.kind == contact.kind
                and not spellings(found, self.countries).isdisjoint(trial.terms)
                for key, found in self._contacts(trial)
            )
            if is_anothers:
                person.kept.add(contact.value)
            else:
                self._add(person, contact)
        return person

    def executions(self, person: Person) -> Iterator[tuple[Batch, list[Archived]]]:
        """Those that may mention the person, by the index."""
        terms = {indexed for term in person.terms for indexed in index_terms(term)}
        tagged = [identifier.tagged for identifier in person.identifiers]
        ids = privacy.find_candidates(self.db, terms=terms, identifiers=tagged)
        for start in range(0, len(ids), 1000):
            yield from in_batches(self.db, archive.get_archived(self.db, ids[start:][:1000]))

    def _without_a_lead(self, typed: str) -> list[Identifier]:
        *contacts, as_id = keys.readings(typed, self.countries) or [Identifier("id", typed)]
        if as_id.kind != "id":
            contacts.append(as_id)
        if contacts:
            return contacts[:1]
        if privacy.is_event_key(self.db, as_id.tagged):  # of a rule that is no longer in force
            return [as_id]
        raise PullerError(
            f'No lead has the key "{typed}", and it is no email or phone. '
            "To see which lead is meant: puller find TEXT"
        )

    def _add(self, person: Person, identifier: Identifier) -> None:
        person.identifiers.add(identifier)
        terms = spellings(identifier, self.countries)
        if (
            identifier.kind == "id"
            and (address := keys.email(identifier.value)) == identifier.value.lower()
        ):
            terms.add(f"e:{address}")
        if identifier.kind != "phone":
            person.terms |= terms
            return

        # The national spelling is ambiguous if another lead's number has it too.
        digits = identifier.value
        is_international = keys.is_international(digits, self.countries)
        national = keys.split_country_code(digits)[1] if is_international else digits
        rivals = {
            rival
            for rival, lead_key in leads.leads_of_phones(
                self.db, {national, *keys.other_spellings(national)}
            ).items()
            if lead_key != person.lead_key and rival != digits
        }
        person.kept |= {
            rival for rival in rivals if not keys.is_international(rival) or not is_international
        }
        if rivals and is_international:
            terms = {phone_term(digits), f"+{digits}"}
        elif not rivals and not is_international:
            terms |= self._international_spelling(national.lstrip("0"))
        person.terms |= terms

    def _international_spelling(self, national: str) -> set[str]:
        """If the archive has this national number with one country code only."""
        found = set()
        finder = TermFinder()
        for batch, some in self.executions(Person(None, terms={f"w:{national}"})):
            for term in finder.find([batch.payload(execution) for execution in some]):
                if term[0] == "+" and keys.split_country_code(term[1:])[1].lstrip("0") == national:
                    found.add(term)
        return {
            spelling for term in found for spelling in (term, f"n:{term[1:]}") if len(found) == 1
        }

    def _contacts(self, person: Person) -> Iterator[tuple[Identifier, Identifier]]:
        """In the executions that mention the person: each event's key, with each own email and
        phone in a record that holds that key."""
        for batch, some in self.executions(person):
            for execution in some:
                for reading in read_by_all(self.rules, batch, execution, Tombstones("")):
                    for item, key in reading.key_items.items():
                        for contact in self._beside(batch.lineage(execution).json(item), key):
                            yield key, contact

    def _beside(self, item: object, key: Identifier) -> Iterator[Identifier]:
        country = self.countries[0] if self.countries else None
        trees = [item, *filter(None, (embedded_json(v) for v in walk(item) if type(v) is str))]
        for record in (node for node in walk(trees) if type(node) is dict):
            values = [value for value in record.values() if type(value) in (str, int)]
            if any(keys.read(key.kind, value, country) == key for value in values):
                for name, value in record.items():
                    own = Field.named(name, {})
                    for found, written in own.keys_in(value) if own.is_own else ():
                        if contact := keys.read(found.kind, written, country):
                            yield contact
