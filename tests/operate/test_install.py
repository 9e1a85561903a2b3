import shutil
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from puller.core.errors import PullerError
from puller.setup import cron, install, prerequisites
from testkit.postgres import Postgres
from testkit.store import ROOT, Store
from testkit.waiting import until


@pytest.fixture
def empty(postgres):
    with Store(postgres.create_database()) as store:
        yield store


@pytest.fixture
def next_release(tmp_path, monkeypatch):
    """Makes the installer read a copy of the project that has one more migration."""

    def release(migration):
        for folder in ("sql", "migrations"):
            shutil.copytree(ROOT / folder, tmp_path / folder)
        (tmp_path / "migrations/999_next.sql").write_text(migration)
        monkeypatch.setattr(install, "ROOT", tmp_path)

    return release


def our_jobs(store):
    return [job for job in cron.jobs(store) if job["database"] == store.conn.info.dbname]


def test_two_installs_at_once_leave_one_job_though_pg_cron_lives_elsewhere(empty):
    def run(_):
        with Store(empty.dsn) as store:
            install.install(store)
            cron.schedule(store)

    with ThreadPoolExecutor() as pool:
        list(pool.map(run, range(2)))
    [job] = our_jobs(empty)
    assert (job["schedule"], job["command"]) == ("*/5 * * * *", "CALL puller.catch_up()")


@pytest.mark.parametrize("host", ["plpy", "psycopg"])
def test_an_upgrade_keeps_the_data_the_mode_and_users_views(store, n8n, next_release, host):
    n8n.add()
    store.tick()
    views = store.column(
        "SELECT viewname FROM pg_views WHERE schemaname = 'puller' AND viewname !~ '^_'"
    )
    for view in views:
        store.conn.execute(f"CREATE VIEW public.my_{view} AS SELECT * FROM puller.{view}")
    next_release("ALTER TABLE puller._events ADD COLUMN extra text")
    assert "Upgrade it: puller install" in store.cli("tick").output
    store.ok("install")
    store.ok("install")
    n8n.add()
    store.tick()
    assert store.column("SELECT execution_id FROM my_executions") == [1, 2]
    assert store.value("SELECT external FROM puller._install") == (host == "psycopg")


def test_an_install_during_a_tick_waits_for_its_step(store, n8n):
    n8n.add_many(5)
    waiting = "SELECT count(*) FROM pg_locks WHERE pid = %s AND NOT granted"
    with Store(store.dsn) as other, Store(store.dsn) as watcher, ThreadPoolExecutor() as pool:
        installs = []

        def install_meanwhile(_):
            if not installs:
                installs.append(pool.submit(install.install, other))
                until(lambda: watcher.value(waiting, other.conn.info.backend_pid))

        n8n.fault = install_meanwhile
        with pytest.raises(PullerError, match="An install has ended this pull"):
            store.tick()
        installs[0].result()
    store.tick()
    assert store.ended_ids() == [1, 2, 3, 4, 5]


def test_a_failed_upgrade_changes_nothing(store, postgres, next_release):
    next_release("DROP TABLE puller._outbox; SELECT 1 / 0")
    assert store.cli("install").exit_code == 1
    assert store.value("SELECT to_regclass('puller._outbox')")


@pytest.mark.parametrize("change", ["migrations = migrations + 1", "version = '99.0.0'"])
def test_a_database_newer_than_the_code_is_refused(store, change):
    store.conn.execute(f"UPDATE puller._install SET {change}")
    for command in ("install", "tick"):
        assert "newer than this code" in store.cli(command).output


def test_a_live_connection_runs_the_upgraded_code(store, monkeypatch):
    store.tick()
    read = install._read
    monkeypatch.setattr(install, "_read", lambda p: read(p).replace("executions fetched", "caught"))
    with Store(store.dsn) as other:
        install.install(other)
    store.tick()
    assert "0 caught" in store.lines[-1]


def test_every_public_view_and_column_has_a_comment(store):
    assert not store.rows(
        "SELECT relname, attname FROM pg_class c JOIN pg_attribute ON attrelid = c.oid"
        " WHERE relnamespace = 'puller'::regnamespace AND relname !~ '^_' AND relkind = 'v'"
        " AND (obj_description(c.oid) IS NULL OR col_description(c.oid, attnum) IS NULL)"
    )


def test_default_privileges_open_nothing_private(empty):
    empty.conn.execute(
        "ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO ordinary;"
        "ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO ordinary"
    )
    install.install(empty)
    empty.conn.execute("GRANT USAGE ON SCHEMA puller TO ordinary; SET ROLE ordinary")
    for statement in (
        "SELECT puller._secret('source:main')",
        "SELECT * FROM puller._secrets",
        "INSERT INTO puller.events (type) VALUES ('x')",
    ):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            empty.conn.execute(statement)


def test_an_ordinary_owner_is_pointed_to_external_mode(postgres):
    with Store(postgres.create_database(owner="ordinary")) as store:
        assert "puller install --external" in store.cli("install").output
        assert "puller run" in store.ok("install", "--external")
        assert store.column("SELECT extname FROM pg_extension") == ["plpgsql"]


def test_a_missing_prerequisite_is_named_with_its_fix(empty):
    # A temporary view takes the catalogue's place, so this server seems to lack the packages.
    empty.conn.execute("CREATE TEMP VIEW pg_available_extensions AS SELECT 'pgcrypto' AS name")
    with pytest.raises(PullerError, match=r"(?s)install postgresql-plpython3-.*-cron.*--external"):
        install.install(empty)
    empty.conn.execute("CREATE EXTENSION plpython3u")
    empty.conn.execute("DO LANGUAGE plpython3u $$ import sys; sys.modules['requests'] = None $$")
    assert "apt-get install python3-requests" in prerequisites.missing_in_python(empty)[0]


def test_pg_cron_that_is_not_loaded_is_named_with_its_fix():
    with Postgres({"shared_preload_libraries": ""}) as server, Store(server.dsn("postgres")) as db:
        assert "set shared_preload_libraries pg_cron" in db.cli("install").output
        assert not db.value("SELECT to_regnamespace('puller')")


def test_uninstall_keeps_the_data_unless_told_otherwise(store, n8n):
    n8n.add()
    store.ok("install")
    store.tick()
    store.ok("uninstall")
    assert (our_jobs(store), store.ended_ids()) == ([], [1])
    store.ok("install")
    assert store.tick()["outcome"] == "ok"

    store.conn.execute("CREATE VIEW public.mine AS SELECT * FROM puller.leads")
    assert "mine" in store.cli("uninstall", "--purge", "--yes").output
    store.conn.execute("DROP VIEW mine")
    assert store.cli("uninstall", "--purge", input="n").exit_code == 1
    assert len(our_jobs(store)) == 1
    store.ok("uninstall", "--purge", input="y")
    assert (our_jobs(store), store.value("SELECT to_regnamespace('puller')")) == ([], None)
