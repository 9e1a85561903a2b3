"""export, forget and readmit."""

import sys
from pathlib import Path

import click

from ..core.errors import PullerError
from ..core.json_tree import dump
from ..core.plurals import counted
from ..hosts.psycopg import Psycopg
from ..manage import doubts
from ..manage import forget as erasure
from ..read import leads
from ..read.as_json import as_json
from ..read.export import export_lead, find_submission, record_export
from ..setup.backup import erasures as later_erasures
from ..web.screens.export import export_page
from .common import client_option, dsn_option, store, views
from .leads import key_argument, require_lead
from .output import cell, progress_of, say

asked_by_option = click.option("--asked-by", metavar="NAME", help="Who asked. The log records it.")
EXAMPLE_VALUES, EXAMPLE_WIDTH = 30, 300
DOUBTS_LEFT = """
    SELECT count(*) FROM puller.erasure_doubts WHERE found_at >= %s OR (source, execution_id) IN (
        SELECT source, execution_id FROM puller.executions WHERE id = ANY (%s))
"""


@click.command()
@key_argument
@click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write. Only you may read it.",
)
@click.option(
    "--format",
    type=click.Choice(["json", "html"]),
    help="The default is html if the file's name ends in .html, and otherwise json.",
)
@asked_by_option
@client_option
@dsn_option
def export(
    key: tuple[str, ...], out: Path, format: str | None, asked_by: str | None, client: str | None
) -> None:
    """Write all that the store holds on one lead or one submission, and nothing of anybody else.

    KEY is any of the lead's emails, phones or ids. To export one submission, give its reference or
    a buyer's order number. Write reference:1041 if a lead has that id too.
    """
    db, typed = views(), " ".join(key).strip()
    with db.snapshot():
        client = leads.require_client(db, client)
        is_lead = leads.find_lead(db, typed, client)
        found = None if is_lead else find_submission(db, typed.removeprefix("reference:"), client)
        lead = (found and leads.read_lead(db, found[0])) or require_lead(db, typed, client)
        exported = export_lead(db, lead, found[1] if found else None, asked_by)
    record_export(db, asked_by, lead.client)
    is_html = format == "html" if format else out.suffix.lower() in (".html", ".htm")
    _write_privately(out, export_page(exported) if is_html else as_json(exported, indent=2) + "\n")
    counts = [counted(len(exported[f"{noun}s"]), noun) for noun in ("event", "execution")]
    say(f"Wrote {out}: {' and '.join(counts)}. Read it before you pass it on.")
    if count := exported["places_in_doubt"]:
        say(f"Left out: {counted(count, 'place')} that may be somebody else's.", fg="yellow")


def _write_privately(path: Path, text: str) -> None:
    path.touch(0o600)
    if path.is_file():  # it may have existed, with a mode that lets others read it
        path.chmod(0o600)
    path.write_text(text, "utf-8")


@click.command()
@click.argument("key", nargs=-1)
@click.option("--yes", is_flag=True, help="Do not ask.")
@click.option("--force", is_flag=True, hidden=True, expose_value=False, help="0.2.0 needed it.")
@asked_by_option
@click.option("--review", is_flag=True, help="Settle the places that are in doubt.")
@click.option("--goes", metavar="KIND", multiple=True, help="Erase the places of this kind.")
@click.option("--stays", metavar="KIND", multiple=True, help="Keep the places of this kind.")
@click.option("--remember", is_flag=True, help="Keep these answers for later erasures and exports.")
@click.option("--ask-again", metavar="KIND", multiple=True, help="Take back a kept answer.")
@client_option
@dsn_option
def forget(
    key: tuple[str, ...],
    yes: bool,
    asked_by: str | None,
    review: bool,
    goes: tuple[str, ...],
    stays: tuple[str, ...],
    remember: bool,
    ask_again: tuple[str, ...],
    client: str | None,
) -> None:
    """Erase a person from events, leads, alarms and payloads, for good. No amount changes.

    KEY is any of the lead's emails, phones or ids. The command shows what it will remove, and asks.
    No later pull, backfill or rule brings the person back.
    """
    answers = dict.fromkeys(ask_again) | dict.fromkeys(goes, True) | dict.fromkeys(stays, False)
    if bool(key) == bool(review or answers):
        raise PullerError("Give either a KEY to erase, or --review to settle earlier erasures.")
    if both := set(goes) & set(stays):
        raise PullerError(f"The kind {min(both)} cannot both go and stay.")
    db = store()
    if key:
        _forget(db, " ".join(key), client, yes, asked_by)
    else:
        _settle_doubts(db, answers, remember, leads.require_client(db, client))


def _settle_doubts(
    db: Psycopg, answers: dict[str, bool | None], remember: bool, client: str | None
) -> None:
    """Take the answers from the options. Without any, show each kind of place and ask."""
    for name in answers:
        if refusal := doubts.why_not_for_client(db, name, client):
            raise PullerError(f"Nothing was changed. {refusal}")
    doubts.answer(db, answers, remember)
    for kind in () if answers else doubts.open_kinds(db, client):
        if refusal := doubts.why_not_for_client(db, kind.kind, client):
            say(refusal, fg="yellow")
        else:
            _review(db, kind)
    erasure.finish(db)
    if left := sum(kind.places for kind in doubts.open_kinds(db, client)):
        say(f"Still in doubt: {counted(left, 'place')}. Answer with --goes KIND or --stays KIND.")
    else:
        say("Nothing is in doubt.")


def _forget(db: Psycopg, typed: str, client: str | None, yes: bool, asked_by: str | None) -> None:
    with progress_of("Deriving first") as report:
        planned = erasure.plan(db, typed, client, report)
    _preview(db, typed, planned)
    if not yes:
        click.confirm("This cannot be undone. Erase?", abort=True)
    began = db.value("SELECT clock_timestamp()")
    erasure.carry_out(db, planned, asked_by)
    later_erasures.save_at_home(db)
    erasure.finish(db)
    if left := db.value(DOUBTS_LEFT, began, list(planned.doubts)):
        say(f"Not finished: {counted(left, 'place')} may still hold their data.", fg="yellow")
        say("Settle them with: puller forget --review")
    else:
        say("Erased. n8n and your backups keep their own copies.")


def _preview(db: Psycopg, typed: str, planned: erasure.Erasure) -> None:
    subject = planned.subject
    if not subject.lead:
        say(f'No lead has the key "{typed}". It can still be erased from payloads, and kept out.')
    where = f" at {subject.client}" if subject.client else ""
    say(f"To erase{where}: {', '.join(sorted(each.value for each in subject.identifiers))}")
    executions = counted(len(planned.doubts), "execution")
    say(f"  {counted(len(subject.events), 'event')}, and this person's part of {executions}")
    for identifier, reason in sorted(subject.identifiers.items()):
        say(f"  Will be erased: {identifier.kind} {identifier.value}, as {reason}")
    for shared in leads.shared_identifiers(db, subject.identifiers, subject.client):
        if shared.lead_keys:
            say(
                f"  The {shared.kind} also goes from the records of: "
                + ", ".join(shared.lead_keys[:20])
            )
    for identifier, reason in sorted(subject.kept.items()):
        say(f"  Will be kept: {identifier.kind} {identifier.value}, as {reason}")
    lead = leads.read_lead(db, subject.lead) if subject.lead else None
    for each in lead.submissions if lead else ():
        name = " ".join(filter(None, ("submission", each.reference, "of", cell(each.started_at))))
        money = f". Its net of {each.net:,.2f} stays in the ledger." if each.sold else ""
        say(f"  Will name nobody: the {name}{money}")
    if subject.in_doubt:
        say(
            f"  In {counted(len(subject.in_doubt), 'event')}, only the phone matches, with another "
            "name or a distant date. If that is another person, first run: puller split PHONE",
            fg="yellow",
        )
    if count := sum(planned.doubts.values()):
        say(f"  In doubt, and kept until you decide: {counted(count, 'place')}", fg="yellow")


def _review(db: Psycopg, kind: doubts.Kind) -> None:
    execution_id, values = doubts.example(db, kind.kind)
    where = ", ".join(filter(None, (kind.workflow, kind.node, kind.path)))
    say(f"{kind.kind}: {counted(kind.places, 'place')} in {where}", bold=True)
    say(f"  In doubt, as {kind.reason}. In execution {execution_id}:")
    for path, value in values[:EXAMPLE_VALUES]:
        text = dump(value)
        say(f"    {path} = {text[:EXAMPLE_WIDTH]}{'...' * (len(text) > EXAMPLE_WIDTH)}")
    if len(values) > EXAMPLE_VALUES:
        say(f"    and {len(values) - EXAMPLE_VALUES} more values")
    if is_terminal():
        choices = click.Choice(["goes", "stays", "later"])
        if (choice := click.prompt("  This", type=choices, default="later")) != "later":
            keep = click.confirm("  Keep that answer for later erasures and exports?")
            doubts.answer(db, {kind.kind: choice == "goes"}, keep)


def is_terminal() -> bool:
    return sys.stdin.isatty()


@click.command()
@key_argument
@client_option
@dsn_option
def readmit(key: tuple[str, ...], client: str | None) -> None:
    """Stop erasing a person from new executions. What came before the erasure stays erased."""
    db = store()
    if erasure.readmit(db, " ".join(key), client):
        say("This was erased by 0.1.0. Readmit the person's other email or phone too.")
    later_erasures.save_at_home(db)
    say("Readmitted. To restore the later executions that n8n still holds, run: puller backfill")


COMMANDS = [export, forget, readmit]
