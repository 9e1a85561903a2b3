"""A seeded n8n that changes between any two requests, and the judge of what was stored.

The puller's own code and SQL run unchanged. Only the socket is left out, and pages are tiny, so
that a few dozen executions reach every boundary. Derivers fail at random, after they have written.
"""

import os
import random
import tempfile
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from unittest.mock import patch

from puller.core.derive.failures import NoticeFailures
from puller.core.derive.lead_events import RuleDeriver
from puller.core.derive.search import IndexTerms
from puller.core.errors import PullerError
from puller.core.http import Broken, Http, Reply
from puller.core.n8n import client
from puller.core.n8n.access import Access
from puller.core.n8n.summary import ENDED
from puller.core.pull import discover
from puller.core.pull.all_sources import Pull
from puller.manage import rules, sources
from puller.manage.backfill import Backfill
from puller.manage.rules_file import load
from testkit import payloads
from testkit.flows import rule
from testkit.stage import Answer, Stage, json_answer

FAULTS = [
    json_answer({"message": "Database is not ready"}, 503),
    json_answer({"message": "Unauthorized"}, 401),
    json_answer({"message": "Too many requests"}, 429),
    json_answer({}),
    Answer(200, b"n8n is starting up. Please wait"),
    Answer(404, b"<pre>Cannot GET</pre>"),
    Broken("the connection was reset"),
]

UNACCOUNTED = """
    SELECT id FROM puller._sources s, generate_series(1, highest_seen_id) id
    WHERE source = %(source)s
    EXCEPT SELECT execution_id FROM puller._executions WHERE source = %(source)s AND phase = 'ended'
    EXCEPT SELECT execution_id FROM puller._queue WHERE source = %(source)s
    EXCEPT SELECT generate_series(first_id, last_id) FROM puller.gaps WHERE source = %(source)s
"""


class Killed(BaseException):
    pass


class Schedule:
    """In a slow one, up to 40 minutes pass between pulls, and a sweep ends it. The others get
    no sweep after the first, so that the backstop cannot hide a fault of discovery."""

    def __init__(self, store, seed):
        self.store = store
        self.random = random.Random(seed)
        self.source = f"seed-{seed}"
        self.slow = seed % 4 == 0
        self.n8n = Stage(self.random.choice([1, 2]))
        for id in ("a", "b", "c", "w1"):
            self.n8n.workflows[id] = payloads.workflow(id) | {"name": "Any"}
        self.late = []
        self.dropped = {}  # id: the status that it had
        self.earlier = set()  # the id and status of what n8n later changed its mind about
        self.chaos = False
        self.break_rate = self.random.choice([0, 0.1, 0.5])
        self.fault_rate = self.random.choice([0, 0.05, 0.2])
        self.outage = 0

    def run(self):
        with self._wired():
            sources.add(self.store, self.source, Access(f"http://{self.source}", self.n8n.key))
            self.chaos = True
            for _ in range(self.random.randint(2, 5)):
                for _ in range(self.random.randint(0, 10)):
                    self._change()
                with suppress(PullerError, Killed):
                    self._pull(
                        catch_up=self.random.random() < 0.3, derives=self.random.random() < 0.5
                    )
                self.chaos = False
                unaccounted = self.store.conn.execute(UNACCOUNTED, {"source": self.source})
                assert not unaccounted.fetchall(), "an id below the mark is accounted for nowhere"
                if self.slow:
                    self.store.pass_time(f"{self.random.choice([5, 20, 40])} minutes", self.source)
                self.chaos = True
            self.chaos = False
            self._settle()
            self._judge_archive()
            self._judge_derived()
            self.store.call("remove_source", source=self.source)

    def _settle(self):
        if self.slow:
            for id in self._ids("new", "running", "waiting", "crashed"):
                self._end(id)
        self.n8n.add()
        for derives in (False, True, True):
            # Ids that failed are backing off, which is not what is judged here.
            self.store.conn.execute(
                "UPDATE puller._queue SET due_at = now() WHERE source = %s AND attempts > 0",
                [self.source],
            )
            self.store.conn.execute("UPDATE puller._derive_retries SET due_at = now()")
            if self.slow:
                self.store.pass_time("61 minutes", self.source)
            self._pull(catch_up=True, derives=derives)

    def _column(self, query):
        return self.store.column(query, self.source)

    def _judge_archive(self):
        column = self._column
        logged = column(
            "SELECT jsonb_build_array(execution_id, split_part(type, '.', 2)) FROM puller.events"
            " WHERE source = %s AND type LIKE 'execution.%%' AND type <> 'execution.corrected'"
        )
        stored = column(
            "SELECT jsonb_build_array(execution_id, status) FROM puller.executions"
            " WHERE source = %s AND ended"
        )
        ids = sorted(id for id, _ in logged)
        logged, stored = set(map(tuple, logged)), set(map(tuple, stored))
        gaps = set(
            column("SELECT generate_series(first_id, last_id) FROM puller.gaps WHERE source = %s")
        )
        open_ids = set(column("SELECT unnest(open_ids) FROM puller.pull_state WHERE source = %s"))
        held = {id: e["status"] for id, e in self.n8n.executions.items()}
        ended = {id: status for id, status in held.items() if self._has_ended(id)}

        assert len(ids) == len(set(ids)), "stored twice"
        assert ended.keys() <= set(ids), "lost, though n8n has it"
        assert set(ended.items()) <= stored, "a wrong status"
        ever_so = {*ended.items(), *self.dropped.items(), *self.earlier}
        assert logged | stored <= ever_so, "stored, but never so"
        corrected = column(
            "SELECT execution_id FROM puller.events WHERE source = %s"
            " AND type = 'execution.corrected'"
        )
        assert set(corrected) == {id for id, _ in stored - logged}, "corrected without an event"
        assert held.keys() - ended.keys() <= open_ids, "open, and not in open_ids"
        assert not gaps & held.keys(), "a gap that n8n could fill"
        assert set(range(1, self.n8n.last_id + 1)) == {*ids, *open_ids, *gaps}, "lost silently"
        whole = column(
            "SELECT execution_id FROM puller.executions WHERE source = %s"
            " AND ended AND payload IS NOT NULL"
        )
        assert not gaps & set(whole), "a gap that is none"
        assert sorted(set(whole) | gaps & set(ids)) == ids, "archive and log differ"
        assert not column(
            "SELECT id FROM puller.needs_you WHERE source = %s AND kind = 'source_changed'"
        ), "a false alarm"

    def _judge_derived(self):
        def with_status(condition):
            return self._column(
                "SELECT execution_id FROM puller.executions WHERE source = %s AND ended"
                f" AND status {condition} ORDER BY 1"
            )

        seen = self._column("SELECT execution_id FROM puller.lead_events WHERE source = %s")
        assert sorted(seen) == with_status("= 'success' AND payload IS NOT NULL"), "lead events"
        failures = self._column("SELECT execution_id FROM puller.failures WHERE source = %s")
        assert sorted(failures) == with_status("IN ('error', 'crashed')"), "failures"
        assert not self._column(
            "SELECT id FROM puller.needs_you WHERE source = %s"
            " AND kind IN ('rule_broken', 'deriver_broken')"
        ), "a deriver that works again is still named"

    def _pull(self, catch_up, derives):
        """Derivers may also lag, as when the archive has used up the time of a pull."""
        if self.chaos and self.random.random() < 0.1:
            Backfill(self.store, self.source, None, lambda page: None).run()
        else:
            pull = Pull(self.store, lambda line: None, self.source, catch_up)
            with nullcontext() if derives else patch.object(pull, "_derive", lambda: iter(())):
                self.store.drive(pull.run())

    # What n8n does.

    def _change(self):
        stage, choose = self.n8n, self.random.choice
        workflow = choose(["a", "b", "c"])

        def some(*statuses):
            return choose(ids) if (ids := self._ids(*statuses)) else None

        match choose(["fast"] * 3 + ["start", "end"] * 3 + ["wait", "late", "prune"] * 2 + RARE):
            case "fast":
                stage.add(choose(["success", "success", "error"]), workflow)
            case "start":
                stage.add(choose(["running", "running", "new", "waiting"]), workflow)
            case "wait" if id := some("running"):
                stage.wait(id)
            case "resume" if id := some("waiting", "new"):
                stage.resume(id)
            case "end" if id := some("running", "waiting", "new"):
                self._end(id)
            case "late" if self.late and self.random.random() < 0.6:
                stage.add(choose(["success", "running", "waiting"]), workflow, id=self.late.pop(0))
            case "late":
                self.late += stage.skip(choose([1, 1, 2]))
            case "prune" if (id := some(*ENDED)) and self._has_ended(id):
                self._drop(id)
            case "unsaved" if id := some("running"):
                self._drop(id)
            case "retry" if id := some("error"):
                stage.retry(id, choose(["success", "error"]))
            case "change mind" if (id := some("error", "crashed")) and self._has_ended(id):
                status = stage.executions[id]["status"]
                self.earlier.add((id, status))
                if not stage.executions[id]["startedAt"]:
                    stage.resume(id)
                stage.change_mind(id, "success" if status == "error" else choose(LATER))
            case "stall":
                stage.fail_in_queue(stage.add("new", workflow))
            case "restart":
                for execution in stage.executions.values():
                    if execution["waitTill"]:
                        passing = execution["status"] == "waiting"
                        execution["status"] = "crashed" if passing else "waiting"

    def _end(self, id):
        if not self._has_ended(id):
            if self.n8n.executions[id]["status"] == "crashed":
                self.n8n.executions[id]["status"] = "waiting"
            self.n8n.end(id, self.random.choice(["success", "error", "canceled", "crashed"]))

    def _drop(self, id):
        self.dropped[id] = self.n8n.executions[id]["status"]
        self.n8n.prune(id)

    def _ids(self, *statuses):
        return [id for id, e in self.n8n.executions.items() if e["status"] in statuses]

    def _has_ended(self, id):
        execution = self.n8n.executions[id]
        return execution["status"] in ENDED and not execution["waitTill"]

    # The wire, and the hand that kills.

    def _send(self, url, headers, limit):
        fault = None
        if self.chaos:
            while self.random.random() < 0.35:
                self._change()
            if self.outage or self.random.random() < self.fault_rate:
                self.outage = self.outage - 1 if self.outage else self.random.choice([0, 0, 1, 4])
                fault = self.random.choice(FAULTS)
        if isinstance(fault, Broken):
            raise Broken(str(fault))
        answer = fault or self.n8n.answer(url.removeprefix(f"http://{self.source}"), headers)
        return Reply(answer.status, answer.headers, answer.body)

    @contextmanager
    def _wired(self):
        select = self.store.select

        def select_and_maybe_die(query, parameters):
            result = select(query, parameters)
            if self.chaos and self.random.random() < 0.006:
                raise Killed
            return result

        def sometimes_broken(derive):
            def derive_and_maybe_fail(*arguments):
                incidents = derive(*arguments)
                if self.chaos and self.random.random() < self.break_rate:
                    raise RuntimeError("broken by the simulation")
                return incidents

            return derive_and_maybe_fail

        with (
            ExitStack() as derivers,
            patch.object(Http, "send", lambda _, *request: self._send(*request)),
            patch.object(Http, "pause"),
            patch.dict(os.environ, N8N_API_KEY=self.n8n.key),
            patch.object(client, "PAGE_ROWS", 4),
            patch.object(discover, "PAGES_PER_TICK", self.random.choice([2, 200])),
            patch.object(Backfill, "_ahead", lambda _, *work: map(*work)),  # threads have no seed
            patch.object(self.store, "select", select_and_maybe_die),
        ):
            for each in (RuleDeriver, NoticeFailures, IndexTerms):
                derivers.enter_context(patch.object(each, "derive", sometimes_broken(each.derive)))
            yield


RARE = ["resume", "unsaved", "retry", "restart", "stall", "change mind", "change mind"]
LATER = ["success", "error"]


def simulate(store, seeds):
    store.set("cap", 3)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rules.toml")
        path.write_text(rule(key='{ id = "$.n" }', workflow="Any"))
        rules.apply(store, load(path), False, lambda left: None)
    for seed in seeds:
        try:
            Schedule(store, seed).run()
        except AssertionError as error:
            error.add_note(f"in the schedule with seed {seed}")
            raise
