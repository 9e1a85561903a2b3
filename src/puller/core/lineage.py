"""The items of an execution's node runs, and which upstream item each came from."""

from typing import Any, NamedTuple

from .parse import dig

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

    def inputs(self, node: str, run: int) -> list[Item]:
        return [item for source in self._sources(node, run) for item in self.outputs(*source[:3])]

    def json(self, item: Item) -> Any:
        return dig(self._entry(item), "json")

    def upstream(self, item: Item, node: str) -> Item:
        """The one item of `node` that this one descends from. It never guesses."""
        origins = self._trace(item, node)
        if len(origins) > 1:
            raise Untraceable(f'the item descends from several items of "{node}"')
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
                found = frozenset().union(*(origins[parent, node] for parent in parents))
                origins[item, node] = frozenset(list(found)[:2])  # two are as bad as many
            elif (item, node) not in origins:
                if item.node == node and item.item != ANY:
                    origins[item, node] = frozenset([item] if self._entry(item) else [])
                else:
                    origins[item, node] = frozenset()
                    parents = self._parents(item)
                    pending += [(item, parents), *((parent, None) for parent in parents)]
        return origins[start, node]

    def _parents(self, item: Item) -> list[Item]:
        if item.item == ANY:
            return self.outputs(*item[:3])
        paired = dig(self._entry(item), "pairedItem")
        if paired is None or paired == []:
            return self._sources(item.node, item.run)  # n8n does not say, so it could be any
        sources = dig(self._runs, item.node, item.run, "source")
        parents = []
        for pair in paired if isinstance(paired, list) else [paired]:
            source = dig(pair, "sourceOverwrite") or dig(sources, dig(pair, "input") or 0)
            parents.append(_item_of(source, pair if isinstance(pair, int) else dig(pair, "item")))
        return [parent for parent in parents if parent]

    def _sources(self, node: str, run: int) -> list[Item]:
        sources = (_item_of(source, ANY) for source in _list(dig(self._runs, node, run, "source")))
        return [source for source in sources if source]

    def _entry(self, item: Item) -> Any:
        return dig(self._runs, item.node, item.run, "data", "main", item.output, item.item)


def _item_of(source: Any, index: Any) -> Item | None:
    node = dig(source, "previousNode")
    run, output = dig(source, "previousNodeRun") or 0, dig(source, "previousNodeOutput") or 0
    if isinstance(node, str) and all(isinstance(n, int) for n in (run, output, index)):
        return Item(node, run, output, index)
    return None


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
