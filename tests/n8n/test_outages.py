"""What docs/outages.md says, on a real n8n that prunes and is restored from a backup."""

import subprocess
from contextlib import contextmanager
from datetime import timedelta

import pytest

from testkit.n8n_process import N8nProcess
from testkit.real_n8n import RealN8n

pytestmark = pytest.mark.n8n

PRUNES_OFTEN = {
    "EXECUTIONS_DATA_PRUNE_SOFT_DELETE_INTERVAL": "0.05",  # minutes
    "EXECUTIONS_DATA_PRUNE_MAX_COUNT": "20",
    "N8N_LOG_LEVEL": "debug",
}
RULES = """
[[rule]]
event = "arrived"
workflow = "w1"
node = "Hook"
key = { text = "$.body.job" }

[[rule]]
event = "sold"
workflow = "w1"
node = "Work"
where = "$.order_no"
key = { email = "$.email" }
fields.order_no = "$.order_no"
fields.price = { path = "$.price", as = "money" }

[[sale]]
event = "sold"
amount = "price"
order = "order_no"
"""


@pytest.fixture(scope="module")
def n8n():
    """One process on Postgres, whatever the mode: these tests restart n8n and dump its database."""
    with RealN8n(env=PRUNES_OFTEN) as n8n:
        yield n8n


@pytest.fixture
def store(new_store, n8n):
    store = new_store()
    store.add_source(n8n)
    return store


def restart(n8n, **env):
    n8n.kill()
    n8n.process.env |= env
    with logging(n8n, "editor is now accessible"):
        n8n.start()


@contextmanager
def logging(n8n, words, times=1):
    """At its end, it waits until n8n has logged these words anew."""
    before = n8n.process.log().lower().count(words)
    yield
    n8n.until(lambda: n8n.process.log().lower().count(words) >= before + times, words, seconds=300)


def await_pruning(n8n):
    with logging(n8n, "found no executions to soft-delete", times=2):
        pass


def outage(n8n, store, executions):
    """Returns the ids that n8n pruned while nothing pulled."""
    n8n.add_many(4)
    store.catch_up()
    ids = n8n.add_many(executions)
    await_pruning(n8n)
    pruned = sorted(set(ids) - {row["id"] for row in n8n.rows()})
    store.catch_up()
    return pruned


def test_the_alarm_counts_what_n8n_pruned_and_its_advice_ends_the_loss(n8n, store):
    pruned = outage(n8n, store, executions=120)
    [alarm] = store.alarms("executions_lost")
    assert (len(pruned), store.gaps()) == (100, [(pruned[0], pruned[-1], "pruned")])
    assert alarm["summary"].startswith("n8n pruned 100 executions")

    assert "EXECUTIONS_DATA_PRUNE_MAX_COUNT" in alarm["next_step"]
    restart(n8n, EXECUTIONS_DATA_PRUNE_MAX_COUNT="1000")
    store.ok("ack", alarm["id"])
    assert outage(n8n, store, executions=120) == []
    assert (store.alarms(), len(store.gaps())) == ([], 1)
    store.ok("verify")


def test_pruning_by_age_is_counted_and_a_higher_age_ends_it(n8n, store):
    def outage_of_20_days():
        n8n.add_many(4)
        store.catch_up()
        ids = n8n.add_many(10)
        n8n.sql('UPDATE execution_entity SET "stoppedAt" = "stoppedAt" - %s', [timedelta(days=20)])
        n8n.add()
        await_pruning(n8n)
        store.catch_up()
        return ids

    restart(n8n, EXECUTIONS_DATA_PRUNE_MAX_COUNT="0")
    ids = outage_of_20_days()
    assert (ids[0], ids[-1], "pruned") in store.gaps()
    restart(n8n, EXECUTIONS_DATA_MAX_AGE="720")
    assert set(outage_of_20_days()) <= set(store.ended_ids())


def test_a_restored_n8n_sells_again_and_fails_again(n8n, store, apply):
    sale = {"email": "ada@example.com", "price": 30, "order_no": "A-1"}
    apply(RULES)
    wait = n8n.add("waiting", items=[sale])
    backup = n8n.postgres.dump(n8n.postgres.dsn("postgres"), "--clean", "--schema=public")
    n8n.end(wait)
    failed = n8n.add("error")
    store.catch_up()
    store.ok("ack", store.alarms("execution_failed")[0]["id"])

    n8n.kill()
    psql = [n8n.postgres.programs / "psql", "--quiet", n8n.postgres.dsn("postgres")]
    subprocess.run(psql, input=backup, text=True, check=True, capture_output=True)
    restart(n8n)
    sale["order_no"] = "B-2"
    n8n.end(wait)
    assert n8n.add("error") == failed
    assert store.cli("verify").exit_code == (1 if n8n.version > 1 else 0)
    store.catch_up()

    store.ok("verify")
    of_the_wait = "WHERE execution_id = %s ORDER BY occurred_at"
    events = store.column(f"SELECT type FROM puller.lead_events {of_the_wait}", wait)
    assert events == ["arrived", "sold", "sold"]
    assert store.column(f"SELECT order_id FROM puller.ledger {of_the_wait}", wait) == ["A-1", "B-2"]
    assert store.column("SELECT open FROM puller.failures ORDER BY failed_at") == [False, True]
    assert "source_changed" in store.alarms()


def test_a_workflow_goes_back_to_the_engine_that_the_api_shows(n8n, store, tmp_path):
    """Removing the setting does not work: n8n merges the settings that it is sent with the old."""
    if n8n.version == 1:
        pytest.skip("1.x has one engine")

    def command(*arguments):
        process = N8nProcess(n8n.release, n8n.process.folder, n8n.database.env, None, arguments)
        process.spawn()
        assert process.child.wait() == 0, process.log()

    id, file = n8n.workflow_id("hidden"), tmp_path / "workflow.json"
    n8n.rest("PATCH", f"/workflows/{id}", {"settings": {"engineType": "v2"}})
    store.catch_up()
    assert '"hidden" runs on' in store.alarms("workflow_not_visible")[0]["summary"]

    command("export:workflow", f"--id={id}", f"--output={file}")
    file.write_text(file.read_text().replace('"engineType":"v2"', '"engineType":"v1"'))
    command("import:workflow", f"--input={file}")
    n8n.api("POST", f"/workflows/{id}/activate", {})
    n8n.await_publishing()
    execution = n8n.add(workflow="hidden")
    store.catch_up()
    assert (store.alarms("workflow_not_visible"), store.ended_ids()[-1]) == ([], execution)
