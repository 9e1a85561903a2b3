"""Install, upgrade and uninstall the schema."""

import hashlib
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

from psycopg import sql

from ..core.errors import PullerError
from ..hosts.psycopg import Psycopg
from ..shipped import PACKAGE, ROOT
from . import prerequisites

# A view needs what it reads to exist, so these files of sql/ come after the others, in this order.
LAST = ["views", "alarms", "comments", "grants"]
IN_DATABASE_ROUTINES = "puller.tick, puller.catch_up, puller._pull, puller._step, puller._root_key"


def migrations() -> list[Path]:
    return sorted((ROOT / "migrations").glob("*.sql"))


def sql_files() -> list[Path]:
    folder = ROOT / "sql"
    first = sorted(path for path in folder.glob("*.sql") if path.stem not in LAST)
    return [*first, *(folder / f"{name}.sql" for name in LAST)]


def digest() -> str:
    return hashlib.sha256("".join(map(_read, migrations() + sql_files())).encode()).hexdigest()


def installed(db: Psycopg) -> dict[str, Any] | None:
    """The record of the install, if there is one. Raises if it is newer than this code."""
    if not db.value("SELECT to_regclass('puller._install')"):
        return None
    [state] = db.rows("SELECT * FROM puller._install")
    ours = version("n8n-puller")
    if state["migrations"] > len(migrations()) or _release(state["version"]) > _release(ours):
        raise PullerError(
            f"The database is newer than this code: it has {state['migrations']} migrations from "
            f"puller {state['version']}, and puller {ours} has {len(migrations())}. "
            "Upgrade the puller package."
        )
    return state


def require_current(db: Psycopg) -> None:
    state = installed(db)
    name = db.conn.info.dbname
    if not state:
        raise PullerError(f'The puller is not installed in database "{name}". Run: puller install')
    if state["digest"] != digest():
        raise PullerError(f'Database "{name}" has another version. Upgrade it: puller install')


def install(db: Psycopg, external: bool | None = None) -> bool:
    """All in one transaction. Without a choice, an upgrade keeps its mode. Returns the mode."""
    with db.conn.transaction():
        # The locks of puller._claim and puller._lock: wait for steps, writers and other installs.
        for lock in (1, 0):
            db.conn.execute("SELECT pg_advisory_xact_lock(hashtext('puller'), %s)", [lock])
        state = installed(db)
        if external is None:
            external = bool(state and state["external"])
        prerequisites.require(db, external)

        db.conn.execute("SET LOCAL check_function_bodies = off; SET LOCAL search_path = pg_catalog")
        if not db.value("SELECT to_regnamespace('puller')"):
            db.conn.execute("CREATE SCHEMA puller")
        for path in migrations()[state["migrations"] if state else 0 :]:
            db.conn.execute(_read(path).encode())
        if external:
            db.conn.execute(f"DROP ROUTINE IF EXISTS {IN_DATABASE_ROUTINES}".encode())
        else:
            _create_step(db)
        for path in sql_files():
            if path.stem != "tick" or not external:
                db.conn.execute(_read(path).encode())

        db.conn.execute(
            "INSERT INTO puller._install (migrations, version, digest, external)"
            " VALUES (%s, %s, %s, %s) ON CONFLICT (single) DO UPDATE SET"
            " (migrations, version, digest, external, installed_at) = (excluded.migrations,"
            " excluded.version, excluded.digest, excluded.external, excluded.installed_at)",
            [len(migrations()), version("n8n-puller"), digest(), external],
        )
        if not external and db.value("SELECT puller._vault()") != "supabase":
            db.conn.execute("CREATE EXTENSION IF NOT EXISTS pgcrypto SCHEMA public")
            db.conn.execute(
                "UPDATE puller._install SET root_key_file ="
                " puller._root_key(root_key_file, current_setting('data_directory'))"
            )
    return external


def uninstall(db: Psycopg, purge: bool) -> None:
    with db.conn.transaction():
        if purge:
            db.conn.execute("SELECT puller._drop_secret(name) FROM puller._secrets")
            db.conn.execute("DROP SCHEMA puller CASCADE")
        else:
            db.conn.execute(f"DROP ROUTINE IF EXISTS {IN_DATABASE_ROUTINES}".encode())


def refuse_if_depended_on(db: Psycopg) -> None:
    """A purge would silently take users' own views along."""
    names = db.value(
        "SELECT string_agg(DISTINCT r.ev_class::regclass::text, ', ') FROM pg_depend d"
        " JOIN pg_rewrite r ON r.oid = d.objid JOIN pg_class theirs ON theirs.oid = r.ev_class"
        " JOIN pg_class ours ON ours.oid = d.refobjid AND d.refclassid = 'pg_class'::regclass"
        " WHERE ours.relnamespace = 'puller'::regnamespace"
        " AND theirs.relnamespace <> ours.relnamespace"
    )
    if names:
        raise PullerError(f"Your own views read the puller's: {names}. Drop them first.")


def _create_step(db: Psycopg) -> None:
    paths = [PACKAGE / "__init__.py", PACKAGE / "hosts/__init__.py", PACKAGE / "hosts/plpy.py"]
    paths += sorted((PACKAGE / "core").rglob("*.py"))
    files = {path.relative_to(PACKAGE).as_posix(): _read(path) for path in paths}
    package = "puller_" + hashlib.sha256(repr(files).encode()).hexdigest()[:12]
    body = (
        "if 'host' not in SD:\n"
        "    loader = {}\n"
        f"    exec({_read(PACKAGE / 'hosts/loader.py')!r}, loader)\n"
        f"    SD['host'] = loader['load_host']({package!r}, {files!r}, plpy)\n"
        "return SD['host'].step(command, source)\n"
    )
    # client_min_messages: with debug_print_plan, a caller could otherwise be sent our parameters.
    statement = sql.SQL(
        "CREATE OR REPLACE FUNCTION puller._step(command text, source text) RETURNS jsonb"
        " LANGUAGE plpython3u SECURITY DEFINER SET search_path = pg_catalog, pg_temp"
        " SET client_min_messages = warning SET jit = off AS {}"
    )
    db.conn.execute(statement.format(body))


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def _release(text: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", text)[:3]]
