"""Check, preview and apply rules against the archive."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import psycopg

from ..core.derive.lead_events import Derivation, derive_next, turn
from ..core.derive.matching import PLACEHOLDER, Rule
from ..core.errors import PullerError
from ..core.json_tree import dig
from ..core.n8n.lineage import Lineage
from ..core.privacy.mentions import ERASED
from ..core.values import INVISIBLE
from ..hosts.psycopg import Psycopg
from . import archive
from .suggest import closest, nearest


@dataclass(frozen=True)
class Doubt:
    """A name that no source has shown. With a near twin it is taken for a typo."""

    text: str
    typo: bool


@dataclass(frozen=True)
class Applied:
    added: int
    retired: int
    events: int


def check(db: Psycopg, rules: list[Rule]) -> Iterator[Doubt]:
    """Raises at a path that Postgres cannot parse."""
    known = db.rows("SELECT source, workflow_id, name FROM puller.workflows")
    for number, rule in enumerate(rules, 1):
        label = f'rule {number} ("{rule["name"]}")'
        _check_paths(db, rule, label)
        if not known:
            continue
        reached = _reached(db, rule)
        sources = {w["source"] for w in known}
        names: dict[str, tuple[list[str], set[str]]] = {}
        if "source" in rule and rule["source"] not in sources:
            names["source"] = [rule["source"]], sources
        elif not reached:
            names["workflow"] = [rule["workflow"]], {w["name"] or w["workflow_id"] for w in known}
        elif nodes := {node for w in reached for node in w["nodes"] or []}:
            unknown = [n for n in rule["nodes"] if n not in nodes and not _once_had(db, reached, n)]
            names["node"] = [n for n in unknown if n == rule["node"]], nodes
            names["from"] = [n for n in unknown if n != rule["node"]], nodes
        for field, (given, valid) in names.items():
            for name in given:
                yield _doubt(label, field, name, valid)


def preview(db: Psycopg, rules: list[Rule], most: int) -> tuple[list[Any], list[Any]]:
    """The events and troubles that the latest executions of each workflow would give."""
    by_workflow: dict[tuple[str, str], list[Rule]] = defaultdict(list)
    for rule in rules:
        for workflow in _reached(db, rule):
            by_workflow[workflow["source"], workflow["workflow_id"]].append(rule)
    derived = Derivation(archive.eraser(db))
    for (source, workflow_id), its_rules in by_workflow.items():
        for payload in archive.latest_payloads(db, source, workflow_id, most):
            derived.add(db, [payload], {workflow_id: its_rules})
    # A retry's copies of node runs stand in only for an original that is not here.
    own = [event for event in derived.events if event["owner"]]
    copies = {event["key"]: event for event in derived.events}
    for event in own:
        copies.pop(event["key"], None)
    return sorted([*own, *copies.values()], key=turn), derived.troubles


def apply(db: Psycopg, rules: list[Rule], force: bool = False) -> Applied:
    """In one transaction, so that no reader sees leads half derived."""
    with db.conn.transaction():
        changes = db.call("_apply_rules", rules)
        if not force and (stranded := _events_without_payload(db, changes["retired"])):
            raise PullerError(
                f"{stranded} events of changed or removed rules came from payloads that "
                "keep_payloads has dropped. They cannot be derived again, and would leave their "
                "leads. Keep those rules and add new ones, or apply with --force."
            )
        events = 0
        for row in db.rows("SELECT source FROM puller.sources"):
            while (written := derive_next(db, row["source"])) is not None:
                events += written
    return Applied(len(changes["added"]), len(changes["retired"]), events)


def item_paths(db: Psycopg, source: str, workflow_id: str) -> dict[tuple[str, int], set[str]]:
    """By node and output, the paths in the items of the workflow's latest executions."""
    paths: dict[tuple[str, int], set[str]] = defaultdict(set)
    for payload in archive.latest_payloads(db, source, workflow_id, 50):
        lineage = Lineage(payload)
        for node, run in lineage.in_order():
            for item in lineage.all_outputs(node, run) if run < 10 else ():
                if item.item < 10 and not dig(lineage.json(item), PLACEHOLDER):
                    paths[node, item.output].update(_paths(lineage.json(item), "$", 6))
    return paths


def _doubt(label: str, field: str, name: str, valid: set[str]) -> Doubt:
    text = f'{label}, {field}: "{name}" has not been seen.'
    if twin := next((other for other in valid if _looks(other) == _looks(name)), None):
        cause = "They differ only in spaces or in how a letter is encoded, so copy it from n8n."
        return Doubt(f'{text} Did you mean "{twin}"? {cause}', typo=True)
    # A workflow that has yet to run is unknown, and is often named like its siblings.
    likeness = 0.8 if field == "workflow" else 0.6
    return Doubt(text + nearest(name, valid), typo=bool(closest(name, valid, likeness)))


def _looks(name: str) -> list[str]:
    return normalize("NFKC", name).translate(INVISIBLE).split()


def _paths(value: Any, path: str, depth: int) -> Iterator[str]:
    if dig(value, ERASED):
        return
    if isinstance(value, dict) and depth:
        for key, inner in value.items():
            step = key if key.isidentifier() else json.dumps(key, ensure_ascii=False)
            yield from _paths(inner, f"{path}.{step}", depth - 1)
    elif isinstance(value, list) and depth:
        for inner in value[:10]:
            yield from _paths(inner, f"{path}[*]", depth - 1)
    else:
        yield path


def _check_paths(db: Psycopg, rule: Rule, label: str) -> None:
    values = [(name, rule.get(name, {})) for name in ("where", "status")]
    values += [(f"key.{value['as']}", value) for value in rule["key"]]
    values += [(f"fields.{name}", value) for name, value in rule["fields"].items()]
    for field, value in values:
        try:
            db.value("SELECT jsonb_path_exists('{}', %s::jsonpath, '{}', true)", value.get("path"))
        except (psycopg.ProgrammingError, psycopg.DataError) as error:
            raise PullerError(
                f"{label}, {field}: {value['path']} is not a SQL/JSON path "
                f'({error.diag.message_primary}). Write paths like $.body.email or $."E-mail", '
                'and compare like $.status == "sold".'
            ) from None


def _reached(db: Psycopg, rule: Rule) -> list[dict[str, Any]]:
    return db.rows(
        "SELECT source, workflow_id, nodes FROM puller._workflows w"
        " WHERE puller._reaches(%s::jsonb, w)",
        json.dumps(rule),
    )


def _once_had(db: Psycopg, workflows: list[dict[str, Any]], node: str) -> bool:
    return any(
        db.value(
            "SELECT true FROM puller._definitions d JOIN puller._workflows w USING (source)"
            " WHERE (source, workflow_id) = (%s, %s) AND d.name = ANY (names)"
            " AND definition -> 'nodes' @> %s::jsonb LIMIT 1",
            *(w["source"], w["workflow_id"], json.dumps([{"name": node}])),
        )
        for w in workflows
    )


def _events_without_payload(db: Psycopg, rule_ids: list[str]) -> int:
    count: int = db.value(
        "SELECT count(*) FROM puller._events JOIN puller._executions"
        " USING (source, execution_id, workflow_id)"
        " WHERE missing = 'expired' AND rule_id = ANY (%s::text[])",
        rule_ids,
    )
    return count
