"""The private Postgres, backed up and restored by a user who is not root."""

import os
import pwd
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from psycopg.conninfo import make_conninfo

from puller.setup.backup import file
from testkit.store import PULLER, Store
from tests.boot.machine import Machine

from .conftest import PERSON, mentions, rewrite

RULES = """
[[rule]]
event = "received"
workflow = "w1"
node = "Work"
key = { email = "$.email" }
"""


class User:
    """Where the tests run as root, it is `nobody`."""

    def __init__(self, folder):
        self.account = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
        self.folder = folder
        self.home = folder / "home"
        self.data = self.home / "data"
        self.machine = Machine(folder / "machine")
        self.machine.install_programs()
        self.machine.run_cron()
        for own in (folder, self.machine.root):
            os.chown(own, self.account.pw_uid, -1)

    def puller(self, *words, exit_code=0, **env):
        env |= {"PULLER_HOME": self.home, "PULLER_MACHINE_ROOT": self.machine.root}
        uid, gid = self.account.pw_uid, self.account.pw_gid
        drop_root = ["setpriv", f"--reuid={uid}", f"--regid={gid}", "--clear-groups"]
        command = [*(drop_root if os.geteuid() == 0 else []), PULLER, *words]
        done = subprocess.run(
            command, cwd=self.folder, env=os.environ | env, capture_output=True, text=True
        )
        assert done.returncode == exit_code, done.stdout + done.stderr
        return done.stdout + done.stderr

    def store(self):
        return Store(make_conninfo(host=str(self.data), user=self.account.pw_name, dbname="puller"))


@pytest.fixture
def user():
    with TemporaryDirectory(dir="/tmp") as folder:
        user = User(Path(folder))
        yield user
        user.puller("down")


def test_nothing_is_lost_or_doubled_and_the_erased_person_stays_erased(user, n8n, rules_file):
    for email in ("first@example.com", PERSON["email"], "third@example.com"):
        n8n.add(items=[{"email": email}])
    user.puller("up", N8N_URL=n8n.url, N8N_API_KEY=n8n.key)
    with user.store() as store:
        store.ok("rules", "apply", rules_file(RULES))
        store.ok("forget", PERSON["email"], "--yes")
        before = store.contents()
    user.puller("backup", "whole")
    user.puller("down")
    shutil.rmtree(user.home)
    n8n.prune(1)

    broken = shutil.copyfile(user.folder / "whole", user.folder / "broken")
    rewrite(broken, file.SECTIONS["pre-data"], lambda sql: sql + b"SELECT 1 / 0")
    assert "Nothing was restored" in user.puller("restore", "broken", exit_code=1)
    assert (user.data.exists(), user.machine.cron_lines()) == (False, [])

    # As in the Docker image, whose variables name a private Postgres that does not exist yet.
    said = user.puller("restore", "whole", PGHOST=user.data, PGDATABASE="puller")
    assert "Restored 3 executions and 2 leads" in said
    assert len(user.machine.cron_lines()) == 1
    with user.store() as store:
        assert store.contents() == before
        assert store.column("SELECT nodename FROM cron.job WHERE active") == [str(user.data)]
        n8n.add(items=[PERSON, {"email": "fourth@example.com"}])
        store.catch_up()
        store.backfill()
        assert store.ended_ids() == [1, 2, 3, 4]
        leads = store.column("SELECT lead_key FROM puller.lead_events ORDER BY 1")
        assert leads == ["first@example.com", "fourth@example.com", "third@example.com"]
        assert mentions(store, PERSON["email"]) == 0


def test_a_rehearsal_starts_at_boot_only_once_it_takes_over(user, store):
    store.ok("backup", user.folder / "whole")
    shutil.chown(user.folder / "whole", user.account.pw_uid)
    user.puller("restore", "whole", "--rehearse")
    user.puller("tick")
    assert "warn  restored copy" in user.puller("doctor")
    assert user.machine.cron_lines() == []
    user.puller("take-over")
    assert len(user.machine.cron_lines()) == 1
    assert "ok    start at boot" in user.puller("doctor")


def test_a_restore_repeats_the_erasures_that_the_home_knows_of(user, n8n, rules_file):
    n8n.add(items=[PERSON, {"email": "other@example.com"}])
    user.puller("up", N8N_URL=n8n.url, N8N_API_KEY=n8n.key)
    with user.store() as store:
        store.ok("rules", "apply", rules_file(RULES))
    user.puller("backup", "whole")
    user.puller("forget", PERSON["email"], "--yes")
    user.puller("down")
    shutil.rmtree(user.data)
    [hashes] = user.home.glob("erasures-*.json")
    assert (hashes.stat().st_mode & 0o777, "quill" in hashes.read_text()) == (0o600, False)

    assert "Repeated 1 erasure " in user.puller("restore", "whole")
    with user.store() as store:
        assert store.column("SELECT lead_key FROM puller.leads") == ["other@example.com"]
        assert mentions(store, PERSON["email"]) == 0
