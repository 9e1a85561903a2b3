"""retry and owed."""

import sys
from collections import Counter, defaultdict

import click

from ..core.errors import PullerError
from ..core.plurals import counted
from ..core.retry import Request
from ..hosts.psycopg import Psycopg
from ..hosts.retrying import ask, ask_in_turn
from ..read import retries as read
from ..read.as_json import as_json
from ..read.failures import Failure
from ..web import wording
from ..web.screens.owed import owed_table
from ..web.visit import command_visit
from .common import F, dsn_option, views
from .output import first_keys, say

MOST_ITEMS = 10  # to show of each failure
COLOURS = {"success": "green", "error": "red"}
TOTALS = {
    "success": "succeeded",
    "running": "still running",
    "error": "failed again",
    "unknown": "with an unknown outcome",
    "skipped": "skipped",
    "draft": "skipped because of a draft",
}


def which_failures(command: F) -> F:
    for decorate in (
        click.option(
            "--source", metavar="NAME", help="The execution's source, if there are several."
        ),
        click.option(
            "--execution",
            type=click.IntRange(1, 2**63 - 1),
            metavar="ID",
            help="Only the failure of this execution, even if it was dismissed.",
        ),
        click.argument("alarm_id", metavar="[ALARM_ID]", required=False),
    ):
        command = decorate(command)
    return command


def _find(
    db: Psycopg, alarm_id: str | None, execution: int | None, source: str | None
) -> list[Failure]:
    if execution and not alarm_id:
        if failures := read.of_execution_number(db, execution, source):
            return failures
        raise PullerError(f"The store has no failure of execution {execution}. See: puller status")
    if alarm_id and not execution:
        if failures := read.of_alarm(db, alarm_id):
            return failures
        raise PullerError(
            f'No alarm with the id "{alarm_id}" has open failures. puller status shows the ids. '
            "For one execution, write --execution ID."
        )
    raise click.UsageError("Give either the id of an alarm, or --execution ID.")


@click.command()
@which_failures
@click.option("--yes", is_flag=True, help="Do not ask.")
@click.option("--dry-run", is_flag=True, help="Only show what it would do.")
@click.option(
    "--saved-workflow",
    is_flag=True,
    help="Run the workflow as it is saved now, even where that is not advised.",
)
@click.option(
    "--allow-draft", is_flag=True, help="Run a saved workflow even if it is not published."
)
@dsn_option
def retry(
    alarm_id: str | None,
    execution: int | None,
    source: str | None,
    yes: bool,
    dry_run: bool,
    saved_workflow: bool,
    allow_draft: bool,
) -> None:
    """Retry in n8n the failures that are safe to retry, and list those that are not.

    n8n is asked for each retry at most once, so it is safe to run this again. Exits 0 only if every
    retry that was listed has succeeded or is still running.
    """
    db = views()
    plan = read.plan(_find(db, alarm_id, execution, source))
    _print_retries(plan, saved_workflow)
    _print_not_retried(db, plan)
    if plan.left or any(each.verdict == "safe_for_some" for each in plan.retries):
        say(f"To see what is still owed: puller owed {alarm_id or f'--execution {execution}'}")
    for failure, request in plan.draft_checks(saved_workflow or None):
        if (result := ask(db, request)).outcome == "draft":
            then = "" if allow_draft else " These are skipped. Publish it, or add --allow-draft."
            say(f'Warning for "{failure.workflow_name}": {result.message}{then}', fg="yellow")
    if dry_run:
        return
    if not plan.retries:
        raise PullerError("Nothing here is safe to retry.")
    if not yes:
        click.confirm(f"Retry {counted(len(plan.retries), 'execution')}?", abort=True)

    requests = plan.requests(saved_workflow=saved_workflow or None, allow_draft=allow_draft)
    outcomes = _run_retries(db, requests)
    sys.exit(outcomes["success"] + outcomes["running"] < len(requests))


def _run_retries(db: Psycopg, requests: list[Request]) -> Counter[str]:
    """Print each result as it comes. The totals are printed even after an error or Ctrl-C."""
    outcomes: Counter[str] = Counter()
    try:
        for request, result in ask_in_turn(db, requests):
            outcomes[result.outcome] += 1
            place = f"[{outcomes.total()}/{len(requests)}] {request.retry_execution_id}"
            say(f"{place}: {result.message}", fg=COLOURS.get(result.outcome, "yellow"))
    finally:
        if counts := [
            f"{outcomes[name]} {text}" for name, text in TOTALS.items() if outcomes[name]
        ]:
            say(f"{', '.join(counts)}. The next pull closes each failure that owes no more leads.")
    return outcomes


def _print_retries(plan: read.Plan, saved_workflow: bool) -> None:
    if plan.retries:
        say(f"To retry, oldest first ({len(plan.retries)}):", bold=True)
    for each in plan.retries:
        notes = [
            f"for failure {each.execution_id}" * (each.execution_id != each.retry_execution_id),
            "with the saved workflow" * bool(saved_workflow or each.retry_with_saved_workflow),
            "which delivers only some of the owed leads" * (each.verdict == "safe_for_some"),
        ]
        line = ", ".join([str(each.retry_execution_id), *filter(None, notes)])
        say(f"  {line}{first_keys(each.lead_keys)}")


def _print_not_retried(db: Psycopg, plan: read.Plan) -> None:
    by_reason, in_doubt = defaultdict(list), defaultdict(list)
    for failure, reason in plan.left:
        by_reason[reason].append(failure)
    for row in read.owed_items(db, [f for f, _ in plan.left if f.verdict == "several_items"]):
        if row.state == "may_have_been_sent" and row.item is not None:
            in_doubt[row.failure].append(wording.shorten(wording.plain(row.item), 100))
    for reason, failures in by_reason.items():
        say(f"Not retried ({len(failures)}): {reason}", bold=True)
        for each in failures:
            say(f"  {each.execution_id}{first_keys(each.lead_keys)}")
            for item in in_doubt[each.execution_id][:MOST_ITEMS]:
                say(f"    may already have been sent: {item}")


@click.command()
@which_failures
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, with a column for each field.")
@dsn_option
def owed(alarm_id: str | None, execution: int | None, source: str | None, as_csv: bool) -> None:
    """Print the items that a failure kept from being sent, as JSON, to send them on by hand."""
    db = views()
    items = list(read.owed_items(db, _find(db, alarm_id, execution, source)))
    if as_csv:
        for part in owed_table(command_visit(db, "owed", None), items).as_csv():
            click.echo(part.encode(), nl=False)
    else:
        click.echo(as_json(items, indent=2))


COMMANDS = [retry, owed]
