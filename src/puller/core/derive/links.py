"""Which identifiers are one lead. Pure, and a function of the set of events.

An item's first identifier is its key, and the others were seen behind that key. One that was seen
behind exactly one lead belongs to it. One seen behind several belongs to none of them. Chains
resolve, and a cycle links nothing.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..keys import Identifier


@dataclass(frozen=True)
class Evidence:
    """What the events say of one identifier. All identifiers here are tagged with their kind."""

    identifier: str
    has_events: bool = False  # it is the key of one
    # The keys that it was seen behind. For one that is not resolved now, its lead if it has one.
    behind: dict[str, str | None] = field(default_factory=dict)
    shared_with_erased: bool = False
    namesake: tuple[str, str | None] | None = None  # an email or phone with an id's text; its lead

    @property
    def parents(self) -> dict[str, str | None]:
        """An id that is somebody's email is that person. One like a phone may be chance."""
        if self.namesake and self.namesake[0].startswith("email:"):
            return {**self.behind, self.namesake[0]: self.namesake[1]}
        return self.behind

    @property
    def own_lead_key(self) -> str:
        is_taken = self.namesake and self.namesake[0].startswith("phone:")
        return self.identifier if is_taken else Identifier.from_tagged(self.identifier).value


@dataclass(frozen=True)
class Link:
    identifier: str
    lead_key: str | None
    is_shared: bool = False


def resolve(all_evidence: Iterable[Evidence]) -> dict[str, Link]:
    """With any identifier must come all that were seen behind it."""
    evidence = {each.identifier: each for each in all_evidence}
    followers = defaultdict(list)
    waiting_for = {}
    for identifier, each in evidence.items():
        waiting_for[identifier] = each.parents.keys() & evidence.keys()
        for parent in waiting_for[identifier]:
            followers[parent].append(identifier)
    links: dict[str, Link] = {}

    def settle(settled: list[Link]) -> None:
        links.update((link.identifier, link) for link in settled)
        while settled:
            parent = settled.pop().identifier
            for follower in followers[parent]:
                waiting_for[follower].discard(parent)
                if not waiting_for[follower] and follower not in links:
                    links[follower] = _link(evidence[follower], links)
                    settled.append(links[follower])

    settle([_link(evidence[i], links) for i, parents in waiting_for.items() if not parents])
    in_cycles = [i for i in evidence if i not in links and _is_in_cycle(i, waiting_for)]
    settle([Link(identifier, evidence[identifier].own_lead_key) for identifier in in_cycles])
    return links


def _link(evidence: Evidence, links: dict[str, Link]) -> Link:
    leads = {
        (links[parent].lead_key if parent in links else stored)
        or Identifier.from_tagged(parent).value
        for parent, stored in evidence.parents.items()
    }
    if len(leads) == 1 and not evidence.shared_with_erased:
        return Link(evidence.identifier, leads.pop())
    own = evidence.own_lead_key if evidence.has_events else None
    return Link(evidence.identifier, own, is_shared=bool(leads))


def _is_in_cycle(start: str, waiting_for: dict[str, set[str]]) -> bool:
    seen: set[str] = set()
    pending = list(waiting_for[start])
    while pending and start not in seen:
        if (identifier := pending.pop()) not in seen:
            seen.add(identifier)
            pending += waiting_for[identifier]
    return start in seen
