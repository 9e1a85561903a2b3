"""The console's way into the database. Each request connects anew, so a restart breaks nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..hosts.psycopg import Psycopg

# The operator's role, or else the reader's, if this login can take it. Otherwise it keeps its own.
LIMIT_RIGHTS = r"""
    SELECT set_config('statement_timeout', %s, true), set_config('role', coalesce((
        SELECT rolname FROM pg_namespace n, aclexplode(nspacl) a
        JOIN pg_roles r ON r.oid = a.grantee
        WHERE nspname = 'puller' AND rolname ~ '^puller_(operator|reader)'
          AND pg_has_role(r.oid, 'MEMBER') ORDER BY rolname LIMIT 1
    ), current_setting('role')), true)
"""


@dataclass(frozen=True)
class Store:
    dsn: str
    timeout: float  # seconds, for each statement

    @contextmanager
    def reading(self) -> Iterator[Psycopg]:
        with Psycopg(self.dsn) as db, db.snapshot():
            self._limit(db)
            yield db

    @contextmanager
    def changing(self) -> Iterator[Psycopg]:
        with Psycopg(self.dsn) as db, db.conn.transaction():
            self._limit(db)
            yield db

    def _limit(self, db: Psycopg) -> None:
        db.conn.execute(LIMIT_RIGHTS, [str(round(self.timeout * 1000))])


def can_change(db: Psycopg) -> bool:
    """Not on a standby, and not as a reader."""
    may_ack = "has_function_privilege('puller.ack(text)', 'EXECUTE')"
    return bool(db.value(f"SELECT NOT pg_is_in_recovery() AND {may_ack}"))


def has_owners_rights(db: Psycopg) -> bool:
    return bool(db.value("SELECT has_table_privilege('puller._executions', 'SELECT')"))
