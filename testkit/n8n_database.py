"""The database of a real n8n, on Postgres or SQLite. `env` tells n8n where it is.

`sql` takes `%s` for each parameter on both, so a statement in standard SQL runs on either.
"""

import sqlite3
from contextlib import closing, contextmanager

import psycopg
from psycopg.rows import dict_row


class PostgresDatabase:
    def __init__(self, postgres):
        self._dsn = postgres.dsn("postgres")
        self.env = {
            "DB_TYPE": "postgresdb",
            "DB_POSTGRESDB_HOST": "127.0.0.1",
            "DB_POSTGRESDB_PORT": str(postgres.port),
            "DB_POSTGRESDB_USER": "postgres",
            "DB_POSTGRESDB_DATABASE": "postgres",
        }

    def sql(self, statement, parameters=None):
        with psycopg.connect(self._dsn, row_factory=dict_row) as conn:
            cursor = conn.execute(statement, parameters)
            return cursor.fetchall() if cursor.description else []

    @contextmanager
    def locked(self, table):
        """Meanwhile even a reader of the table waits."""
        with psycopg.connect(self._dsn) as conn:
            conn.execute(f"LOCK TABLE {table}")
            yield

    def clone(self, ids, copies):
        cloned = self.sql(CLONE_ON_POSTGRES, {"ids": list(ids), "copies": copies})
        return sorted(row["executionId"] for row in cloned)


class SqliteDatabase:
    def __init__(self, folder):
        self._path = folder / "n8n.sqlite"
        self.env = {"DB_TYPE": "sqlite", "DB_SQLITE_DATABASE": str(self._path)}

    def sql(self, statement, parameters=None):
        with self._connect() as conn, conn:
            rows = conn.execute(statement.replace("%s", "?"), parameters or ())
            return [dict(row) for row in rows]

    def clone(self, ids, copies):
        cloned = []
        with self._connect() as conn, conn:
            conn.execute("BEGIN IMMEDIATE")
            for old in list(ids) * copies:
                new = _copy_row(conn, "execution_entity", key="id", old=old, new=None)
                _copy_row(conn, "execution_data", key="executionId", old=old, new=new)
                cloned.append(new)
        return cloned

    def _connect(self):
        conn = sqlite3.connect(self._path, timeout=60)
        conn.row_factory = sqlite3.Row
        conn.execute("PRAGMA foreign_keys = ON")
        return closing(conn)


def _copy_row(conn, table, *, key, old, new):
    """Returns the copy's row id. With `new` None, SQLite gives it the next id."""
    row = conn.execute(f'SELECT * FROM {table} WHERE "{key}" = ?', [old]).fetchone()
    values = dict(row) | {key: new}
    columns = ", ".join(f'"{name}"' for name in values)
    marks = ", ".join("?" for _ in values)
    insert = f"INSERT INTO {table} ({columns}) VALUES ({marks})"
    return conn.execute(insert, list(values.values())).lastrowid


# The columns differ between versions, so each row goes through JSON to get its new id.
CLONE_ON_POSTGRES = """
WITH copy AS MATERIALIZED (
    SELECT old, nextval(pg_get_serial_sequence('execution_entity', 'id')) AS new
    FROM generate_series(1, %(copies)s), unnest(%(ids)s::int[]) AS old
), entity AS (
    INSERT INTO execution_entity OVERRIDING SYSTEM VALUE
    SELECT changed.* FROM copy JOIN execution_entity e ON e.id = old,
        jsonb_populate_record(e, jsonb_build_object('id', new)) AS changed
)
INSERT INTO execution_data
SELECT changed.* FROM copy JOIN execution_data d ON d."executionId" = old,
    jsonb_populate_record(d, jsonb_build_object('executionId', new)) AS changed
RETURNING "executionId"
"""
