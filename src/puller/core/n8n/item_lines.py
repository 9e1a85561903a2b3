"""An item's line: the items that it came from and those that came from it, one to one.

A line ends where n8n ties an item to several, as after an Aggregate node. So what a line holds is
about the same thing, unless its first item was split into several.
"""

from collections import defaultdict
from collections.abc import Iterator

from ..json_tree import as_dict, dig
from .lineage import ANY, Item, Lineage
from .node_runs import turn_of


class ItemLines:
    def __init__(self, lineage: Lineage) -> None:
        self._lineage = lineage
        self._parent: dict[Item, Item] = {}
        self._children: dict[Item, list[Item]] = defaultdict(list)
        for item in self.items():
            if parent := self._only_parent(item):
                self._parent[item] = parent
                self._children[parent].append(item)

    def items(self) -> Iterator[Item]:
        for node, run in self._lineage.in_order():
            yield from self._lineage.all_outputs(node, run)

    def line(self, item: Item) -> Iterator[Item]:
        """The item, its ancestors, and then its descendants."""
        seen = {item}
        yield item
        ancestor = self._parent.get(item)
        while ancestor and ancestor not in seen:
            seen.add(ancestor)
            yield ancestor
            ancestor = self._parent.get(ancestor)
        pending = [item]
        while pending:
            for child in self._children.get(pending.pop(), ()):
                if child not in seen:
                    seen.add(child)
                    pending.append(child)
                    yield child

    def was_split(self, item: Item) -> bool:
        """Whether one node made several items of it, as of a webhook's list of leads."""
        outputs = [child[:3] for child in self._children.get(item, ())]
        return len(set(outputs)) < len(outputs)

    def name(self, item: Item) -> str:
        """As a lead event names its item: by its time in milliseconds, and its `order`."""
        record = as_dict(dig(self._lineage.runs(item.node), item.run))
        return f"{record.get('startTime')} {[turn_of(record), item.output, item.item]}"

    def _only_parent(self, item: Item) -> Item | None:
        parents = set(self._lineage.parents(item))
        if len(parents) != 1:
            return None
        [parent] = parents
        if parent.item == ANY:
            has_second = self._lineage.entry(parent._replace(item=1))
            return None if has_second else parent._replace(item=0)
        return parent
