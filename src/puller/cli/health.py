"""status, ack, doctor and report."""

import sys
from pathlib import Path
from typing import Any

import click

from ..setup.doctor import examine
from ..web.report import write_report
from .common import connect, dsn_option, views
from .output import cell, print_json, say

LEVELS = ["ok", "warning", "critical"]
COLOURS = {"ok": "green", "warning": "yellow", "critical": "red"}


def print_alarms(alarms: list[dict[str, Any]]) -> None:
    for alarm in alarms:
        source = f" in {alarm['source']}" if alarm["source"] else ""
        heading = f"{alarm['id']}  {alarm['kind']}{source}, since {cell(alarm['since'])} UTC"
        say(heading, fg=COLOURS[alarm["severity"]])
        for line in filter(None, (alarm["summary"], alarm["detail"], alarm["next_step"])):
            say(f"          {line}")


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@dsn_option
def status(as_json: bool) -> None:
    """Show health, and what needs you.

    Exits 0 if all is well, 1 for warnings, and 2 for critical alarms or an unreachable database.
    """
    db = views()
    alarms = db.rows("SELECT * FROM puller.needs_you")
    sources = db.rows(
        "SELECT source, succeeded_at, coalesce(sum(backlog), 0)::bigint AS backlog,"
        " coalesce(sum(cardinality(open_ids)), 0) AS open"
        " FROM puller.sources LEFT JOIN puller.pull_state USING (source)"
        " WHERE removed_at IS NULL GROUP BY 1, 2 ORDER BY 1"
    )
    level = max((LEVELS.index(alarm["severity"]) for alarm in alarms), default=int(not sources))
    if as_json:
        print_json({"status": LEVELS[level], "sources": sources, "needs_you": alarms})
    else:
        verdict = f"{len(alarms)} thing(s) need you" if alarms else "nothing needs you"
        if not sources:
            verdict = "there is no source. Run: puller source add main --url URL"
        say(f"{LEVELS[level].upper()}: {verdict}", fg=COLOURS[LEVELS[level]], bold=True)
        for s in sources:
            last = f"{cell(s['succeeded_at'])} UTC" if s["succeeded_at"] else "never"
            say(f"{s['source']}: last tick {last}, {s['backlog']} to fetch, {s['open']} open")
        print_alarms(alarms)
    sys.exit(level)


@click.command()
@click.argument("alarm_id", metavar="ID")
@dsn_option
def ack(alarm_id: str) -> None:
    """Dismiss an alarm about the past until it happens again. "puller status" shows the ids."""
    say(f"Dismissed: {views().value('SELECT puller.ack(%s)', alarm_id)}")


@click.command()
@dsn_option
def doctor() -> None:
    """Check each link from pg_cron to n8n, and give the fix for each that is broken."""
    broken = False
    for check in examine(connect()):
        say(
            f"{'ok  ' if check.ok else 'FAIL'}  {check.link}: {check.finding}",
            fg=None if check.ok else "red",
        )
        broken |= not check.ok
    sys.exit(broken)


@click.command()
@click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The HTML file to write.",
)
@click.option("--with-leads", is_flag=True, help="Include the latest leads' keys and fields.")
@dsn_option
def report(out: Path, with_leads: bool) -> None:
    """Write one self-contained HTML page: alarms, completeness, executions and leads."""
    write_report(views(), out, with_leads)
    say(f"Wrote {out}")


COMMANDS = [status, ack, doctor, report]
