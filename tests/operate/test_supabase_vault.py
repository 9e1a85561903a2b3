import secrets
import tempfile
from pathlib import Path

import pytest

from testkit.postgres import Postgres
from testkit.store import Store

pytestmark = pytest.mark.vault


@pytest.fixture
def server():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        script = Path(folder, "getkey")
        script.write_text(f"#!/bin/sh\necho {secrets.token_hex(32)}\n")
        script.chmod(0o755)
        settings = {
            "shared_preload_libraries": "pg_cron,supabase_vault",
            "vault.getkey_script": script,
            "log_statement": "all",
        }
        with Postgres(settings) as server:
            server.execute("CREATE ROLE ordinary LOGIN")
            yield server


@pytest.mark.parametrize(("host", "owner"), [("plpy", "postgres"), ("psycopg", "ordinary")])
def test_the_key_lives_in_supabase_vault_and_nowhere_else(server, n8n, host, owner):
    with Store(server.create_database(owner=owner), host) as store:
        with Store(server.dsn(store.conn.info.dbname)) as admin:
            admin.conn.execute(
                "CREATE EXTENSION supabase_vault; GRANT USAGE ON SCHEMA vault TO ordinary;"
                "GRANT SELECT, DELETE ON ALL TABLES IN SCHEMA vault TO ordinary;"
                "GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA vault TO ordinary"
            )
        store.ok("install", "--in-database" if host == "plpy" else "--external")
        store.ok("source", "add", "main", "--url", n8n.url, input=n8n.key)
        keys = [n8n.key, "the.rotated.key"]
        n8n.key = keys[1]
        store.ok("source", "set-key", "main", input=n8n.key)
        n8n.add()
        store.tick()

        assert store.ended_ids() == [1]
        [secret] = store.column("SELECT decrypted_secret FROM vault.decrypted_secrets")
        assert n8n.key in secret
        server.execute("CHECKPOINT")
        files = [path for path in (server.folder / "data").rglob("*") if path.is_file()]
        stored = [server.log().encode(), *(path.read_bytes() for path in files)]
        assert not [key for key in keys for data in stored if key.encode() in data]

        store.ok("source", "remove", "main")
        assert store.rows("SELECT id FROM vault.secrets") == []
