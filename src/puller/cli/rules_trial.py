"""What `rules try` prints. While a trial lasts, the public views show its results."""

from collections import Counter
from decimal import Decimal

from ..core.database import Row
from ..core.derive.rule import workflows_of
from ..core.plurals import counted
from ..core.store.rules import get_trial_results
from ..hosts.psycopg import Psycopg
from ..manage.preview import Trial, needs_a_country
from ..manage.rules_file import RulesFile
from ..read import leads
from .output import print_table, say

NEEDS_A_COUNTRY = (
    "Warning: some phones have a country code and some have none, so one person may be two leads. "
    'Put a line such as country = "GB" above the first rule.'
)


def print_trial(db: Psycopg, file: RulesFile, trial: Trial) -> None:
    results = get_trial_results(db)
    _print_events(db, file, trial, Counter(results["events_by_rule"]))
    _print_money(db, file, results["totals"])
    _print_troubles(db, trial, results["troubles"])
    warn_of_mixed_phones(db, file)
    _print_alarms(file, results["alarms"])
    _print_latest_leads(db)


def warn_of_mixed_phones(db: Psycopg, file: RulesFile, err: bool = False) -> None:
    one_of_each_form = db.column(
        "SELECT min(value) FROM puller.identifiers WHERE kind = 'phone'"
        " GROUP BY value LIKE '0%', length(value)"
    )
    if needs_a_country(file.rules, one_of_each_form):
        say(NEEDS_A_COUNTRY, fg="yellow", err=err)


def _print_events(db: Psycopg, file: RulesFile, trial: Trial, events: Counter[str]) -> None:
    rows = []
    for rule in trial.rules:
        id, workflows = rule["id"], ", ".join(workflows_of(rule))
        rows.append([rule["name"], workflows, rule["node"], trial.items[id], events[id]])
    print_table(["rule", "workflow", "node", "items", "events"], rows)
    by_client = db.rows("SELECT client, sum(leads) FROM puller.lead_totals GROUP BY 1 ORDER BY 1")
    count = sum(row["sum"] for row in by_client)
    found = f"{counted(events.total(), 'event')} for {counted(count, 'lead')}"
    say(f"{found}. Nothing was written.", bold=True)
    if "clients" in file.declarations:
        say("Leads: " + ", ".join(f"{r['sum']} {r['client'] or 'of no client'}" for r in by_client))


def _print_money(db: Psycopg, file: RulesFile, totals: list[tuple[str, int, int, str]]) -> None:
    if "submissions" in file.declarations:
        [row] = db.rows("SELECT count(*), count(sold_at) AS sold FROM puller.submissions")
        say(f"{counted(row['count'], 'submission')}, of which {row['sold']} sold.")
    if totals:
        rows = (
            [buyer or "(no buyer)", sales, refunds, f"{Decimal(net):.2f}"]
            for buyer, sales, refunds, net in totals
        )
        print_table(["buyer", "sales", "refunds", "net"], rows)


def _print_troubles(db: Psycopg, trial: Trial, broken_rules: list[str]) -> None:
    names = {rule["id"]: rule["name"] for rule in trial.rules}
    for (rule_id, detail), (count, execution_id) in trial.errors.items():
        where = f"{counted(count, 'item')}, as in execution {execution_id}"
        say(f'Rule "{names[rule_id]}": {detail} ({where})', fg="yellow")
    for row in db.rows(
        "SELECT kind, meaning, count(*), max(execution_id) FROM puller.unbooked"
        " GROUP BY 1, 2 ORDER BY 1, 2"
    ):
        what = counted(row["count"], row["kind"])
        say(f"Not booked: {what}, as in execution {row['max']}: {row['meaning']}.", fg="yellow")
    for summary in broken_rules:
        say(summary, fg="yellow")


def _print_alarms(file: RulesFile, would_raise: list[Row]) -> None:
    for alarm in file.alarms:
        raised = [row for row in would_raise if row["name"] == alarm["name"]]
        for row in raised:
            text = f"Would raise {row['kind']}. {row['summary']} {row['detail'] or ''}"
            say(text.strip(), fg="yellow")
        if not raised:
            say(f'Alarm "{alarm["name"]}" would raise nothing now.')


def _print_latest_leads(db: Psycopg) -> None:
    for row in db.rows("SELECT * FROM puller.leads ORDER BY first_seen_at DESC LIMIT 3")[::-1]:
        if lead := leads.read_lead(db, leads.LeadName(row["lead_key"], row["client"])):
            say()
            say(str(lead.name), bold=True)
            print_table(
                ["time (UTC)", "event", "status", "fields"],
                ([e.occurred_at, e.type, e.status, e.fields] for e in lead.events),
            )
