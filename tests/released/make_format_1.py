"""How the dumps in format_1/ were made. They never change, so nothing runs this any more.

It needs the code of that release, not today's:

    git worktree add ../format-1 aa2f0d9 && ../format-1/scripts/setup dev
    cd ../format-1 && PYTHONPATH=. .venv/bin/python ../main/tests/released/make_format_1.py
"""

import gzip
import json
import os
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path
from tempfile import NamedTemporaryFile
from unittest.mock import patch

from puller import install
from puller.demo.recorded import recorded_n8n
from tests.support.postgres import Postgres
from tests.support.stage import Stage
from tests.support.store import NETWORK_RULES, Store

OUT = Path(__file__).parent / "format_1"
CALL_CENTRE = Path(__file__).parents[2] / "src/puller/demo/recordings/call-centre"
KEY = "a.made-up.key"

RETIRED_RULE = """
[[rule]]
event = "form_seen"
workflow = "Web form intake"
node = "Form"
key = { email = "$.body.email" }
"""
RULE_WITHOUT_A_WORKFLOW = """
[[rule]]
event = "refunded"
workflow = "Not built yet"
node = "Hook"
"""
CALL_CENTRE_RULES = """
[[rule]]
event = "received"
workflow = "Quote form"
node = "On form submission"
key = { email = '$."Email address"', phone = '$."Mobile number"' }

[[rule]]
event = "received"
workflow = "Call intake"
node = "Call ended"
key = { email = "$.body.email", phone = "$.body.from" }

[[rule]]
event = "validated"
workflow = "Qualify and route"
node = "CRM upsert"
key = [{ email = "$.email", phone = "$.phone", from = "Lead in" }, { text = "$.id" }]
fields.crm_id = "$.id"

[[rule]]
event = "sold"
workflow = "Buyer postback"
node = "Sold?"
key = { text = "$.body.crm_id" }
status = "sold"
fields.price = { path = "$.body.price", as = "number" }

[[rule]]
event = "signed_up"
workflow = "signups"
node = "Work"
key = { email = "$.email", phone = "$.phone", text = "$.ref" }
"""


@contextmanager
def n8n_at(port):
    """A sealed source cannot move, so the tests serve their n8n on the same port."""
    bind = ThreadingHTTPServer.__init__

    def bind_to_port(server, address, handler):
        bind(server, (address[0], port), handler)

    with patch.object(ThreadingHTTPServer, "__init__", bind_to_port), Stage().serving() as n8n:
        n8n.key = KEY
        yield n8n


def apply(store, text):
    with NamedTemporaryFile("w", suffix=".toml") as file:
        file.write(text)
        file.flush()
        store.ok("rules", "apply", file.name)


def lead_network(store, n8n):
    recorded = recorded_n8n()
    # The retry 175 arrives before 106, which it copies. The others are left for after the upgrade.
    later = {id: recorded.executions.pop(id) for id in (106, 121, 207, 208, 209)}
    n8n.executions, n8n.workflows = recorded.executions, recorded.workflows
    store.set("cap", 75)
    store.set("secret_names", "ssn, partner_code")
    if store.host == "plpy":
        store.set("alert_url", f"{n8n.url}/alerts")
    apply(store, RETIRED_RULE)
    store.catch_up()
    apply(store, NETWORK_RULES.read_text() + RULE_WITHOUT_A_WORKFLOW)
    n8n.executions[106] = later[106]
    store.catch_up()
    store.ok("forget", "marcusfernwick+quotes@example.com", "--yes")
    for alarm in store.rows("SELECT * FROM puller.needs_you"):
        if "Not built yet" in alarm["summary"] or '"Buyer caps poll" failed' in alarm["summary"]:
            store.ok("ack", alarm["id"])


def call_centre(store, n8n):
    """Keys that this release gets wrong, erasures of all kinds, and payloads that expired."""
    lines = gzip.decompress((CALL_CENTRE / "executions.jsonl.gz").read_bytes()).splitlines()
    n8n.executions = {int(row["id"]): row for row in map(json.loads, lines)}
    workflows = json.loads(gzip.decompress((CALL_CENTRE / "workflows.json.gz").read_bytes()))
    n8n.workflows = {workflow["id"]: workflow for workflow in workflows}
    n8n.last_id = max(n8n.executions)
    long_ago = "2020-01-01T00:00:00.000Z"
    expired = [{"email": "old.timer@example.com"}, {"phone": "0044 7700 900998"}]
    n8n.add(workflow="signups", items=expired, started_at=long_ago)
    erased = [{"email": "no"}, {"phone": "+1 702 555 0101"}, {"ref": "00Q5e000001AbCd"}]
    n8n.add(workflow="signups", items=[*erased, {"email": "ada@example.com"}])
    apply(store, CALL_CENTRE_RULES)
    store.set("keep_payloads", "2000 days")
    store.catch_up()
    store.set("keep_payloads", None)
    for key in ("no", "17025550101", "00Q5e000001AbCd", "ada@example.com"):
        store.ok("forget", key, "--yes")


def freeze(server, name, host, port, fill):
    owner = "postgres" if host == "plpy" else "ordinary"
    with n8n_at(port) as n8n, Store(server.create_database(owner=owner), host) as store:
        install.install(store, external=host == "psycopg")
        store.add_source(n8n)
        fill(store, n8n)
        for view in store.column(
            "SELECT viewname FROM pg_views WHERE schemaname = 'puller' AND viewname !~ '^_'"
        ):
            store.conn.execute(f"CREATE VIEW public.my_{view} AS SELECT * FROM puller.{view}")
        if host == "plpy":
            root_key = Path(store.value("SELECT root_key_file FROM puller._install"))
            (OUT / "puller.key").write_text(root_key.read_text())
            store.conn.execute("UPDATE puller._install SET root_key_file = '/nonexistent'")
        dump = gzip.compress(server.dump(store.dsn).encode(), mtime=0)
        (OUT / f"{name}.sql.gz").write_bytes(dump)


if __name__ == "__main__":
    os.environ.pop("PULLER_DSN", None)
    with Postgres() as server:
        server.execute("CREATE ROLE ordinary LOGIN")
        freeze(server, "in_database", "plpy", 25671, lead_network)
        freeze(server, "external", "psycopg", 25672, lead_network)
        freeze(server, "call_centre", "psycopg", 25673, call_centre)
