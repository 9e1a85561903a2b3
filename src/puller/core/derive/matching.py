"""Which items of an execution a rule matches, and what its paths select in them.

A rule here is the plain form that leads/rulefile.py compiles. A value in it is {"value": constant},
or {"path": SQL/JSON path} with an optional "from" (an upstream node) and "as" (a cast).
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..database import Database
from ..json_tree import dig, dump
from ..n8n.lineage import Item, Lineage, Untraceable
from ..pull.record import instant

TEST_MODES = ("manual", "evaluation")
PLACEHOLDER = "isArtificialRecoveredEventItem"  # marks the items that crash recovery makes up
LONGEST_VALUE = 32_000  # each event holds a copy, so a whole upload as a field would fill the disk

Rule = dict[str, Any]
Value = dict[str, Any]
Place = tuple[str | None, str]  # the "from" and the path of a value


@dataclass
class Match:
    rule: Rule
    payload: dict[str, Any]
    occurred_at: str
    run: int
    order: list[int]  # node run within the execution, output, item
    items: dict[str | None, Any] = field(default_factory=dict)  # by "from"; or an Untraceable
    selected: dict[Place, Any] = field(default_factory=dict)  # a list, or the text of an error


def values_of(rule: Rule) -> list[Value]:
    values = [rule.get("where"), *rule["key"], rule.get("status"), *rule["fields"].values()]
    return [value for value in values if value]


def find_matches(
    db: Database, payloads: list[dict[str, Any]], rules: dict[str, list[Rule]]
) -> Iterator[Match]:
    """`rules` are by workflow id. Postgres evaluates the paths, many matches to a query."""
    batch: list[Match] = []
    for payload in payloads:
        lineage = Lineage(payload)
        for rule in rules.get(payload["workflowId"], []):
            if payload["mode"] not in TEST_MODES or rule.get("manual"):
                for match in _matches(rule, payload, lineage):
                    batch.append(match)
                    if len(batch) == 2000:
                        yield from _select(db, batch)
                        batch = []
    if batch:
        yield from _select(db, batch)


def _matches(rule: Rule, payload: dict[str, Any], lineage: Lineage) -> Iterator[Match]:
    node = rule["node"]
    origins = {value.get("from") for value in values_of(rule) if "path" in value}
    for number, run in enumerate(lineage.runs(node)):
        occurred_at = instant(dig(run, "startTime"))
        # A waiting node has not finished. It runs again, at a new time, on resume.
        if not occurred_at or run.get("executionStatus") == "waiting":
            continue
        if not rule.get("failed"):
            items = lineage.outputs(node, number, rule["output"])
        elif run.get("error") or run.get("executionStatus") == "error":
            items = lineage.inputs(node, number)
        else:
            continue
        turn = run["executionIndex"] if isinstance(run.get("executionIndex"), int) else 0
        for index, item in enumerate(items):
            if not dig(lineage.json(item), PLACEHOLDER):
                found = {origin: _origin(lineage, item, origin) for origin in origins}
                order = [turn, rule["output"], index]
                yield Match(rule, payload, occurred_at, number, order, found)


def _origin(lineage: Lineage, item: Item, node: str | None) -> Any:
    try:
        return lineage.json(lineage.upstream(item, node) if node else item)
    except Untraceable as error:
        return error


def _select(db: Database, matches: list[Match]) -> list[Match]:
    items: dict[int, tuple[int, Any]] = {}  # each is sent once, however many matches share it
    paths: dict[str, int] = {}
    questions: dict[tuple[int, int], list[tuple[Match, Place]]] = {}
    for match in matches:
        for value in values_of(match.rule):
            origin, path = value.get("from"), value.get("path")
            if path and not isinstance(item := match.items[origin], Untraceable):
                index = items.setdefault(id(item), (len(items), item))[0]
                question = index, paths.setdefault(path, len(paths))
                questions.setdefault(question, []).append((match, (origin, path)))
    answers = db.call("_query", [item for _, item in items.values()], list(paths), list(questions))
    for askers, answer in zip(questions.values(), answers, strict=True):
        if len(dump(answer)) > LONGEST_VALUE:
            answer = f"it selects more than {LONGEST_VALUE:,} characters"
        for match, place in askers:
            match.selected[place] = answer
    return matches
