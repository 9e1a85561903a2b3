"""The part that asks whether queries, commands and screens slow down as the store grows."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory

from puller.read.rights import Rights
from puller.setup.access import add_login
from puller.web import app
from testkit.console import Console, serving
from testkit.store import Store

from .costs import Cost, Task, cost_of, in_turns
from .grown import COMMON_VALUE, NEWCOMER, grown_store
from .lab import Lab, Row, at_most

SIZES = (100_000, 1_000_000)
CLIENTS = ("apex", NEWCOMER)  # the busiest, and one with a few executions
MOST_GROWTH = 1.2  # of the pages, after ten times the history
MOST_FOR_A_CLIENT = 1.5  # times the operator's processor time
MOST_FOR_MONEY = 1.5  # times the overview's processor time

# The values for the {names} below: of a client's newest sale, and of its newest open failure.
EXAMPLES = """
    SELECT * FROM (
        SELECT source, workflow_id AS workflow, execution_id AS execution, lead_key AS lead,
               fields ->> 'buyer' AS buyer, 'Normalize' AS node
        FROM puller.submissions
        WHERE client = %(client)s AND status = 'sold' AND lead_key IS NOT NULL
        ORDER BY started_at DESC LIMIT 1) sale, (
        SELECT id AS failure, execution_id AS failed, alarm_id AS alarm FROM puller.failures
        WHERE client = %(client)s AND open ORDER BY failed_at DESC LIMIT 1) failure, (
        SELECT to_char(now() - interval '1 month', 'YYYY-MM') AS month) last_month
"""

NEWEST = "ORDER BY started_at DESC LIMIT 50"
QUERIES = {
    "The newest 50 executions, all columns": f"SELECT * FROM puller.executions {NEWEST}",
    "The newest 50 executions of one workflow": (
        f"SELECT * FROM puller.executions WHERE workflow_id = %(workflow)s {NEWEST}"
    ),
    "The newest 50 executions of one status": (
        f"SELECT * FROM puller.executions WHERE status = 'error' {NEWEST}"
    ),
    "The newest 50 leads": "SELECT * FROM puller.leads ORDER BY last_event_at DESC LIMIT 50",
    "The newest 50 leads of one status": (
        "SELECT * FROM puller.leads WHERE status = 'returned' ORDER BY last_event_at DESC LIMIT 50"
    ),
    "The newest 50 lead events": (
        "SELECT * FROM puller.lead_events ORDER BY occurred_at DESC LIMIT 50"
    ),
    "The newest 50 submissions": f"SELECT * FROM puller.submissions {NEWEST}",
    "The newest 50 failures": "SELECT * FROM puller.failures ORDER BY failed_at DESC LIMIT 50",
    **{
        f"One execution's `{view}`": (
            f"SELECT * FROM puller.{view} WHERE execution_id = %(execution)s"
        )
        for view in ("events", "lead_events", "node_runs")
    },
    "`puller.search`": "SELECT * FROM puller.search(%(lead)s)",
    **{
        f"A week of `{rollup}`": (
            f"SELECT * FROM puller.{rollup} WHERE hour >= now() - interval '7 days'"
        )
        for rollup in ("workflow_hours", "node_hours", "lead_event_hours", "ai_hours")
    },
    **{
        f"The last hour of `{rollup}`": f"SELECT * FROM puller.{rollup} ORDER BY hour DESC LIMIT 1"
        for rollup in ("workflow_hours", "node_hours", "lead_event_hours", "ai_hours")
    },
    "Last month's `statements`": (
        "SELECT * FROM puller.statements WHERE month = to_date(%(month)s, 'YYYY-MM')"
    ),
    "`needs_you`, with two alarms of your own": "SELECT * FROM puller.needs_you",
}
# `puller verify` is left out, as its job is to read everything.
COMMANDS = (
    "status",
    "lead {lead}",
    "find {lead}",
    "show {execution} --source {source}",
    "statement {month}",
    "report --out {folder}/report.html",
    "export {lead} --out {folder}/{unique}.json",
)
COMMANDS_WITHOUT_CLIENT = ("owed --execution {failed} --source {source}",)
OF_WORKFLOW = "source={source}&workflow={workflow}"
SCREENS = (
    *("/", "/failures", "/failures?csv=failures"),
    *("/failures?alarm={alarm}&state=open", "/failures?alarm={alarm}"),
    *("/executions", "/executions?json=executions", "/executions?status=failed"),
    "/executions?status=error&workflow={workflow}",
    *("/executions/{execution}", "/executions/{execution}/node?node={node}"),
    *("/executions/{execution}/json", "/executions/{failed}"),
    *("/workflows", f"/workflow?{OF_WORKFLOW}", f"/workflow/version?{OF_WORKFLOW}&version=1"),
    *("/leads", "/leads?json=leads", "/leads?status=sold&field=buyer&value={buyer}"),
    *("/lead?key={lead}", "/search?q={lead}", f"/search?q={COMMON_VALUE}&json=mentions"),
    *("/funnel", "/funnel?csv=funnel", "/submissions", "/submissions?json=submissions"),
    *("/revenue", "/revenue?csv=statements", "/statement", "/statement?csv=lines", "/metrics"),
)
SCREENS_OF_THE_OPERATOR = ("/health", "/retry?failure={failure}", "/owed?failure={failure}")


@dataclass(frozen=True)
class Site:
    """A store with its console."""

    store: Store
    console: Console
    tokens: dict[str | None, str]  # by client, and None for the operator's
    examples: dict[str, dict[str, object]]  # by client

    def task(self, run: Callable[[], object]) -> Task:
        return Task(self.store, run, self.console.connections.idle)

    def visit(self, screen: str, client: str, as_operator: bool = False) -> Task:
        path = screen.format_map(self.examples[client])
        token = self.tokens[None if as_operator else client]

        def get() -> None:
            if (reply := self.console.request(path, token)).status_code != 200:
                raise RuntimeError(f"{path} gave {reply.status_code} for {client}: {reply.text}")

        return self.task(get)

    def command(self, command: str, client: str, as_operator: bool = False) -> Task:
        def run() -> None:
            words = command.format(**self.examples[client], unique=token_hex()).split()
            result = self.store.cli(*words, *([] if as_operator else ["--client", client]))
            # `puller status` says with its exit code that something needs you.
            if result.exit_code and (command != "status" or "Error" in result.stderr):
                raise RuntimeError(f"puller {' '.join(words)}: {result.output}")

        return self.task(run)

    def query(self, query: str) -> Task:
        def ask() -> None:
            if not self.store.named_rows(query, self.examples[CLIENTS[0]]):
                raise RuntimeError(f"This gave no row: {query}")

        return self.task(ask)


def history(lab: Lab) -> Iterator[Row]:
    """Queries, commands and screens on 1,000,000 executions, against a tenth of that."""
    _require_every_screen()
    with (
        grown_store(lab.postgres, SIZES[0]) as small_store,
        grown_store(lab.postgres, SIZES[1]) as large_store,
        opened(small_store) as small,
        opened(large_store) as large,
    ):
        yield from map(_describe, (small_store, large_store))
        yield from reading(small, large, repeats=len(lab.rounds))
        yield from _writing(small, large)


@contextmanager
def opened(store: Store) -> Iterator[Site]:
    with serving(store.dsn, timeout=60) as console, TemporaryDirectory() as folder:
        logins = (None, *CLIENTS)
        tokens = {each: add_login(store, token_hex(8), Rights(client=each)) for each in logins}
        examples = {}
        for client in CLIENTS:
            [found] = store.named_rows(EXAMPLES, {"client": client})
            examples[client] = found | {"folder": Path(folder)}
        # Otherwise the pages depend on whether autovacuum has come by yet, also to the catalogs.
        store.conn.execute("VACUUM ANALYZE")
        yield Site(store, console, tokens, examples)


def reading(small: Site, large: Site, repeats: int) -> Iterator[Row]:
    for name, query in QUERIES.items():
        costs = in_turns({"small": small.query(query), "large": large.query(query)}, repeats=1)
        yield _growth(name, costs["small"], costs["large"])
    for command in (*COMMANDS, *COMMANDS_WITHOUT_CLIENT):
        clients = CLIENTS if command in COMMANDS else ()
        tasks = partial(small.command, command), partial(large.command, command)
        yield from _compare(f"`puller {command.split()[0]}`", *tasks, clients, repeats)
    for screen in (*SCREENS, *SCREENS_OF_THE_OPERATOR):
        clients = CLIENTS if screen in SCREENS else ()
        tasks = partial(small.visit, screen), partial(large.visit, screen)
        yield from _compare(f"`{screen}`", *tasks, clients, repeats)

    money = ("/revenue", "/funnel")
    visits = {screen: large.visit(screen, CLIENTS[0], as_operator=True) for screen in ("/", *money)}
    costs = in_turns(visits, 2 * repeats)
    for screen in money:
        yield _time(f"`{screen}`", MOST_FOR_MONEY, "the overview", costs[screen], costs["/"])


def _compare(
    name: str,
    on_small: Callable[[str, bool], Task],
    on_large: Callable[[str, bool], Task],
    clients: tuple[str, ...],
    repeats: int,
) -> Iterator[Row]:
    """One row for the growth and one for the clients. Each shows the login that does worst."""
    logins = {"operator": (CLIENTS[0], True)} | {client: (client, False) for client in clients}
    small = in_turns({login: on_small(*who) for login, who in logins.items()}, repeats=1)
    large = in_turns({login: on_large(*who) for login, who in logins.items()}, repeats)
    worst = max(logins, key=lambda login: large[login].pages / small[login].pages)
    yield _growth(name, small[worst], large[worst], f", as {worst}")
    if clients:
        worst = max(clients, key=lambda client: large[client].seconds)
        work = f"{name}, as the client {worst}"
        yield _time(work, MOST_FOR_A_CLIENT, "the operator's", large[worst], large["operator"])


def _writing(small: Site, large: Site) -> Iterator[Row]:
    sites = {"small": small, "large": large}
    ticks = in_turns({size: s.task(s.store.tick) for size, s in sites.items()}, repeats=1)
    yield _growth("An idle tick", ticks["small"], ticks["large"])
    few, many = (cost_of(s.command("forget {lead} --yes", CLIENTS[0])) for s in sites.values())
    yield _growth("`puller forget`", few, many)


def _growth(name: str, small: Cost, large: Cost, note: str = "") -> Row:
    detail = f"{large.pages:,} against {small.pages:,}{note}"
    return at_most(name, MOST_GROWTH, "times the pages", large.pages / small.pages, detail)


def _time(name: str, limit: float, than: str, cost: Cost, other: Cost) -> Row:
    detail = f"{cost.seconds * 1000:.0f} against {other.seconds * 1000:.0f} ms of processor time"
    return at_most(name, limit, f"times {than}", cost.seconds / other.seconds, detail)


def _require_every_screen() -> None:
    paths = (screen.partition("?")[0] for screen in (*SCREENS, *SCREENS_OF_THE_OPERATOR))
    measured = {re.sub(r"\{\w+\}", "<int:number>", path) for path in paths}
    if missing := app.SCREENS.keys() - measured:
        raise RuntimeError(f"Add these to SCREENS in {__file__}: {', '.join(sorted(missing))}")


def _describe(store: Store) -> Row:
    views = ("executions", "leads", "submissions", "ledger", "failures", "ai_calls", "gaps")
    counts = {view: store.value(f"SELECT count(*) FROM puller.{view}") for view in views}
    alarms = json.dumps(sorted(set(store.alarms())))
    described = ", ".join(f"{count:,} {view}" for view, count in counts.items())
    return Row("A grown store", "", f"{described}; alarms {alarms}")
