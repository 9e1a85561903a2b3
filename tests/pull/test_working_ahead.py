"""In a long pull, n8n builds the next page while the puller writes and derives."""

import gc
import re
import socket
import time
from contextlib import suppress

import psycopg
import pytest

from puller.core.connections import Connection
from puller.core.errors import PullerError, Unanswered
from puller.core.http import Http
from puller.core.n8n.access import Access
from puller.core.n8n.client import N8n
from puller.core.pull import meanwhile
from puller.core.store import archive, queue
from puller.manage.backfill import Backfill
from testkit.flows import ADA
from testkit.stage import RESET
from testkit.store import Store
from testkit.waiting import until

from ..derive.test_archive_first import mend, sabotage


def slow_pages(n8n, on_page=lambda: None):
    """n8n takes a moment for each page with data. `on_page` runs when it is about to answer."""

    def fault(target):
        if "includeData" in target:
            time.sleep(0.2)
            return on_page()
        return None

    n8n.fault = fault


@pytest.mark.parametrize(("host", "way"), [("plpy", "catch_up"), ("psycopg", "backfill")])
def test_executions_are_derived_before_the_last_page_has_come(store, n8n, host, way):
    n8n.add_many(1100)
    seen = []
    with Store(store.dsn) as watcher:
        slow_pages(
            n8n, lambda: seen.append(watcher.value("SELECT count(*) FROM puller._node_runs"))
        )
        getattr(store, way)()
    assert max(seen) > 0
    assert store.ended_ids() == [*range(1, 1101)]
    assert store.value("SELECT count(DISTINCT execution_id) FROM puller.node_runs") == 1100


@pytest.mark.parametrize("host", ["psycopg"])
def test_a_few_large_executions_are_derived_before_the_last_page_has_come(store, n8n):
    n8n.add_many(40, items=[{"text": "word " * 60_000}])
    seen = []
    with Store(store.dsn) as watcher:
        slow_pages(
            n8n, lambda: seen.append(watcher.value("SELECT count(*) FROM puller._node_runs"))
        )
        store.backfill()
    assert max(seen) > 0


@pytest.mark.parametrize("host", ["psycopg"])
def test_a_pull_derives_what_it_has_archived_without_reading_it_back(store, n8n, monkeypatch):
    store.tick()
    read_back = []
    get_payloads = archive.get_payloads
    monkeypatch.setattr(
        archive, "get_payloads", lambda db, ids: read_back.extend(ids) or get_payloads(db, ids)
    )
    n8n.add_many(699)
    id = n8n.add(items=[{"email": ADA}])
    store.catch_up()
    assert read_back == []
    assert store.column("SELECT execution_id FROM puller.search(%s)", ADA) == [id]


@pytest.mark.parametrize("host", ["psycopg"])
def test_a_person_who_is_erased_between_archiving_and_deriving_is_not_indexed(store, n8n):
    store.tick()
    n8n.add(items=[{"email": ADA}])
    n8n.add(items=[{"email": "bo@example.com"}])
    backfill = Backfill(store, "main", None, lambda page: None)
    backfill.archive()
    with Store(store.dsn) as other:
        other.ok("forget", ADA, "--yes")
    store.conn.execute("UPDATE puller._derivers SET version = 'old'")  # so history is read again
    backfill.derive()
    found = "SELECT execution_id FROM puller.search(%s)"
    assert (store.column(found, ADA), store.column(found, "bo@example.com")) == ([], [2])


@pytest.mark.parametrize("host", ["psycopg"])
def test_the_next_workflows_page_is_asked_for_before_this_one_is_written(store, n8n, monkeypatch):
    n8n.add(workflow="w1")
    n8n.add(workflow="w2")
    archive_executions = queue.archive_executions

    def write_once_asked(*arguments, **named):
        until(lambda: any("workflowId=w2" in target for target in n8n.requests))
        return archive_executions(*arguments, **named)

    monkeypatch.setattr(queue, "archive_executions", write_once_asked)
    store.tick()
    assert store.ended_ids() == [1, 2]
    assert sum("includeData" in target for target in n8n.requests) == 2


@pytest.mark.parametrize("host", ["psycopg"])
def test_a_workflow_that_crashes_n8n_does_not_keep_out_the_one_before_it(store, n8n):
    once_broken = n8n.add(workflow="w1")
    n8n.fault = lambda target: RESET if "includeData" in target else None
    store.tick()
    fresh = n8n.add(workflow="w1")
    n8n.add(workflow="w2")
    store.conn.execute("UPDATE puller._workflows SET served_at = NULL")
    crashes = []

    def fault(target):
        if "workflowId=w2" in target:
            crashes.append(target)
        return RESET if crashes else None

    n8n.fault = fault
    with pytest.raises(PullerError):
        store.tick()
    assert store.ended_ids() == [once_broken, fresh]


@pytest.mark.parametrize("host", ["psycopg"])
def test_the_next_workflows_crash_is_not_blamed_on_an_execution_that_a_page_left_out(store, n8n):
    store.tick()
    n8n.add_many(59, workflow="w1", items=[{"text": "word " * 6000}])  # so sizes are soon known
    pruned = n8n.add(workflow="w1")
    n8n.add(workflow="w2")
    crashes = []

    def fault(target):
        if "includeData" in target and pruned in n8n.executions:
            n8n.prune(pruned)
        if "workflowId=w2" in target and "includeData" in target:
            crashes.append(target)
        return RESET if crashes else None

    n8n.fault = fault
    with pytest.raises(PullerError):
        store.tick()
    blamed = store.column("SELECT workflow_id FROM puller._queue WHERE attempts > 0")
    heavy = store.column("SELECT workflow_id FROM puller._workflows WHERE largest_bytes > 100000")
    assert (blamed, heavy) == (["w2"], ["w2"])


@pytest.mark.parametrize("host", ["plpy"])
def test_a_deriver_that_kills_a_long_pull_lets_the_next_one_archive_everything(store, n8n):
    n8n.add_many(900)
    slow_pages(n8n)
    sabotage(
        store,
        "_search_terms",
        "true",
        "PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(5)",
    )
    stored = []
    for _ in range(2):
        with Store(store.dsn) as victim, suppress(psycopg.OperationalError):
            victim.catch_up()
        stored.append(len(store.ended_ids()))
    assert (stored[0] < 900, stored[1]) == (True, 900)


@pytest.mark.parametrize("host", ["psycopg"])
def test_a_backfill_whose_listing_fails_between_two_pages_does_not_pass_for_complete(store, n8n):
    n8n.add_many(1100)
    listings, asked_for = set(), []

    def fault(target):
        if "includeData" in target:
            asked_for.append(int(re.search(r"limit=(\d+)", target)[1]))
        elif "cursor" in target:
            listings.add(target)
            return RESET if len(listings) > 2 else None
        return None

    n8n.fault = fault
    assert store.cli("backfill").exit_code == 1
    assert len(store.ended_ids()) == sum(asked_for) > 0
    n8n.fault = None
    store.backfill()
    assert store.ended_ids() == [*range(1, 1101)]


@pytest.mark.parametrize("host", ["psycopg"])
def test_a_deriver_that_hangs_is_cut_off_until_the_archive_is_complete(store, n8n, monkeypatch):
    monkeypatch.setattr(meanwhile, "LONGEST_ROUND", 0.5)
    store.set("derive_timeout", "10 minutes")
    n8n.add_many(900)
    slow_pages(n8n)
    sabotage(store, "_search_terms", "true", "PERFORM pg_sleep(600)")
    backfill = Backfill(store, "main", None, lambda page: None)
    backfill.archive()
    assert len(store.ended_ids()) == 900
    assert store.value("SELECT max(unfinished_steps) FROM puller._cursors") == 1
    mend(store)
    backfill.derive()
    assert (store.rows("SELECT FROM puller.unindexed"), store.alarms("deriver_broken")) == ([], [])


@pytest.mark.parametrize("host", ["psycopg"])
def test_a_backfill_that_fails_leaves_no_connection_open(store, n8n):
    n8n.add_many(600)
    sabotage(store, "_executions", "true", "RAISE 'no room'")
    backfill = Backfill(store, "main", None, lambda page: None)
    backfill.archive()
    assert "no room" in backfill.pull.stats.error
    assert [each for each in gc.get_objects() if type(each) is Connection and each.open] == []


def test_a_page_whose_request_timed_out_is_not_asked_for_again():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        access = Access(f"https://127.0.0.1:{silent.getsockname()[1]}", "key")
        n8n = N8n("main", access, Http(lambda: None, timeout=0.2))
        with pytest.raises(Unanswered, match="no full answer"):
            n8n.receive_page(n8n.ask_for_page("w1", 5, 3))
    assert n8n.requests == 1
