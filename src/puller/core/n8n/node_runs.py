"""The node runs in a payload: when each began, how it ended, and how many items it gave."""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any, NamedTuple

from ..json_tree import as_dict, as_list, dig
from .lineage import has_failed, outputs_of

UNFINISHED = ("waiting", "canceled", "crashed")
YEAR_10000_MS = 253_402_300_800_000
TIMES_IN_SECONDS = range(10**9, 10**10)  # as crash recovery writes them. In ms they would be 1970.
LONGEST_MS = 2**31 - 1


class NodeRun(NamedTuple):
    started_ms: int
    turn: int  # n8n's executionIndex, which starts again from 0 after a Wait and in a retry
    node: str
    number: int  # among the runs of its node
    duration_ms: int
    status: str
    items: int
    record: dict[str, Any]

    @property
    def items_by_output(self) -> list[int]:
        """Up to the last output that has items, and at least for output 0."""
        counts = [len(items) for items in _outputs(self.record)]
        while counts and not counts[-1]:
            counts.pop()
        return counts or [0]


def nodes_by_name(definition: Any) -> dict[str, dict[str, Any]]:
    nodes = map(as_dict, as_list(dig(definition, "nodes")))
    return {node["name"]: node for node in nodes if isinstance(node.get("name"), str)}


def turn_of(record: dict[str, Any]) -> int:
    turn = record.get("executionIndex")
    return turn if type(turn) is int and 0 <= turn < 2**31 else 0


def read_node_runs(payload: Any, nodes: dict[str, dict[str, Any]]) -> list[NodeRun]:
    """Earliest first. `nodes` are those of the workflow as it ran."""
    return sorted(_node_runs(payload, nodes), key=itemgetter(0, 1, 2, 3))


def _node_runs(payload: Any, nodes: dict[str, dict[str, Any]]) -> Iterator[NodeRun]:
    for name, records in as_dict(dig(payload, "data", "resultData", "runData")).items():
        node = nodes.get(name, {})
        for number, record in enumerate(as_list(records)):
            started = dig(record, "startTime")
            # A tool that an agent asked for, and that never ran, has the time 0.
            if type(started) in (int, float) and 0 < started < YEAR_10000_MS:
                took = record.get("executionTime")
                outputs = _outputs(record)
                yield NodeRun(
                    int(started) * (1000 if int(started) in TIMES_IN_SECONDS else 1),
                    turn_of(record),
                    name,
                    number,
                    int(min(max(took, 0), LONGEST_MS)) if type(took) in (int, float) else 0,
                    _status(record, node, outputs),
                    sum(map(len, outputs)),
                    record,
                )


def _outputs(record: dict[str, Any]) -> list[list[Any]]:
    return list(map(as_list, outputs_of(record)))


def _status(record: dict[str, Any], node: dict[str, Any], outputs: list[list[Any]]) -> str:
    status = record.get("executionStatus")
    if status in UNFINISHED:
        return str(status)
    return "error" if has_failed(record) or failed_items(node, outputs) else "success"


def failed_items(node: dict[str, Any], outputs: list[list[Any]]) -> list[Any]:
    """A node that goes on after an error catches it for each item, and n8n calls that a success."""
    on_error = node.get("onError")
    if on_error == "continueErrorOutput":
        return outputs[-1] if len(outputs) > 1 else []
    if on_error == "continueRegularOutput" or node.get("continueOnFail"):
        items = (item for output in outputs for item in output)
        return [item for item in items if dig(item, "error") or dig(item, "json", "error")]
    return []


def error_message(run: NodeRun, node: dict[str, Any]) -> str | None:
    """Of the run, or else of its first item that failed."""
    item = next(iter(failed_items(node, _outputs(run.record))), None)
    for error in (run.record.get("error"), dig(item, "error"), dig(item, "json", "error")):
        if isinstance(message := dig(error, "message") or error, str):
            return message
    return None
