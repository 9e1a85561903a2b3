"""The items of an execution's node runs, and which upstream item each came from."""

from typing import Any, NamedTuple

from ..json_tree import dig

ANY = -1  # in place of an item's index: whichever item of that output


class Item(NamedTuple):
    node: str
    run: int
    output: int
    item: int


class Untraceable(Exception):
    pass


class Lineage:
    def __init__(self, payload: dict[str, Any]) -> None:
        self._runs = dig(payload, "data", "resultData", "runData")
        self._origins: dict[tuple[Item, str], frozenset[Item]] = {}

    def runs(self, node: str) -> list[Any]:
        return _list(dig(self._runs, node))

    def outputs(self, node: str, run: int, output: int) -> list[Item]:
        items = _list(dig(self._runs, node, run, "data", "main", output))
        return [Item(node, run, output, index) for index in range(len(items))]

    def all_outputs(self, node: str, run: int) -> list[Item]:
        outputs = range(len(_list(dig(self._runs, node, run, "data", "main"))))
        return [item for output in outputs for item in self.outputs(node, run, output)]

    def in_order(self) -> list[tuple[str, int]]:
        """Every node run, earliest first."""
        runs = [
            ([_number(dig(run, name)) for name in ("startTime", "executionIndex")], node, number)
            for node in (self._runs if isinstance(self._runs, dict) else ())
            for number, run in enumerate(self.runs(node))
        ]
        return [(node, number) for _, node, number in sorted(runs)]

    def inputs(self, node: str, run: int) -> list[Item]:
        return [item for source in self._sources(node, run) for item in self.outputs(*source[:3])]

    def entry(self, item: Item) -> Any:
        """What n8n keeps for the item: its json, binary and pairedItem."""
        return dig(self._runs, item.node, item.run, "data", "main", item.output, item.item)

    def json(self, item: Item) -> Any:
        return dig(self.entry(item), "json")

    def upstream(self, item: Item, node: str) -> Item:
        """The one item of `node` that this one descends from. It never guesses."""
        origins = self._trace(item, node)
        if len(origins) > 1:
            raise Untraceable(f'n8n does not tie the item to one item of "{node}"')
        if not origins:
            raise Untraceable(f'the item descends from no item of "{node}"')
        return next(iter(origins))

    def _trace(self, start: Item, node: str) -> frozenset[Item]:
        """Depth first, without recursion, because a loop makes a chain of thousands."""
        origins = self._origins
        pending: list[tuple[Item, list[Item] | None]] = [(start, None)]
        while pending:
            item, parents = pending.pop()
            if parents is not None:
                each = [origins[parent, node] for parent in parents]
                found = frozenset().union(*each)
                if found and not all(each) and not self._pairs(item):
                    found |= {item}  # it may as well come from a parent that leads elsewhere
                origins[item, node] = frozenset(list(found)[:2])  # two are as bad as many
            elif (item, node) not in origins:
                if item.node == node and item.item != ANY:
                    origins[item, node] = frozenset([item] if self.entry(item) else [])
                else:
                    origins[item, node] = frozenset()
                    parents = self.parents(item)
                    pending += [(item, parents), *((parent, None) for parent in parents)]
        return origins[start, node]

    def parents(self, item: Item) -> list[Item]:
        if item.item == ANY:
            return self.outputs(*item[:3])
        if not (pairs := self._pairs(item)):
            return self._sources(item.node, item.run)  # n8n does not say, so it could be any
        sources = dig(self._runs, item.node, item.run, "source")
        parents = []
        for pair in pairs:
            source = dig(pair, "sourceOverwrite") or dig(sources, dig(pair, "input") or 0)
            parents.append(_item_of(source, pair if isinstance(pair, int) else dig(pair, "item")))
        return [parent for parent in parents if parent]

    def _sources(self, node: str, run: int) -> list[Item]:
        sources = (_item_of(source, ANY) for source in _list(dig(self._runs, node, run, "source")))
        return [source for source in sources if source and self.entry(source._replace(item=0))]

    def _pairs(self, item: Item) -> list[Any]:
        paired = None if item.item == ANY else dig(self.entry(item), "pairedItem")
        return paired if isinstance(paired, list) else [] if paired is None else [paired]


def _item_of(source: Any, index: Any) -> Item | None:
    node = dig(source, "previousNode")
    run, output = dig(source, "previousNodeRun") or 0, dig(source, "previousNodeOutput") or 0
    if isinstance(node, str) and all(isinstance(n, int) for n in (run, output, index)):
        return Item(node, run, output, index)
    return None


def _number(value: Any) -> float:
    return value if isinstance(value, int | float) else 0


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
