"""Faults after which n8n, in queue mode, changes the status of executions that have ended.

Each is a context manager that gives the ids of some executions. Inside the block they have the
first status, and once it is left, the second. n8n's timeouts are left at their defaults.
"""

from contextlib import ExitStack, contextmanager

HELD = 5  # executions that a fault is sure to strike
GIVE_UP_SECONDS = 240  # n8n gives up on a silent worker's jobs within about two minutes
STARTED = "Worker started execution {} "  # in a worker's log
WAITING_FOR_A_LOCK = "SELECT 1 FROM pg_locks WHERE NOT granted"


@contextmanager
def killed_worker(n8n):
    """`crashed` when the next worker starts, and `error` when the queue gives up on the job."""
    worker = n8n.workers[0]
    ids = _hold_on(n8n, worker)
    n8n.kill_worker(worker)
    n8n.start_worker()
    _await_status(n8n, ids, "crashed")
    yield ids
    _await_status(n8n, ids, "error")


@contextmanager
def second_worker(n8n):
    """`crashed`, because the new worker finds them unfinished in the event log that it shares with
    the first, and `success` when the first finishes them."""
    ids = _hold_on(n8n, n8n.workers[0])
    n8n.start_worker()
    _await_status(n8n, ids, "crashed")
    yield ids
    _finish(n8n, ids)


@contextmanager
def frozen_worker(n8n):
    """`error` when the queue gives up on the job, and `success` when the worker wakes and finishes
    it. Needs another worker, as only workers look for stalled jobs."""
    worker = n8n.workers[0]
    ids = _hold_on(n8n, worker)
    with worker.frozen():
        _await_status(n8n, ids, "error")
        yield ids
    _finish(n8n, ids)


@contextmanager
def worker_frozen_at_the_start(n8n):
    """As `frozen_worker`, but between taking the job and starting it. So the execution fails with
    no `startedAt`, and then starts after all. Needs that worker to be the only one."""
    [worker] = n8n.workers
    with ExitStack() as until_failed:
        with ExitStack() as until_frozen:
            with worker.frozen():
                ids = [n8n.add("new")]
                until_frozen.enter_context(n8n.database.locked("execution_data"))
            n8n.until(lambda: n8n.sql(WAITING_FOR_A_LOCK), "the worker to read the execution")
            until_failed.enter_context(worker.frozen())
        n8n.start_worker()
        _await_status(n8n, ids, "error")
        yield ids
    _await_status(n8n, ids, "success")


@contextmanager
def frozen_worker_after_a_wait(n8n, id):
    """As `frozen_worker`, for one execution that is now waiting."""
    n8n.start_worker()
    jobs = {each: each.log().count(STARTED.format(id)) for each in n8n.workers}
    n8n.resume(id)
    [worker] = (each for each in jobs if each.log().count(STARTED.format(id)) > jobs[each])
    with worker.frozen():
        _await_status(n8n, [id], "error")
        yield [id]
    _finish(n8n, [id])


def _hold_on(n8n, worker):
    """Executions that this worker is in the middle of. Those that another one takes are ended."""
    ids = []
    while len(ids) < HELD:
        id = n8n.add("running", "held")
        n8n.await_work(id)
        if STARTED.format(id) in worker.log():
            ids.append(id)
        else:
            n8n.end(id)
    return ids


def _finish(n8n, ids):
    for id in ids:
        n8n.release_work(id)
    _await_status(n8n, ids, "success")


def _await_status(n8n, ids, status):
    n8n.until(
        lambda: all(n8n.status(id) == status for id in ids),
        f"executions {ids} to be {status}",
        seconds=GIVE_UP_SECONDS,
    )
