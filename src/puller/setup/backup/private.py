"""The private Postgres as the place of a restore."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .. import boot
from ..cluster import Cluster


@contextmanager
def started(cluster: Cluster, say: Callable[[str], None]) -> Iterator[None]:
    """If the work within fails, the cluster is left as it was found: absent, stopped or running."""
    is_new, was_running = not cluster.data.exists(), cluster.running
    cluster.create()
    try:
        if not was_running:
            boot.start_server(cluster, say)
        yield
    except BaseException:
        if not was_running:
            boot.stop_server(cluster)
        if is_new:
            shutil.rmtree(cluster.data)
        raise
