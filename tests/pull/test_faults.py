"""A bad n8n, or a bad network."""

import json
import socket
import threading
from itertools import chain, repeat

import psycopg
import pytest

from puller.core.errors import PullerError
from puller.demo.fake_n8n import FakeN8n
from testkit.stage import CUT_OFF, DRIP_BODY, DRIP_HEADERS, HANG, RESET, Answer, Stage, json_answer
from testkit.store import Store
from testkit.waiting import until

HTML = {"Content-Type": "text/html"}
PASSING = {
    "503": (json_answer({"message": "Database is not ready"}, 503), "answered 503"),
    "502": (Answer(502, b"<h1>Bad Gateway</h1>", HTML), "answered 502"),
    "429": (Answer(429, b"{}", {"Retry-After": "0"}), "limits our requests"),
    "reset": (RESET, "connection failed"),
    "cut off": (CUT_OFF, "cut-off"),
    "html 200": (Answer(200, b"n8n is starting up. Please wait", HTML), "not JSON"),
    "html 404": (Answer(404, b"<pre>Cannot GET</pre>", HTML), "not JSON"),
}
LASTING = {
    "401": (json_answer({"message": "Unauthorized"}, 401), r"refused the key.*\(401\)"),
    "403": (json_answer({"message": "Forbidden"}, 403), "needs the scopes"),
    "429 for an hour": (Answer(429, b"{}", {"Retry-After": "3600"}), "limits our requests"),
    "429 until a date": (
        Answer(429, b"{}", {"Retry-After": "Fri, 31 Dec 2999 23:59:59 GMT"}),
        "limits our requests",
    ),
    "no data": (json_answer({"ok": True}), "without a list of data"),
    "no executions": (json_answer({"data": [{"id": "abc"}]}), "not an execution"),
    "no api": (json_answer({"message": "not found"}, 404), "no public API"),
    "hang": (HANG, "within 0.5 seconds"),
    "drip headers": (DRIP_HEADERS, "within 0.5 seconds"),
    "drip body": (DRIP_BODY, "within 0.5 seconds"),
}


def test_passing_faults_are_retried_within_the_tick(store, n8n):
    n8n.add()
    for fault, _ in PASSING.values():
        faults = chain([fault], repeat(None))
        n8n.fault = lambda _, faults=faults: next(faults)
        n8n.add()
        assert store.tick()["outcome"] == "ok"
    assert store.ended_ids() == [*range(1, 9)]


def test_a_lasting_fault_fails_the_tick_with_its_cause_and_loses_nothing(store, n8n):
    for name, (fault, cause) in (PASSING | LASTING).items():
        n8n.add_many(2)
        n8n.fault = lambda _, fault=fault: fault
        store.set("request_timeout", "500 ms")
        with pytest.raises(PullerError, match=cause) as raised:
            store.tick()
        latest = store.rows("SELECT outcome, error FROM puller.pulls ORDER BY id DESC LIMIT 1")
        assert latest == [{"outcome": "failed", "error": str(raised.value)}], name
        n8n.fault = None
        store.set("request_timeout", None)
        store.tick()
        assert (store.ended_ids(), store.gaps()) == (sorted(n8n.executions), []), name


@pytest.mark.parametrize("version", [1])
def test_only_a_json_404_means_that_an_execution_is_gone(store, n8n):
    id = n8n.add("running")
    store.tick()
    n8n.wait(id)
    n8n.fault = lambda target: PASSING["html 404"][0] if "/executions/" in target else None
    store.tick()
    assert (store.open_ids(), store.gaps()) == ([id], [])


def test_a_failed_listing_keeps_its_progress_and_says_what_it_did_not_reach(store, n8n):
    n8n.add_many(300)
    refusal = json_answer({"message": "An invalid cursor was provided"}, 400)
    n8n.fault = lambda t: refusal if "cursor" in t and "includeData" not in t else None
    with pytest.raises(PullerError):
        store.tick()
    assert store.ended_ids() == [*range(51, 111)]
    assert store.gaps() == [(1, 50, "not_listed_yet")]
    n8n.fault = None
    store.catch_up()
    assert (store.ended_ids(), store.gaps()) == ([*range(1, 301)], [])


def test_an_outage_in_the_middle_keeps_the_progress_made(store, n8n):
    n8n.add_many(10)
    n8n.fault = lambda _: RESET if sum("includeData" in t for t in n8n.requests) > 1 else None
    with pytest.raises(PullerError, match="connection failed"):
        store.tick()
    assert (store.ended_ids(), store.gaps()) == ([1, 2, 3], [(4, 4, "unreadable")])
    assert store.value("SELECT watermark FROM puller.pull_state") == 3
    n8n.fault = None
    store.tick()
    assert (store.ended_ids(), store.gaps()) == ([*range(1, 11)], [])


def test_an_execution_that_kills_n8n_blocks_no_other(store, n8n):
    killer = n8n.add(workflow="a")
    others = [n8n.add(workflow="a"), n8n.add(workflow="b")]
    dead = []

    def dies_of_it(target):
        if "includeData" in target:
            rows = FakeN8n.answer(n8n, target, {"X-N8N-API-KEY": n8n.key}).body
            dead.extend([True] * (b'"id":"%d"' % killer in rows))
        return RESET if dead else None

    n8n.fault = dies_of_it
    for _ in range(2):
        dead.clear()
        with pytest.raises(PullerError):
            store.tick()
    assert (store.ended_ids(), store.gaps()) == (others, [(killer, killer, "unreadable")])


def test_a_firewall_that_refuses_one_payload_is_no_refused_key(store, n8n):
    n8n.add_many(3)
    forbidden = Answer(403, b"<h1>Forbidden</h1>", HTML)
    n8n.fault = lambda t: forbidden if "includeData" in t and t.split("?")[0][-1] in "s2" else None
    store.tick()
    assert (store.ended_ids(), store.gaps(), store.alarms()) == ([1, 3], [(2, 2, "unreadable")], [])


@pytest.mark.parametrize("period", [1, 2])
def test_a_cursor_that_repeats_or_cycles_fails_the_tick(store, n8n, period):
    n8n.add_many(4)
    rows = json.loads(n8n.answer("/api/v1/executions", {"X-N8N-API-KEY": n8n.key}).body)["data"]

    def stuck(target):
        page = int(target.partition("cursor=c")[2] or 0)
        body = {"data": [rows[page]], "nextCursor": f"c{(page + 1) % period}"}
        return json_answer(body) if "includeData" not in target and "status" not in target else None

    n8n.fault = stuck
    with pytest.raises(PullerError, match="does not advance"):
        store.tick()
    assert len(n8n.requests) < 10


@pytest.mark.parametrize("host", ["psycopg"])
def test_ids_and_workflows_that_hang_leave_time_for_the_others(store, n8n, monkeypatch):
    for limit in ("DISCOVERY_SECONDS", "WORKFLOW_SECONDS"):
        monkeypatch.setattr(f"puller.core.pull.tick.{limit}", 1)
    n8n.skip(100)
    n8n.add_many(60, workflow="hangs")
    healthy = n8n.add(workflow="works")
    store.set("request_timeout", "1 s")
    n8n.fault = lambda target: HANG if "/executions/" in target or "=hangs" in target else None
    store.tick()
    assert store.ended_ids() == [healthy]
    assert len(n8n.requests) < 20


def test_a_source_that_hangs_delays_no_other(store, n8n):
    n8n.add()
    with Stage().serving() as stuck, Store(store.dsn) as watcher:
        store.add_source(stuck, "a-stuck")
        stuck.fault = lambda _: HANG
        store.set("request_timeout", "1 hour")
        pulling = threading.Thread(target=pytest.raises, args=(PullerError, store.catch_up))
        pulling.start()
        until(lambda: [alarm["source"] for alarm in watcher.alarms("puller_silent")] == ["a-stuck"])
        assert watcher.ended_ids() == [1]
    pulling.join()


@pytest.mark.parametrize("host", ["plpy"])
@pytest.mark.parametrize("fault", [HANG, DRIP_HEADERS, DRIP_BODY])
@pytest.mark.parametrize("stop", ["pg_cancel_backend", "pg_terminate_backend"])
def test_a_tick_can_be_stopped_in_the_middle_of_a_request(store, n8n, fault, stop):
    n8n.add()
    store.set("request_timeout", "1 hour")
    pid = store.conn.info.backend_pid
    with Store(store.dsn) as other:
        timer = threading.Timer(0.2, other.value, [f"SELECT {stop}({pid})"])
        n8n.fault = lambda _: timer.start() or fault
        with pytest.raises((psycopg.errors.QueryCanceled, psycopg.errors.AdminShutdown)):
            store.tick()
        timer.join()
        n8n.fault = None
        (other if store.conn.closed else store).tick()
        assert other.ended_ids() == [1]
        stopped, last = other.rows("SELECT outcome, error FROM puller.pulls ORDER BY id")
        assert last["outcome"] == "ok"
        if stop == "pg_cancel_backend":
            assert stopped["outcome"] == "interrupted"
            assert "canceling statement due to user request" in stopped["error"]


@pytest.mark.parametrize("host", ["plpy"])
@pytest.mark.parametrize("phase", ["connect", "handshake"])
def test_a_tick_that_cannot_even_connect_ends_before_its_statement_timeout(
    store, phase, monkeypatch
):
    monkeypatch.setattr("puller.manage.sources.try_key", lambda *_: True)
    with socket.create_server(("127.0.0.1", 0), backlog=0) as deaf, socket.socket() as first:
        if phase == "connect":
            first.connect(deaf.getsockname())  # fills the queue, so that the next connect hangs
        mute = Stage()
        mute.url = f"https://127.0.0.1:{deaf.getsockname()[1]}"
        store.add_source(mute, "mute")
        store.set("request_timeout", "1 hour")
        store.conn.execute("SET statement_timeout = '3s'")
        with pytest.raises(psycopg.Error, match="before the time of this pull was up"):
            store.conn.execute("CALL puller.tick('mute')")
    store.conn.execute("RESET statement_timeout")
    store.conn.execute("CALL puller.tick('main')")
    assert "running" not in store.column("SELECT outcome FROM puller.pulls")
