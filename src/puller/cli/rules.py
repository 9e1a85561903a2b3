"""rules try, rules apply and rules nodes."""

from collections import Counter
from datetime import datetime
from pathlib import Path
from textwrap import wrap

import click

from ..core.errors import PullerError
from ..hosts.psycopg import Psycopg
from ..manage import preview, rule_names, rules_file
from ..manage.rules import apply
from ..manage.rules_file import RulesFile
from ..manage.suggest import nearest
from ..web.wording import counted
from .common import dsn_option, store
from .output import print_table, progress_of, say

NEEDS_A_COUNTRY = (
    "Warning: some phones have a country code and some have none, so one person may be two leads. "
    'Put a line such as country = "GB" above the first rule.'
)

file_argument = click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))


@click.group()
def rules() -> None:
    """Turn node output into lead events. See docs/rules.md."""


@rules.command("try")
@file_argument
@click.option(
    "--latest",
    type=click.IntRange(1),
    default=1000,
    show_default=True,
    help="Executions to read of each workflow.",
)
@dsn_option
def try_rules(file: Path, latest: int) -> None:
    """Preview what a rules file makes of the archive. It writes nothing."""
    loaded = rules_file.load(file)
    db = store()
    _check(db, file, loaded, force=False)
    found = preview.preview(db, loaded, latest)
    counts = Counter(event["rule_id"] for event in found.events)
    print_table(
        ["rule", "workflow", "node", "items", "events"],
        (
            [r["name"], r["workflow"], r["node"], found.items[r["id"]], counts[r["id"]]]
            for r in loaded.rules
        ),
    )
    keys = list(dict.fromkeys(event["lead_key"] for event in found.events))
    say(f"{len(found.events)} events for {len(keys)} leads. Nothing was written.", bold=True)

    names = {rule["id"]: rule["name"] for rule in loaded.rules}
    for (rule_id, detail), (count, execution_id) in found.errors.items():
        where = f"{counted(count, 'item')}, as in execution {execution_id}"
        say(f'Rule "{names[rule_id]}": {detail} ({where})', fg="yellow")
    tagged = (each for event in found.events for each in (event["key"], *event["seen_behind"]))
    phones = (each.removeprefix("phone:") for each in tagged if each.startswith("phone:"))
    if preview.needs_a_country(loaded.rules, phones):
        say(NEEDS_A_COUNTRY, fg="yellow")
    for alarm in loaded.alarms:
        raised = [row for row in found.alarms if row["name"] == alarm["name"]]
        for row in raised:
            say(
                f"Would raise {row['kind']}. {row['summary']} {row['detail'] or ''}".strip(),
                fg="yellow",
            )
        if not raised:
            say(f'Alarm "{alarm["name"]}" would raise nothing now.')

    for key in keys[-3:]:
        say()
        say(key, bold=True)
        print_table(
            ["time (UTC)", "event", "status", "fields"],
            (
                [
                    datetime.fromisoformat(e["occurred_at"]),
                    e["type"],
                    *map(e["data"].get, ("status", "fields")),
                ]
                for e in found.events
                if e["lead_key"] == key
            ),
        )


@rules.command("apply")
@file_argument
@click.option(
    "--force",
    is_flag=True,
    help="Accept names that look like typos, a rule that fails, and the loss of events whose "
    "payloads are gone.",
)
@dsn_option
def apply_rules(file: Path, force: bool) -> None:
    """Put a file's rules in force, in place of all others, for all archived history.

    The rules in force stay so until the new ones are built. It is safe to interrupt and to repeat.
    """
    apply_file(store(), file, force)


def apply_file(db: Psycopg, file: Path, force: bool = False) -> None:
    loaded = rules_file.load(file)
    _check(db, file, loaded, force)
    with progress_of("Building") as report:
        done = apply(db, loaded, force, report)
    alarms = f", and {counted(len(loaded.alarms), 'alarm')}" if loaded.alarms else ""
    say(
        f"{counted(len(loaded.rules), 'rule')} in force ({done.added} new, {done.retired} retired)"
        f"{alarms}, {counted(done.events, 'lead event')} written."
    )
    for trouble in db.column("SELECT summary FROM puller.needs_you WHERE kind = 'rule_broken'"):
        say(f"Warning: {trouble}", fg="yellow", err=True)
    one_of_each = db.column(
        "SELECT min(value) FROM puller.identifiers WHERE kind = 'phone'"
        " GROUP BY value LIKE '0%', length(value)"
    )
    if preview.needs_a_country(loaded.rules, one_of_each):
        say(NEEDS_A_COUNTRY, fg="yellow")


def _check(db: Psycopg, file: Path, loaded: RulesFile, force: bool) -> None:
    unknown = list(rule_names.check(db, loaded.rules))
    if not force and any(name.is_typo for name in unknown):
        lines = [f"{file}: {name.text}" for name in unknown]
        raise PullerError(
            "\n".join([*lines, "If a name is right and only new, apply with --force."])
        )
    for name in unknown:
        say(f"Warning: {name.text}", fg="yellow", err=True)


@rules.command()
@click.argument("workflow", required=False)
@dsn_option
def nodes(workflow: str | None) -> None:
    """List the workflows, nodes, outputs and item paths seen, to help you write a rule."""
    db = store()
    known = db.rows(
        "SELECT source, workflow_id, coalesce(name, workflow_id) AS name, nodes"
        " FROM puller.workflows ORDER BY source, name"
    )
    chosen = [w for w in known if workflow in (None, w["name"], w["workflow_id"])]
    if not known:
        raise PullerError("No workflow has been seen yet. Run: puller tick")
    if workflow and not chosen:
        names = [w["name"] for w in known]
        raise PullerError(f'There is no workflow "{workflow}".{nearest(workflow, names)}')
    for w in chosen:
        say(f'workflow "{w["name"]}" (id {w["workflow_id"]}, source {w["source"]})', bold=True)
        paths = preview.item_paths(db, w["source"], w["workflow_id"])
        for (node, output), found in paths.items():
            say(f'  node "{node}", output {output}')
            # A webhook's headers are many, and seldom what a rule wants.
            shown = sorted({"$.headers.*" if p.startswith("$.headers.") else p for p in found})
            for line in wrap("  ".join(shown), 90, break_long_words=False, break_on_hyphens=False):
                say(f"      {line}")
        for node in sorted(set(w["nodes"] or []) - {node for node, _ in paths}):
            say(f'  node "{node}": no output seen lately')


COMMANDS = [rules]
