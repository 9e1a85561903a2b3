"""pg_cron pulls a real n8n twice, with nothing calling the puller from outside."""

from dataclasses import dataclass

from puller.setup import cron

from .ledger import Differences, compare_store, ended_in
from .postgres import Postgres
from .real_n8n import RealN8n
from .store import Store
from .waiting import until

BACKLOG = 130


@dataclass(frozen=True)
class Firing:
    """The state after one run of the job."""

    ended: dict[int, str]  # in n8n's table
    differences: Differences
    open_ids: list[int]
    watermark: int


@dataclass(frozen=True)
class Scheduled:
    schedule: str  # as `puller install` set it
    straggler: int  # ran during the first firing, and ended after newer ones were stored
    firings: tuple[Firing, Firing]


def run_scheduled(n8n: RealN8n) -> Scheduled:
    workflow = "scheduled"
    straggler = n8n.add("running", workflow)
    n8n.add("error", workflow)
    n8n.add_many(BACKLOG, workflow=workflow)

    with Postgres(cron=True) as postgres, Store(postgres.create_database()) as store:
        store.ok("install")
        with cron.connect(store) as home:
            [job] = home.rows("SELECT * FROM cron.job WHERE command = %s", cron.COMMAND)

            def reschedule(active: bool) -> None:
                home.value(
                    "SELECT cron.alter_job(%s, '* * * * *', active => %s)", job["jobid"], active
                )

            def runs() -> int:
                query = "SELECT count(*) FROM cron.job_run_details WHERE status = 'succeeded'"
                return int(home.value(query + " AND jobid = %s", job["jobid"]))

            def fire() -> Firing:
                """The job rests in between, so that no run meets n8n half prepared."""
                before = runs()
                reschedule(active=True)
                until(lambda: runs() > before, seconds=150)
                reschedule(active=False)
                ended = ended_in(n8n)
                watermark = store.value(
                    "SELECT watermark FROM puller.pull_state WHERE workflow_id = %s",
                    n8n.workflow_id(workflow),
                )
                return Firing(ended, compare_store(ended, store), store.open_ids(), watermark)

            reschedule(active=False)
            store.ok("source", "add", "main", "--url", n8n.url, input=n8n.key)
            first = fire()
            n8n.end(straggler)
            n8n.add("success", workflow)
            return Scheduled(job["schedule"], straggler, (first, fire()))
