"""The geometry of a workflow's canvas, in n8n's own coordinates, with the path of one execution.

The sizes of nodes are those of n8n's editor, so that nodes sit inside their author's notes.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from textwrap import wrap
from typing import Any
from unicodedata import east_asian_width

from ..core.json_tree import dig
from ..core.plurals import counted
from ..read.definition import (
    MOST_PORTS,
    Connection,
    Node,
    connections_of,
    kind_name,
    kind_of,
    output_names,
    position_of,
    sticky_notes,
    working_nodes,
)
from ..read.execution import Run
from .node_icons import Icon, icon_of

NODE_SIZE, SUB_NODE_SIZE, PORT_SPACING, SUB_PORT_SPACING = 96, 80, 32, 48
NOTE_WIDTH, NOTE_HEIGHT, NOTE_COLOURS = 240, 160, range(1, 8)
COLUMN, ROW = 288, 192  # for nodes without a position
MARGIN, LINE_HEIGHT, WAY_BACK = 20, 18, 130
# In characters. Models stand close together, and an agent's name stands inside its box.
NAME_WIDTH, NARROW_NAME_WIDTH = 20, 16

Point = tuple[float, float]


@dataclass
class Box:
    name: str
    x: float
    y: float
    width: int
    height: int
    shape: str  # trigger, sub-node or plain
    kind: str
    icon: Icon
    lines: list[str]  # its whole name
    outputs: list[str]
    inputs: int
    sub_ports: list[str]  # the kinds of connection that its models and tools come in by
    state: str = ""  # of its worst run, or "idle"
    note: str = ""
    carried: dict[int, int] = field(default_factory=dict)  # the items that left on each output

    def output_at(self, output: int) -> Point:
        return self.x + self.width, self.y + self.height * (output + 1) / (len(self.outputs) + 1)

    def input_at(self, input: int) -> Point:
        return self.x, self.y + self.height * (input + 1) / (self.inputs + 1)

    def sub_port_at(self, kind: str) -> Point:
        share = (self.sub_ports.index(kind) + 0.5) / len(self.sub_ports)
        return self.x + self.width * share, self.y + self.height

    @property
    def bottom(self) -> float:
        return self.y + self.height + LINE_HEIGHT * (len(self.lines) + 1) + 12


@dataclass
class Line:
    connection: Connection
    path: str
    middle: Point
    state: str = ""  # taken, or unknown


@dataclass(frozen=True)
class Note:
    x: float
    y: float
    width: float
    height: float
    colour: int
    text: str


@dataclass(frozen=True)
class Graph:
    bounds: tuple[float, float, float, float]  # left, top, width and height
    boxes: list[Box]
    lines: list[Line]
    notes: list[Note] = field(default_factory=list)


def draw(definition: Any, runs: Sequence[Run] | None = None) -> Graph | None:
    """Lay out the workflow's canvas. Without `runs`, no node is marked as run or idle."""
    if not (nodes := working_nodes(definition)):
        return None
    connections = [
        each
        for each in connections_of(definition)
        if each.start in nodes and each.end in nodes and each.output < MOST_PORTS
    ]
    touching = defaultdict(list)
    for each in connections:
        for name in {each.start, each.end}:
            touching[name].append(each)
    places = _places(nodes, connections)
    boxes = {name: _box(name, node, places[name], touching[name]) for name, node in nodes.items()}
    lines = [_line(each, boxes[each.start], boxes[each.end]) for each in connections]
    if runs is not None:
        _mark_what_ran(boxes, lines, runs)
    notes = [note for note in map(_note, sticky_notes(definition)) if note]
    return Graph(_bounds(boxes.values(), lines, notes), list(boxes.values()), lines, notes)


def _places(nodes: dict[str, Node], connections: list[Connection]) -> dict[str, Point]:
    """Each node's position. If all nodes share one, as n8n's API allows, they are laid out anew."""
    places = {name: place for name, node in nodes.items() if (place := position_of(node))}
    if len(places) > 1 and len(set(places.values())) == 1:
        places = {}
    left = min((x for x, _ in places.values()), default=0)
    top = max((y + ROW for _, y in places.values()), default=0)
    rows: Counter[int] = Counter()
    for name, column in _columns([n for n in nodes if n not in places], connections).items():
        places[name] = left + column * COLUMN, top + rows[column] * ROW
        rows[column] += 1
    return places


def _columns(names: list[str], connections: list[Connection]) -> dict[str, int]:
    """A node stands one column after the first that feeds it, and a model in its caller's."""
    followers = defaultdict(list)
    for each in connections:
        if each.kind == "main":
            followers[each.start].append((each.end, 1))
        else:
            followers[each.end].append((each.start, 0))
    following = {name for each in followers.values() for name, _ in each}
    unplaced, columns = set(names), {}
    for first in sorted(names, key=following.__contains__):
        pending = deque([(first, 0)])
        while pending:
            name, column = pending.popleft()
            if name in unplaced:
                unplaced.remove(name)
                columns[name] = column
                pending += [(follower, column + step) for follower, step in followers[name]]
    return columns


def _box(name: str, node: Node, place: Point, connections: list[Connection]) -> Box:
    outgoing = [each for each in connections if each.start == name]
    incoming = [each for each in connections if each.end == name]
    is_sub_node = any(each.kind != "main" for each in outgoing)
    sub_ports = sorted({each.kind for each in incoming} - {"main"}, key=_order_of_sub_ports)
    outputs = output_names(node, max((c.output + 1 for c in outgoing), default=1))
    inputs = max((each.input + 1 for each in incoming if each.kind == "main"), default=1)
    kind = kind_of(node)
    width = height = SUB_NODE_SIZE if is_sub_node else NODE_SIZE
    if not is_sub_node:
        height += PORT_SPACING * max(len(outputs) - 2, inputs - 2, 0)
    if sub_ports or kind == "agent":
        width = SUB_NODE_SIZE + 16 * is_sub_node + SUB_PORT_SPACING * max(len(sub_ports) - 1, 3)
    is_trigger = kind.endswith("Trigger") or kind in ("webhook", "cron", "start", "emailReadImap")
    name_width = NAME_WIDTH if width == NODE_SIZE else NARROW_NAME_WIDTH
    return Box(
        name,
        *place,
        width,
        height,
        "sub-node" if is_sub_node else "trigger" if is_trigger else "plain",
        kind_name(node),
        icon_of(kind),
        _wrapped(name, name_width),
        outputs,
        inputs,
        sub_ports,
        *(("deactivated", "deactivated") if node.get("disabled") else ("", "")),
    )


def _order_of_sub_ports(kind: str) -> tuple[bool, bool, bool, str]:
    return kind != "ai_languageModel", kind != "ai_memory", kind != "ai_tool", kind


def _wrapped(name: str, width: int) -> list[str]:
    wide = sum(east_asian_width(character) in "WF" for character in name)
    return wrap(name, round(width * len(name) / (len(name) + wide))) if name else []


def _line(connection: Connection, start: Box, end: Box) -> Line:
    if connection.kind != "main":
        (x1, y1), (x2, y2) = (start.x + start.width / 2, start.y), end.sub_port_at(connection.kind)
        bend = max(abs(y1 - y2) / 2, 40)
        path = _path("M{} {}C{} {} {} {} {} {}", x1, y1, x1, y1 - bend, x2, y2 + bend, x2, y2)
        return Line(connection, path, ((x1 + x2) / 2, (y1 + y2) / 2))
    (x1, y1), (x2, y2) = start.output_at(connection.output), end.input_at(connection.input)
    if x2 >= x1 - 20:
        bend = max((x2 - x1) / 2, 32)
        path = _path("M{} {}C{} {} {} {} {} {}", x1, y1, x1 + bend, y1, x2 - bend, y2, x2 - 4, y2)
        return Line(connection, path, ((x1 + x2) / 2, (y1 + y2) / 2))
    # A connection that leads back passes below its start.
    y, right, left = y1 + WAY_BACK, x1 + 40, x2 - 40
    turn = 16 if y2 > y else -16
    y = y2 - 2 * turn if abs(y2 - y) < 32 else y
    path = _path("M{} {}H{}q16 0 16 16V{}q0 16 -16 16H{}", x1, y1, right - 16, y - 16, left + 16)
    path += _path("q-16 0 -16 {}V{}q0 {} 16 {}H{}", turn, y2 - turn, turn, turn, x2 - 4)
    return Line(connection, path, ((x1 + x2) / 2, y))


def _path(form: str, *numbers: float) -> str:
    return form.format(*map(round, numbers))


def _mark_what_ran(boxes: dict[str, Box], lines: list[Line], runs: Sequence[Run]) -> None:
    runs_of = defaultdict(list)
    for run in runs:
        runs_of[run.node].append(run)
    for name, box in boxes.items():
        if not box.state:
            box.state, box.note = _outcome(box, runs_of[name])
        counts = [run.items_by_output for run in runs_of[name]]
        if counts and None not in counts:
            outputs = range(len(box.outputs))
            box.carried = {n: sum(dig(each, n) or 0 for each in counts) for n in outputs}
    between_run_nodes = [
        line for line in lines if runs_of[line.connection.start] and runs_of[line.connection.end]
    ]
    ways_in = Counter(c.connection.end for c in between_run_nodes if c.connection.kind == "main")
    for line in between_run_nodes:
        start, output, end, _, kind = line.connection
        if kind != "main":
            line.state = "taken"
        elif not boxes[start].carried:
            line.state = "taken" if ways_in[end] == 1 else "unknown"
        elif boxes[start].carried[output]:
            line.state = "taken"


def _outcome(box: Box, runs: list[Run]) -> tuple[str, str]:
    if not runs:
        return "idle", "did not run"
    if troubled := [run for run in runs if run.status != "success"]:
        status = troubled[-1].status
        return status, f"{status}, run {troubled[-1].run + 1:,}" if runs[1:] else status
    # A Filter node records what it discards as a second output.
    items = sum(sum((run.items_by_output or [run.items])[: len(box.outputs)]) for run in runs)
    notes = [counted(len(runs), "run")] if runs[1:] or box.shape == "sub-node" else []
    notes += [counted(items, "item")] if box.shape != "sub-node" else []
    is_copy = all(run.is_copy for run in runs)
    return "copied" if is_copy else "success", ", ".join(notes + ["copied"] * is_copy)


def _note(node: Node) -> Note | None:
    def number(name: str, otherwise: int) -> float:
        value = dig(node, "parameters", name)
        return value if type(value) in (int, float) and 0 < value < 1e6 else otherwise

    if not (place := position_of(node)):
        return None
    colour, text = number("color", 1), dig(node, "parameters", "content")
    return Note(
        *place,
        number("width", NOTE_WIDTH),
        number("height", NOTE_HEIGHT),
        int(colour) if colour in NOTE_COLOURS else 1,
        text if isinstance(text, str) else "",
    )


def _bounds(
    boxes: Iterable[Box], lines: list[Line], notes: list[Note]
) -> tuple[float, float, float, float]:
    corners = [line.middle for line in lines]
    for box in boxes:
        corners += [(box.x - 24, box.y - 12), (box.x + box.width + 24, box.bottom)]
    for note in notes:
        corners += [(note.x, note.y), (note.x + note.width, note.y + note.height)]
    xs, ys = zip(*corners, strict=True)
    left, top = round(min(xs)) - MARGIN, round(min(ys)) - MARGIN
    return left, top, round(max(xs)) + MARGIN - left, round(max(ys)) + MARGIN - top
