"""puller.node_runs and puller.ai_calls, with the rollups of workflows, versions, nodes, models."""

from collections.abc import Sequence
from functools import cache
from itertools import islice
from typing import Any

from ..clock import instant
from ..database import Row
from ..json_tree import as_dict, dig
from ..n8n.ai_usage import read_usage
from ..n8n.item_lines import ItemLines
from ..n8n.lineage import Lineage
from ..n8n.node_runs import NodeRun, nodes_by_name, read_node_runs
from ..privacy.current import CurrentEraser
from ..store import derived
from ..store.archive import Archived
from .deriver import Batch, Deriver

LONGEST_LINE = 200  # items. A longer line is not one lead's.

Nodes = dict[str, dict[str, Any]]
NodeKey = tuple[str, str, str, str]  # source, workflow id, name and type


class RecordNodeRuns(Deriver):
    name = "node runs"
    version = "4"

    def __init__(self, eraser: CurrentEraser) -> None:
        self._eraser = eraser

    def derive(self, batch: Batch, executions: Sequence[Archived]) -> list[Row]:
        # Names outlive payloads, so none may be stored that a pending erasure has yet to blank.
        erase_name = cache(self._eraser.get().erase_name)
        nodes_of: dict[str | None, Nodes] = {}
        rows, calls = [], []
        for execution in executions:
            if execution.definition not in nodes_of:
                nodes_of[execution.definition] = nodes_by_name(batch.definition(execution))
            nodes = nodes_of[execution.definition]
            runs = read_node_runs(batch.payload(execution), nodes)
            keys = [_node_key(execution, run.node, nodes) for run in runs]
            rows.append(_as_row(execution, runs, keys))
            calls += _ai_calls(batch, execution, runs, nodes)

        keys = sorted({key for row in rows for key in row["node_ids"]})
        named = [(*key[:2], erase_name(key[2]), key[3]) for key in keys]
        ids = dict(zip(keys, derived.register_nodes(batch.db, named), strict=True))
        for row in rows:
            row["node_ids"] = [ids[key] for key in row["node_ids"]]
        for call in calls:
            call |= {"node_id": ids[call["node_id"]], "model": erase_name(call["model"])}
        derived.write_node_runs(batch.db, ids=[e.id for e in executions], runs=rows, calls=calls)
        return []


def _node_key(execution: Archived, name: str, nodes: Nodes) -> NodeKey:
    kind = nodes[name].get("type") if name in nodes else None
    return execution.source, execution.workflow_id, name, kind if isinstance(kind, str) else ""


def _as_row(execution: Archived, runs: list[NodeRun], keys: list[NodeKey]) -> Row:
    return {
        "archive_id": execution.id,
        "node_ids": keys,
        "numbers": _unless_all([run.number for run in runs], 0),
        "starts_ms": [run.started_ms for run in runs],
        "durations_ms": [run.duration_ms for run in runs],
        "item_counts": _unless_all([run.items for run in runs], 1),
        "statuses": _unless_all([run.status for run in runs], "success"),
        "output_counts": _unless_all(list(map(_output_counts, runs)), None) or [],
    }


def _output_counts(run: NodeRun) -> str | None:
    """As the text of a Postgres array. None if all items are on output 0."""
    counts = run.items_by_output
    return "{" + ",".join(map(str, counts)) + "}" if counts[1:] else None


def _unless_all(values: list[Any], usual: object) -> list[Any] | None:
    return None if values.count(usual) == len(values) else values


def _ai_calls(batch: Batch, execution: Archived, runs: list[NodeRun], nodes: Nodes) -> list[Row]:
    pinned = as_dict(dig(batch.payload(execution), "data", "resultData", "pinData"))
    usages = [
        (place, part, run, usage)
        for place, run in enumerate(runs, 1)
        if run.node not in pinned  # a pinned node shows an old answer, and calls nothing
        for part, usage in enumerate(read_usage(run.record, nodes.get(run.node, {})))
    ]
    if not usages:
        return []
    lineage = batch.lineage(execution)
    lines = ItemLines(lineage)
    return [
        {
            **usage._asdict(),
            "archive_id": execution.id,
            "place": place,
            "part": part,
            "node_id": _node_key(execution, run.node, nodes),
            "started_at": instant(run.started_ms),
            "prompt_tokens": usage.input_tokens // (usage.prompts or _prompts_in(lineage, run)),
            "items": _line_of_call(lineage, lines, run),
        }
        for place, part, run, usage in usages
    ]


def _prompts_in(lineage: Lineage, run: NodeRun) -> int:
    """A vendor's node records one total for all its items, each of which was a prompt."""
    is_model = lineage.is_sub_node(run.node, run.number)
    return 1 if is_model else max(len(lineage.inputs(run.node, run.number)), 1)


def _line_of_call(lineage: Lineage, lines: ItemLines, run: NodeRun) -> list[str]:
    """n8n does not say for which item a model was called, so there must have been only one."""
    given = lineage.only_input(run.node, run.number)
    line = list(islice(lines.line(given), LONGEST_LINE + 1)) if given else []
    names = {name for item in line for name in lines.names(item)}
    return sorted(names) if len(line) <= LONGEST_LINE else []
