"""What later nodes made of an erased person's item."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from ..json_tree import dig, walk
from ..n8n.lineage import Item, Lineage
from .blanks import blank_item, is_blank


def blank_descendants(
    payload: Any, lineage: Lineage, has_others: Callable[[Any], bool], blanked: list[Any]
) -> None:
    """What a node made of the person's item alone, such as a lookup's answer, is theirs too.

    `blanked` has the former content of items that were blanked before.
    """
    for item, parent in _only_children(lineage):
        entry = lineage.entry(item)
        if is_blank(lineage.json(parent)) and type(entry) is dict and not has_others(entry):
            blanked.append(entry.get("json"))
            blank_item(entry)
            for given in _entries(dig(lineage.runs(item.node), item.run, "inputOverride")):
                blank_item(given)  # the prompt of a model, or the input of a tool
    # A loop, and a node that has yet to run, hold second copies of items.
    for entry in _entries(dig(payload, "data", "executionData")):
        if entry["json"] in blanked:
            blank_item(entry)


def _only_children(lineage: Lineage) -> Iterator[tuple[Item, Item]]:
    """Each item that a node made one for one, with its parent. Earlier ones come first."""
    for node, run in lineage.in_order():
        items = lineage.all_outputs(node, run)
        parents_of = {item: tuple(lineage.parents(item)) for item in items}
        children = Counter(parents_of.values())
        inputs = lineage.inputs(node, run)
        if len(items) == 1 and len(inputs) > 1 and not lineage.is_sub_node(node, run):
            continue  # n8n may pair a summary of many items with the first of them
        for item, parents in parents_of.items():
            if len(parents) == children[parents] == 1:
                yield item, inputs[0] if len(inputs) == 1 else parents[0]


def _entries(tree: Any) -> list[dict[str, Any]]:
    return [node for node in walk(tree) if type(node) is dict and "json" in node]
