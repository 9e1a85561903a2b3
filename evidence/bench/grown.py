"""A store with a long past: the call centre's recording, over and over."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from puller.core.json_tree import walk
from puller.demo.spread import spread
from testkit.postgres import Postgres
from testkit.stage import Stage
from testkit.store import CALL_CENTRE_RULES, Store

from ..stores import new_store

GROW = Path(__file__).with_name("grow.sql")
PERIOD = timedelta(hours=3)  # from one copy to the next, so 100,000 executions span 80 days
FIRST_ID = 2_000_000  # leaves room below for the past


@contextmanager
def grown_store(postgres: Postgres, executions: int) -> Iterator[Store]:
    with Stage().serving() as n8n, new_store(postgres, n8n) as store:
        n8n.replay("call-centre")
        spread(n8n.executions, PERIOD - timedelta(minutes=20))
        _renumber(n8n)
        store.ok("rules", "apply", "--force", CALL_CENTRE_RULES)
        store.catch_up()
        settings = {"executions": executions, "period": PERIOD, "first_id": FIRST_ID}
        for name, value in settings.items():
            store.value("SELECT set_config(%s, %s, false)", f"bench.{name}", str(value))
        store.conn.execute(GROW.read_text())
        store.conn.execute("VACUUM ANALYZE")
        store.conn.execute("CHECKPOINT")
        yield store


def _renumber(n8n: Stage) -> None:
    def moved(id: str | None) -> str | None:
        return id and str(int(id) + FIRST_ID)

    for execution in n8n.executions.values():
        execution |= {name: moved(execution[name]) for name in ("id", "retryOf", "retrySuccessId")}
        for node in walk(execution["data"]):
            if isinstance(node, dict) and str(node.get("executionId")).isdecimal():
                node["executionId"] = moved(node["executionId"])
    n8n.executions = {id + FIRST_ID: execution for id, execution in n8n.executions.items()}
    n8n.last_id += FIRST_ID
