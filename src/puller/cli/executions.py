"""show. COMMANDS also lists find."""

import json
from datetime import timedelta
from typing import Any

import click

from ..core.errors import PullerError
from ..hosts.psycopg import Psycopg
from ..manage.nearest_name import nearest
from ..read.execution import AiCall, Execution, Summary, read_execution, why_not_stored, with_number
from ..read.leads import require_client
from .common import client_option, dsn_option, views
from .find import find
from .output import cell, json_option, print_json, print_table, say


@click.command()
@click.argument("execution_id", metavar="ID", type=click.IntRange(0, 2**63 - 1))
@click.option("--source", metavar="NAME", help="Needed if several sources have this id.")
@click.option("--node", metavar="NAME", help="Also print the items that this node put out.")
@click.option(
    "--earlier", count=True, help="Show the older execution, if a restored n8n has reused the id."
)
@client_option
@json_option
@dsn_option
def show(
    execution_id: int,
    source: str | None,
    node: str | None,
    earlier: int,
    client: str | None,
    as_json: bool,
) -> None:
    """Show one execution node by node, with times, errors, its parent and its children."""
    db = views()
    execution = _find(db, execution_id, source, earlier, require_client(db, client))
    items = _items_of(execution, node) if node else None
    if as_json:
        parts = {k: v for k, v in vars(execution).items() if k not in ("workflow", "lineage")}
        print_json({**vars(parts.pop("summary")), **parts, **({"items": items} if node else {})})
        return
    _print_execution(execution)
    for each in items or ():
        say(f"{node}, run {each['run']}, output {each['output']}, item {each['item']}:", bold=True)
        for line in json.dumps(each["json"], indent=2, ensure_ascii=False).split("\n"):
            say(line)
    if items == []:
        say(f'"{node}" put out no item.')


def _find(
    db: Psycopg, execution_id: int, source: str | None, earlier: int, client: str | None
) -> Execution:
    sources = db.column("SELECT source FROM puller.sources ORDER BY 1")
    if source is not None and source not in sources:
        raise PullerError(f'There is no source "{source}". These are known: {", ".join(sources)}.')
    found = with_number(db, execution_id, source, client)
    if not found and with_number(db, execution_id, source):
        raise PullerError(f"Execution {execution_id} is another client's. Leave out --client.")
    if len(having := sorted({each.source for each in found})) > 1:
        raise PullerError(
            f"Several sources have an execution {execution_id}: {', '.join(having)}. "
            "Name one with --source."
        )
    if found and earlier >= len(found):
        raise PullerError(f"There is no earlier execution {execution_id}. Leave out --earlier.")
    execution = read_execution(db, found[earlier].id) if found else None
    if not execution:
        raise why_not_stored(db, execution_id, source)
    if found[earlier + 1 :]:
        say("n8n has issued this id before. For that execution, add --earlier.", err=True)
    return execution


def _items_of(execution: Execution, node: str) -> list[dict[str, Any]]:
    lineage, missing = execution.lineage, execution.summary.payload_missing
    if missing and not lineage.nodes():
        raise PullerError(f"Its items are not in the store: the payload is {missing}.")
    if node not in lineage.nodes():
        raise PullerError(f'No node "{node}" ran in it.' + nearest(node, list(lineage.nodes())))
    return [
        {**item._asdict(), "json": lineage.json(item)}
        for run in range(len(lineage.runs(node)))
        for item in lineage.all_outputs(node, run)
    ]


def _print_execution(execution: Execution) -> None:
    e = execution.summary
    say(f"Execution {e.execution_id} of {e.workflow_name} in {e.source}: {e.status}", bold=True)
    took = f", took {_milliseconds(e.duration)} ms" if e.duration is not None else ""
    say(f"Started {cell(e.started_at or e.stopped_at)} UTC in {e.mode} mode{took}. {e.url}")
    if e.error_node or e.error_message:
        say(f"Failed at {e.error_node or 'no node'}: {e.error_message or e.status}", fg="red")
    for name, detail in execution.error_details.items():
        say(f"  {name}: {detail}", fg="red")
    if e.payload_missing:
        say(f"Its payload is missing: {e.payload_missing}.", fg="yellow")
    _print_relatives(execution)
    say()
    _print_runs(execution)


def _print_relatives(execution: Execution) -> None:
    e = execution.summary
    parent = "Handles the failure of" if e.is_error_workflow else "Parent"
    relatives = {
        "Client": e.client,
        parent: _describe(execution.parent, e.parent_execution_id),
        "Retry of": _describe(execution.retried, e.retry_of),
        "Children": ", ".join(map(_describe, execution.children)),
        "Error workflow": ", ".join(map(_describe, execution.error_workflows)),
        "Retries": ", ".join(map(_describe, execution.retries)),
        "Leads": ", ".join(execution.lead_keys),
    }
    for heading, text in relatives.items():
        if text:
            say(f"{heading}: {text}")


def _print_runs(execution: Execution) -> None:
    print_table(
        ["node", "run", "status", "started (UTC)", "ms", "items", "error"],
        (
            [
                run.node,
                run.run,
                ("deactivated" if run.is_deactivated else run.status) + " (copied)" * run.is_copy,
                f"{run.started_at:%H:%M:%S.%f}"[:-3],
                _milliseconds(run.duration),
                run.items,
                run.error,
            ]
            for run in execution.runs
        ),
    )
    for call in execution.ai_calls:
        say(f"{call.node} called {call.model or 'a model'}: {_tokens_and_cost(call)}")


def _tokens_and_cost(call: AiCall) -> str:
    tokens = f"{call.input_tokens:,} tokens in, {call.output_tokens:,} out"
    if not (call.input_tokens or call.output_tokens):
        tokens = "n8n kept no count of its tokens"
    elif call.cost is None and (call.estimated or call.incomplete):
        tokens += " (estimated)" if call.estimated else " (incomplete)"
    return f"{tokens}, {call.marked_cost.marked(f'${call.cost or 0:.6f}')}"


def _describe(relative: Summary | None, execution_id: int | None = None) -> str:
    if relative:
        return f"{relative.execution_id} ({relative.workflow_name}, {relative.status})"
    return f"{execution_id} (not in the store)" if execution_id else ""


def _milliseconds(duration: timedelta) -> str:
    return f"{duration // timedelta(milliseconds=1):,}"


COMMANDS = [find, show]
