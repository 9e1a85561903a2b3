"""rules suggest, rules show, rules try and rules apply."""

from pathlib import Path
from typing import Any

import click

from ..core.errors import PullerError
from ..core.plurals import counted
from ..hosts.psycopg import Psycopg
from ..manage import preview, rule_names, rules_file
from ..manage.rules import apply, in_force, joined
from ..manage.rules_file import RulesFile
from ..manage.rules_text import file_text
from ..manage.suggestions.suggest import suggest
from ..manage.suggestions.text import suggestions_text
from ..manage.suggestions.workflows import USUAL_LATEST
from .common import dsn_option, own_command, store
from .output import progress_of, say
from .rules_nodes import nodes
from .rules_trial import print_trial, warn_of_mixed_phones

file_argument = click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))


@click.group()
def rules() -> None:
    """Turn node output into lead events. See docs/rules.md."""


@rules.command("suggest")
@click.option("--apply", "applies", is_flag=True, help="Also put the suggested rules in force.")
@click.option(
    "--latest",
    type=click.IntRange(1),
    default=USUAL_LATEST,
    show_default=True,
    help="How many executions to read of each workflow. It reads fewer if they are large.",
)
@dsn_option
def suggest_rules(applies: bool, latest: int) -> None:
    """Suggest rules for the people in the archive that no rule reads yet."""
    db = store()
    if not db.rows("SELECT FROM puller.executions LIMIT 1"):
        raise PullerError("No execution has been archived yet. Run: puller tick")
    old = in_force(db)
    with progress_of("Reading") as report:
        text = suggestions_text(suggest(db, old, latest, report), old)
    click.echo(text)
    new = rules_file.parse(text, "The suggestion")
    puller = own_command()
    if not (new.rules or new.declarations):
        say(f"There is no rule to add. To write one, see: {puller} rules nodes", err=True)
    elif applies:
        _apply(db, joined(in_force(db), new), force=False, err=True)
        say(f"See the leads:  {puller} serve", err=True)
        if old.rules:
            say("Your rules file lacks these rules, and applying it would retire them.", err=True)
            say("Paste the text above at its end.", err=True)
        else:
            say(f"To edit the rules:  {puller} rules show > rules.toml", err=True)
    else:
        say(f"Nothing was changed. To add these rules:  {puller} rules suggest --apply", err=True)


@rules.command("show")
@dsn_option
def show_rules() -> None:
    """Print the rules in force as a rules file. The store does not keep comments."""
    click.echo(file_text(in_force(store())))


@rules.command("try")
@file_argument
@click.option(
    "--latest",
    type=click.IntRange(1),
    default=1000,
    show_default=True,
    help="How many executions to read of each workflow.",
)
@dsn_option
def try_rules(file: Path, latest: int) -> None:
    """Preview what a rules file makes of the archive. It writes nothing."""
    loaded = rules_file.load(file)
    db = store()
    _check_names(db, file, loaded, force=False)
    with preview.trial_of(db, loaded, latest) as trial:
        print_trial(db, loaded, trial)
    if trial.is_partial:
        say(f"Only the latest {latest:,} executions of each workflow were read. See --latest.")


@rules.command("apply")
@file_argument
@click.option(
    "--force",
    is_flag=True,
    help="Apply even if a name looks like a typo, a rule fails, or events would be lost because "
    "their payloads are gone.",
)
@dsn_option
def apply_rules(file: Path, force: bool) -> None:
    """Replace the rules in force by a file's rules, and apply them to the whole archive.

    The old rules stay in force until the new leads are built. It is safe to interrupt and to
    repeat.
    """
    apply_file(store(), file, force)


def apply_file(db: Psycopg, file: Path, force: bool = False) -> None:
    loaded = rules_file.load(file)
    _check_names(db, file, loaded, force)
    _apply(db, loaded, force)


def _apply(db: Psycopg, loaded: RulesFile, force: bool, err: bool = False) -> None:
    corrections_before = _corrections(db)
    with progress_of("Building") as report:
        done = apply(db, loaded, force, report)
    alarms = f", and {counted(len(loaded.alarms), 'alarm')}" if loaded.alarms else ""
    say(
        f"{counted(len(loaded.rules), 'rule')} in force ({done.added} new, {done.retired} retired)"
        f"{alarms}, {counted(done.events, 'lead event')} written.",
        err=err,
    )
    for trouble in db.column(
        "SELECT summary FROM puller.needs_you WHERE kind IN ('rule_broken', 'ledger_incomplete')"
    ):
        say(f"Warning: {trouble}", fg="yellow", err=True)
    for month, corrected in sorted({each[:2] for each in _corrections(db) - corrections_before}):
        say(
            f"Warning: these rules differ from the closed month {corrected:%Y-%m}. The difference "
            f"is now booked as adjustments. See: puller statement {month:%Y-%m}",
            fg="yellow",
            err=True,
        )
    warn_of_mixed_phones(db, loaded, err)


def _corrections(db: Psycopg) -> set[tuple[Any, ...]]:
    """The adjustments that correct closed months: each month, the month corrected, and more."""
    rows = db.rows(
        "SELECT month, corrects, client, buyer, sum(amount) FROM puller.ledger"
        " WHERE corrects IS NOT NULL GROUP BY 1, 2, 3, 4"
    )
    return {tuple(row.values()) for row in rows}


def _check_names(db: Psycopg, file: Path, loaded: RulesFile, force: bool) -> None:
    unknown = [
        *rule_names.check(db, loaded.rules),
        *rule_names.check_clients(db, loaded.declarations.get("clients", [])),
        *rule_names.check_events(loaded.rules),
    ]
    if not force and any(name.is_typo for name in unknown):
        lines = [f"{file}: {name.text}" for name in unknown]
        raise PullerError(
            "\n".join([*lines, "If a name is right and only new, apply with --force."])
        )
    for name in unknown:
        say(f"Warning: {name.text}", fg="yellow", err=True)


rules.add_command(nodes)
COMMANDS = [rules]
