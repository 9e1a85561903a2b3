"""A real n8n with a throwaway database. It is directed with the same words as the `Stage`."""

import os
import secrets
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import quote

import requests

from puller.demo.query import encode_cursor
from puller.demo.server import serve

from . import standard_workflow
from .n8n_database import PostgresDatabase, SqliteDatabase
from .n8n_process import N8nProcess
from .n8n_queue import Queue
from .postgres import Postgres

DEFAULT_RELEASE = "2.41.1"
MODES = ("plain", "queue", "sqlite")
WORKER_CONCURRENCY = 50  # the default, 10, is too few for the live load


class RealN8n:
    """`release` is the whole version, by default $N8N_VERSION. `version` is its major, 1 or 2.

    `mode` is "plain" for one process on Postgres, "queue" for a main process and one worker on
    Postgres and Redis, or "sqlite" for one process on SQLite.
    """

    def __init__(self, version=None, *, mode="plain", env=None, heap_mb=None):
        if mode not in MODES:
            raise ValueError(f"n8n has no mode {mode!r}. Choose from: {', '.join(MODES)}")
        self.release = version or os.environ.get("N8N_VERSION", DEFAULT_RELEASE)
        self.version = int(self.release.partition(".")[0])
        self.mode = mode
        self.workers = []  # oldest first
        self._env = dict(env or {})
        self._heap_mb = heap_mb
        self._service = standard_workflow.Service()
        self._standard = {}  # name: (workflow id, webhook URL)
        self._jobs = {}  # execution id: its job

    def __enter__(self):
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="n8n-")))
            if self.mode == "sqlite":
                self.database = SqliteDatabase(folder)
            else:
                self.postgres = stack.enter_context(Postgres())
                self.database = PostgresDatabase(self.postgres)
            self._env |= self.database.env
            if self.mode == "queue":
                self.queue = stack.enter_context(Queue(folder))
                self._env |= self.queue.env
            self._service_url = stack.enter_context(serve(self._service.answer))
            stack.callback(self._service.release_all)
            self.process = N8nProcess(self.release, folder, self._env, self._heap_mb)
            stack.callback(self.process.kill)
            stack.callback(self._kill_workers)
            self.url = self.process.url
            self._owner = stack.enter_context(_session())
            self.start()
            names = {"email": "owner@example.com", "firstName": "Olive", "lastName": "Owner"}
            self.rest("POST", "/owner/setup", {**names, "password": f"A1{secrets.token_hex(8)}"})
            self.key = self.new_key()
            if self.mode == "queue":
                self.start_worker()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *exception):
        self._cleanup.close()

    def start(self, *, wait=True):
        """Start the main process, or start it again on the same port and database."""
        self.process.spawn()
        if wait:
            self.until(self._is_up, "its API to answer", seconds=300)

    def kill(self):
        self.process.kill()

    def start_worker(self):
        """In the folder of the other processes, as with several workers on one machine."""
        arguments = ("worker", f"--concurrency={WORKER_CONCURRENCY}")
        worker = N8nProcess(self.release, self.process.folder, self._env, self._heap_mb, arguments)
        worker.spawn()
        self.workers.append(worker)
        self.until(lambda: "worker is now ready" in worker.log(), "a worker", seconds=300)

    def kill_worker(self, worker):
        self.workers.remove(worker)
        worker.kill()

    def until(self, condition, what, seconds=60):
        """The first true value of `condition()`."""
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            processes = [self.process, *self.workers]
            if not all(process.alive for process in processes) or time.monotonic() > deadline:
                logs = "\n...\n".join(process.log()[-3000:] for process in processes)
                raise TimeoutError(f"Gave up waiting on n8n for {what}. Its logs end:\n{logs}")
            time.sleep(0.05)
        return value

    # The public API, the editor's API and the database.

    def api(self, method, path, body=None):
        with _session() as session:
            session.headers["X-N8N-API-KEY"] = self.key
            return _json(session.request(method, f"{self.url}/api/v1{path}", json=body, timeout=60))

    def rest(self, method, path, body=None):
        answer = self._owner.request(method, f"{self.url}/rest{path}", json=body, timeout=60)
        return _json(answer)["data"]

    def sql(self, statement, parameters=None):
        return self.database.sql(statement, parameters)

    def new_key(self, scopes=None):
        """A key of the owner's, by default with every scope."""
        if self.version == 1:
            time.sleep(1)  # two keys made in the same second would be equal, which n8n refuses
        scopes = list(scopes or self.rest("GET", "/api-keys/scopes"))
        request = {"label": secrets.token_hex(4), "expiresAt": None, "scopes": scopes}
        return self.rest("POST", "/api-keys", request)["rawApiKey"]

    def create_workflow(self, definition, *, active=True):
        body = {name: definition[name] for name in ("name", "nodes", "connections", "settings")}
        workflow_id = self.api("POST", "/workflows", body)["id"]
        if active:
            self.api("POST", f"/workflows/{workflow_id}/activate", {})
        return workflow_id

    def await_publishing(self):
        """2.x calls a workflow active at once, and registers its webhooks a moment later."""
        self.until(lambda: not self.sql(BEING_PUBLISHED), "the publishing to take effect")

    def webhook_url(self, path):
        """The production URL of a published webhook, once n8n has registered it."""
        registered = 'SELECT 1 FROM webhook_entity WHERE "webhookPath" = %s'
        self.until(lambda: self.sql(registered, [path]), f"the webhook {path}")
        return f"{self.url}/webhook/{path}"

    def rows(self):
        """n8n's own table of executions, without those it has marked deleted, lowest id first."""
        return self.sql('SELECT * FROM execution_entity WHERE "deletedAt" IS NULL ORDER BY id')

    def status(self, id):
        found = self.sql("SELECT status FROM execution_entity WHERE id = %s", [id])
        return found[0]["status"] if found else None

    def clone(self, ids, copies):
        """Copy each execution that many times in n8n's database. Returns the new ids."""
        return self.database.clone(ids, copies)

    def prune(self, *ids):
        for id in ids:
            self.sql(PRUNE, [id])

    # Executions of the standard workflow.

    def workflow_id(self, name="w1", **settings):
        """The id of the standard workflow with this name, which is created on first use."""
        if name not in self._standard:
            path = secrets.token_hex(8)
            definition = standard_workflow.definition(name, path, self._service_url, settings)
            self._standard[name] = self.create_workflow(definition), self.webhook_url(path)
        return self._standard[name][0]

    def fire(self, workflow="w1", *, seconds=0, fails=False, items=None):
        """Start an execution and return at once. From 65 seconds on, n8n calls it `waiting`.

        Safe from several threads, once the workflow exists.
        """
        self._post(workflow, self._service.new_job(items, fails=fails), seconds=seconds)

    def add(self, status="success", workflow="w1", *, items=None):
        """Start an execution, and return its id once it has that status. A `running` or `waiting`
        one stays so until `end`. `new` needs n8n's concurrency limit to be reached already."""
        job = self._service.new_job(items, fails=status == "error", blocks=status == "running")
        newest = self.sql("SELECT coalesce(max(id), 0) AS id FROM execution_entity")[0]["id"]
        if status == "new":
            self.workflow_id(workflow)
            threading.Thread(target=self._post_queued, args=(workflow, job), daemon=True).start()
        else:
            self._post(workflow, job, hold=status == "waiting")
        search = [newest, f"%{job.name}%"]
        found = self.until(lambda: self.sql(FIND_JOB, search), "an execution to start")
        id = found[0]["executionId"]
        self._jobs[id] = job
        return self._reach(id, status)

    def add_many(self, n, **same):
        first = self.add(**same)
        return [first, *self.clone([first], n - 1)]

    def await_work(self, id):
        """Until a `running` execution is in its last node, with the others finished."""
        self.until(self._jobs[id].reached.is_set, f"execution {id} to reach its last node")

    def resume(self, id):
        """Set a `waiting` execution running. It stays in its last node until `release_work`."""
        self._jobs[id].released.clear()
        self._end_wait(id)
        self.await_work(id)

    def release_work(self, id):
        """Let that node succeed. Unlike `end`, it does not wait."""
        self._jobs[id].released.set()

    def end(self, id, status="success"):
        job = self._jobs[id]
        if status == "canceled":
            self.rest("POST", f"/executions/{id}/stop")
        job.fails = status == "error"
        job.released.set()
        if self.status(id) == "waiting":
            self._end_wait(id)
        self._reach(id, status)

    def retry(self, id, status="success"):
        """Retry any failed execution. `status` steers only those that `add` started."""
        job = self._jobs.get(id)
        if job:
            job.fails = status == "error"
        new = int(self.api("POST", f"/executions/{id}/retry", {})["id"])
        self._jobs[new] = job
        return self._reach(new, status) if job else new

    def _end_wait(self, id):
        token = self.api("GET", f"/executions/{id}?includeData=true")["data"].get("resumeToken")
        with _session() as session:
            url = f"{self.url}/webhook-waiting/{id}"
            session.get(url, params={"signature": token}, timeout=60).raise_for_status()

    def _kill_workers(self):
        for worker in list(self.workers):
            self.kill_worker(worker)

    def _post_queued(self, workflow, job):
        """A queued webhook answers only once it runs, and with an error if it is cancelled."""
        with suppress(requests.RequestException, RuntimeError):
            self._post(workflow, job)

    def _post(self, workflow, job, *, seconds=0, hold=False):
        self.workflow_id(workflow)
        _, url = self._standard[workflow]
        with _session() as session:
            body = {"job": job.name, "seconds": seconds, "hold": hold}
            _json(session.post(url, json=body, timeout=60))

    def _reach(self, id, status):
        self.until(lambda: self.status(id) == status, f"execution {id} to be {status}")
        if status in ("success", "error", "canceled"):
            # n8n hides an execution until a moment after it has saved the end.
            listing = f"/executions?cursor={quote(encode_cursor(lastId=str(id + 1), limit=1))}"
            self.until(
                lambda: [row["id"] for row in self.api("GET", listing)["data"]] == [str(id)],
                f"execution {id} to be listed",
            )
        return id

    def _is_up(self):
        """Both APIs ask for a login. The health checks pass earlier, before either has routes."""
        urls = (f"{self.url}/api/v1/executions", f"{self.url}/rest/login")
        try:
            with _session() as session:
                return all(session.get(url, timeout=60).status_code == 401 for url in urls)
        except requests.ConnectionError:
            return False


def _session():
    session = requests.Session()
    session.trust_env = False
    return session


def _json(answer):
    if not answer.ok:
        raise RuntimeError(f"n8n answered {answer.url} with {answer.status_code}: {answer.text}")
    return answer.json()


BEING_PUBLISHED = (
    "SELECT 1 FROM workflow_publication_outbox WHERE status IN ('pending', 'in_progress')"
)
FIND_JOB = 'SELECT "executionId" FROM execution_data WHERE "executionId" > %s AND data LIKE %s'
PRUNE = 'UPDATE execution_entity SET "deletedAt" = CURRENT_TIMESTAMP WHERE id = %s'
