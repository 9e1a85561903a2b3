"""The host outside Postgres, and the connection that the command line uses."""

import os
from typing import Any, LiteralString, Self, TypeVar

import psycopg
from psycopg.rows import dict_row

from ..core.database import Database, Steps
from ..core.errors import PullerError
from ..setup.cluster import Cluster

T = TypeVar("T")

LIBPQ_VARIABLES = ("PGHOST", "PGHOSTADDR", "PGPORT", "PGDATABASE", "PGUSER", "PGSERVICE")


def find_dsn(given: str | None) -> str:
    if dsn := given or os.environ.get("PULLER_DSN"):
        return dsn.strip()
    if any(os.environ.get(name) for name in LIBPQ_VARIABLES):
        return ""
    cluster = Cluster.default()
    if not cluster.exists:
        raise PullerError(
            "Found no database. Name one with --dsn or PULLER_DSN, or start one with: puller up"
        )
    if not cluster.running:
        raise PullerError("The private Postgres is stopped. Start it with: puller up")
    return cluster.dsn()


class Psycopg(Database):
    def __init__(self, dsn: str, **options: Any) -> None:
        try:
            named = psycopg.conninfo.conninfo_to_dict(dsn)
        except psycopg.ProgrammingError:  # its message may quote a password
            raise PullerError(
                "The DSN cannot be read. Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
            ) from None
        self.dsn = dsn
        self.conn = psycopg.Connection.connect(
            dsn,
            autocommit=True,
            row_factory=dict_row,
            prepare_threshold=None,  # connection poolers do not all keep prepared statements
            client_encoding="UTF8",
            fallback_application_name="puller",
            connect_timeout=named.get("connect_timeout", 10),
            **options,
        )
        self.conn.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
        # Compiling our statements would take longer than running them.
        self.conn.execute("SET jit = off; SET TimeZone = 'UTC'; SET DateStyle = ISO")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.conn.close()

    def select(self, query: str, parameters: list[str]) -> str | None:
        with psycopg.RawCursor(self.conn, row_factory=psycopg.rows.scalar_row) as cursor:
            return cursor.execute(query.encode(), parameters).fetchone()

    def poll(self) -> None:
        """Out here a signal interrupts a wait by itself."""

    def rows(self, query: LiteralString, *parameters: object) -> list[dict[str, Any]]:
        return self.conn.execute(query, parameters or None).fetchall()

    def value(self, query: LiteralString, *parameters: object) -> Any:
        rows = self.rows(query, *parameters)
        return next(iter(rows[0].values())) if rows else None

    def drive(self, steps: Steps[T]) -> T:
        """Run the work, one transaction a step."""
        try:
            while True:
                with self.conn.transaction():
                    try:
                        next(steps)
                    except StopIteration as done:
                        result: T = done.value
                        return result
        finally:
            steps.close()
