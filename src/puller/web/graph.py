"""The geometry of a workflow's graph, with the path that one execution took."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from ..core.json_tree import as_dict, as_list, dig
from ..core.n8n.node_runs import nodes_by_name
from ..read.execution import Execution, Run
from . import wording

WIDTH, HEIGHT, MARGIN = 128, 46, 18
SCALE_X, SCALE_Y = 0.76, 0.55  # n8n's nodes are squares, and ours are flat
MOST_NODES = 500

Point = tuple[float, float]
Connection = tuple[str, int, str, bool]  # from, its output, to, and whether items flow along it


@dataclass(frozen=True)
class Box:
    name: str
    x: float
    y: float
    status: str  # of its worst run, or "idle"
    note: str


@dataclass(frozen=True)
class Line:
    path: str
    is_taken: bool
    is_main: bool  # and not a model's or a tool's


@dataclass(frozen=True)
class Graph:
    width: float
    height: float
    boxes: list[Box]
    lines: list[Line]


def draw(execution: Execution) -> Graph | None:
    nodes = {
        name: node
        for name, node in nodes_by_name(execution.workflow).items()
        if node.get("type") != "n8n-nodes-base.stickyNote"
    }
    if not 0 < len(nodes) <= MOST_NODES:
        return None
    connections = [c for c in _connections(execution.workflow) if c[0] in nodes and c[2] in nodes]
    places = _as_in_n8n(nodes) or _in_columns(list(nodes), connections)
    left, top = (min(axis) - MARGIN for axis in zip(*places.values(), strict=True))
    places = {name: (round(x - left), round(y - top)) for name, (x, y) in places.items()}

    runs = defaultdict(list)
    for run in execution.runs:
        runs[run.node].append(run)
    lineage = execution.lineage
    fed = {
        (source.node, source.output, run.node)
        for run in execution.runs
        for source in lineage.sources(run.node, run.run)
    }
    lines = []
    for start, output, end, is_main in connections:
        both_ran = bool(runs[start] and runs[end])
        is_taken = (start, output, end) in fed if is_main and lineage.nodes() else both_ran
        lines.append(
            Line(_path(places[start], places[end], is_main, places.values()), is_taken, is_main)
        )
    right, bottom = (max(axis) for axis in zip(*places.values(), strict=True))
    return Graph(
        right + WIDTH + MARGIN,
        bottom + HEIGHT + MARGIN,
        [_box(name, place, runs[name]) for name, place in places.items()],
        lines,
    )


def _connections(workflow: Any) -> Iterator[Connection]:
    for start, kinds in as_dict(dig(workflow, "connections")).items():
        for kind, outputs in as_dict(kinds).items():
            for output, targets in enumerate(as_list(outputs)):
                for target in as_list(targets):
                    yield start, output, str(dig(target, "node")), kind == "main"


def _as_in_n8n(nodes: dict[str, dict[str, Any]]) -> dict[str, Point] | None:
    """None if two overlap or all stand in one row, as in a workflow made through the API."""
    places = {}
    for name, node in nodes.items():
        x, y = dig(node, "position", 0), dig(node, "position", 1)
        if not all(type(each) in (int, float) and abs(each) < 100_000 for each in (x, y)):
            return None
        places[name] = x * SCALE_X, y * SCALE_Y
    pairs = combinations(places.values(), 2)
    overlap = any(abs(a[0] - b[0]) < WIDTH and abs(a[1] - b[1]) < HEIGHT for a, b in pairs)
    return None if overlap or len({y for _, y in places.values()}) == 1 else places


def _in_columns(names: list[str], connections: list[Connection]) -> dict[str, Point]:
    """Each node one column after the last that feeds it, and a model below its caller."""
    followers = defaultdict(list)
    for start, _, end, is_main in connections:
        if is_main:
            followers[start].append((end, 1))
        else:
            followers[end].append((start, 0))
    order: list[str] = []  # each node after all that follow it, loops aside
    seen: set[str] = set()

    def visit(name: str) -> None:
        if name not in seen:
            seen.add(name)
            for follower, _ in reversed(followers[name]):
                visit(follower)
            order.append(name)

    following = {name for each in followers.values() for name, _ in each}
    for name in sorted(names, key=following.__contains__):
        visit(name)
    columns: Counter[str] = Counter()
    filled: Counter[int] = Counter()
    places: dict[str, Point] = {}
    for name in reversed(order):
        column = columns[name]
        places[name] = column * (WIDTH + 30), filled[column] * (HEIGHT + 30)
        filled[column] += 1
        for follower, step in followers[name]:
            columns[follower] = max(columns[follower], column + step)
    return places


def _path(start: Point, end: Point, is_main: bool, places: Iterable[Point]) -> str:
    if not is_main:
        x1, y1, x2, y2 = start[0] + WIDTH / 2, start[1], end[0] + WIDTH / 2, end[1] + HEIGHT
        return f"M{x1} {y1}C{x1} {y1 - 20} {x2} {y2 + 20} {x2} {y2}"
    x1, y1, x2, y2 = start[0] + WIDTH, start[1] + HEIGHT / 2, end[0], end[1] + HEIGHT / 2
    is_blocked = y1 == y2 and any(start[0] < x < end[0] and y == end[1] for x, y in places)
    if is_blocked or x2 < x1:  # it passes above the nodes between
        y = min(start[1], end[1]) - MARGIN / 1.5
        up = f"C{x1 + 16} {y1} {x1} {y} {x1 + 16} {y}"
        return f"M{x1} {y1}{up}H{x2 - 16}C{x2} {y} {x2 - 16} {y2} {x2} {y2}"
    bend = (x2 - x1) / 2
    return f"M{x1} {y1}C{x1 + bend} {y1} {x2 - bend} {y2} {x2} {y2}"


def _box(name: str, place: Point, runs: list[Run]) -> Box:
    if not runs:
        return Box(name, *place, "idle", "did not run")
    status = next((run.status for run in runs if run.status != "success"), "success")
    if status != "success":
        return Box(name, *place, status, status)
    items = wording.counted(sum(run.items for run in runs), "item")
    return Box(name, *place, status, f"{len(runs):,} runs, {items}" if runs[1:] else items)
