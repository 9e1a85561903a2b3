"""Fresh databases on a throwaway Postgres."""

from collections.abc import Iterator
from contextlib import contextmanager

from psycopg.conninfo import conninfo_to_dict

from puller.setup import install
from testkit.postgres import Postgres
from testkit.store import NETWORK_RULES, Store


@contextmanager
def database(postgres: Postgres) -> Iterator[str]:
    dsn = postgres.create_database()
    try:
        yield dsn
    finally:
        postgres.execute(f"DROP DATABASE {conninfo_to_dict(dsn)['dbname']} (FORCE)")


@contextmanager
def new_store(postgres: Postgres, n8n: object, *, rules: bool = False) -> Iterator[Store]:
    """With `n8n` as its source, no scheduled job, and on request the lead network's rules."""
    with database(postgres) as dsn, Store(dsn) as store:
        install.install(store)
        store.add_source(n8n)
        if rules:
            store.ok("rules", "apply", "--force", NETWORK_RULES)
        yield store
