"""rules, lead, find and forget."""

from collections import Counter
from datetime import datetime
from pathlib import Path
from textwrap import wrap

import click

from ..core.derive.matching import Rule
from ..core.errors import PullerError
from ..hosts.psycopg import Psycopg
from ..manage import forget as erasure
from ..manage import rules as rulebook
from ..manage import rules_file
from ..manage.suggest import nearest
from ..read import lookup
from .common import dsn_option, store
from .output import cell, print_table, say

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
    events, troubles = rulebook.preview(db, loaded, latest)
    counts = Counter(event["rule_id"] for event in events)
    print_table(
        ["rule", "workflow", "node", "events"],
        ([r["name"], r["workflow"], r["node"], counts[r["id"]]] for r in loaded),
    )
    keys = list(dict.fromkeys(event["lead_key"] for event in events))
    say(f"{len(events)} events for {len(keys)} leads. Nothing was written.", bold=True)
    names = {rule["id"]: rule["name"] for rule in loaded}
    latest_id = {(t["rule_id"], t["detail"]): t["execution_id"] for t in reversed(troubles)}
    for (rule, detail), count in Counter((t["rule_id"], t["detail"]) for t in troubles).items():
        where = f"{count} item(s), as in execution {latest_id[rule, detail]}"
        say(f'Rule "{names[rule]}": {detail} ({where})', fg="yellow")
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
                for e in events
                if e["lead_key"] == key
            ),
        )


@rules.command("apply")
@file_argument
@click.option(
    "--force",
    is_flag=True,
    help="Accept names that look like typos, and the loss of events whose payloads are gone.",
)
@dsn_option
def apply_rules(file: Path, force: bool) -> None:
    """Put a file's rules in force, in place of all others, for all archived history."""
    apply_file(store(), file, force)


def apply_file(db: Psycopg, file: Path, force: bool = False) -> None:
    loaded = rules_file.load(file)
    _check(db, file, loaded, force)
    done = rulebook.apply(db, loaded, force)
    say(
        f"{len(loaded)} rules in force ({done.added} new, {done.retired} retired), "
        f"{done.events} lead events written."
    )


def _check(db: Psycopg, file: Path, loaded: list[Rule], force: bool) -> None:
    doubts = list(rulebook.check(db, loaded))
    if not force and any(doubt.typo for doubt in doubts):
        lines = [f"{file}: {doubt.text}" for doubt in doubts]
        raise PullerError(
            "\n".join([*lines, "If a name is right and only new, apply with --force."])
        )
    for doubt in doubts:
        say(f"Warning: {doubt.text}", fg="yellow", err=True)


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
        paths = rulebook.item_paths(db, w["source"], w["workflow_id"])
        for (node, output), found in paths.items():
            say(f'  node "{node}", output {output}')
            # A webhook's headers are many, and seldom what a rule wants.
            shown = sorted({"$.headers.*" if p.startswith("$.headers.") else p for p in found})
            for line in wrap("  ".join(shown), 90, break_long_words=False, break_on_hyphens=False):
                say(f"      {line}")
        for node in sorted(set(w["nodes"] or []) - {node for node, _ in paths}):
            say(f'  node "{node}": no output seen lately')


@click.command()
@click.argument("key", nargs=-1, required=True)
@dsn_option
def lead(key: tuple[str, ...]) -> None:
    """Show one lead's timeline, with links into n8n. KEY is an email, a phone or a text key."""
    print_lead(store(), " ".join(key))


def print_lead(db: Psycopg, typed: str) -> None:
    key = lookup.find_key(db, typed)
    found = db.rows("SELECT * FROM puller.leads WHERE lead_key = %s", key)
    if not key or not found:
        raise PullerError(
            f'No lead has the key "{typed}". To search all payloads: puller find TEXT'
        )
    say(f"{key}: {found[0]['status']}", bold=True)
    say(cell(found[0]["fields"]))
    print_table(
        ["time (UTC)", "event", "status", "fields", "in n8n"],
        (event.values() for event in lookup.timeline(db, key)),
    )


@click.command()
@click.argument("text")
@click.option(
    "--limit", type=click.IntRange(1, 10**6), default=50, show_default=True, help="Most rows."
)
@dsn_option
def find(text: str, limit: int) -> None:
    """Find the executions that mention a value, in any case. It reads the whole archive."""
    rows = lookup.mentions(store(), text, limit + 1)
    if not rows:
        say("No execution mentions that.")
        return
    headings = ["source", "execution", "workflow", "status", "started (UTC)", "in n8n"]
    print_table(headings, (row.values() for row in rows[:limit]))
    if len(rows) > limit:
        say(f"These are the newest {limit}. For more, raise --limit.")


@click.command()
@click.argument("key", nargs=-1, required=True)
@click.option("--yes", is_flag=True, help="Do not ask.")
@dsn_option
def forget(key: tuple[str, ...], yes: bool) -> None:
    """Erase a person from events, leads, alarms and payloads, for good.

    It shows what it will remove, and asks. No later tick, backfill or rule brings it back.
    """
    db = store()
    typed = " ".join(key)
    found = lookup.find_key(db, typed)
    planned = erasure.plan(db, found or lookup.normalise(typed))
    if not found:
        say(f'No lead has the key "{typed}". It can still be erased from payloads, and kept out.')
    say(f"To erase: {', '.join(sorted(planned.keys))}")
    say(f"  {planned.events} events, and their part of {len(planned.executions)} executions")
    if planned.kept:
        say(f"  Kept, because another lead has it too: {', '.join(sorted(planned.kept))}")
    if not yes:
        click.confirm("This cannot be undone. Erase?", abort=True)
    erasure.carry_out(db, planned)
    say("Erased. n8n and your backups keep their own copies.")


COMMANDS = [rules, lead, find, forget]
