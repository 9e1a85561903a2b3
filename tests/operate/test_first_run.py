"""What scripts/run starts: the demo, and the private Postgres."""

import os
import shlex
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

from testkit.store import PULLER, ROOT


def run(*command, cwd, **env):
    return subprocess.run(command, cwd=cwd, env=os.environ | env, capture_output=True, text=True)


def test_the_demo_shows_the_cap_the_replay_leads_and_alarms(tmp_path):
    done = run(ROOT / "scripts/run", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    shown = " ".join(done.stdout.split())
    assert "Route to buyer 60 175 True 4" in shown
    assert shown.count("In all: 209 executions fetched, 0 events written") == 2
    for part in ("80 leads", "marcus.pellam@example.com: sold", "execution_failed in demo"):
        assert part in shown
    assert "demo --keep" in shown
    assert "Route to buyer" in (tmp_path / "puller-report.html").read_text()


@pytest.fixture
def home():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        home = Path(folder, "my data")
        yield home
        run(PULLER, "down", cwd="/", PULLER_HOME=str(home))


def test_up_gives_a_private_persistent_scheduled_store(n8n, home):
    def puller(*words, **env):
        done = run(PULLER, *words, cwd="/", PULLER_HOME=str(home), **env)
        return done.stdout + done.stderr

    n8n.add_many(70)
    assert "Set N8N_URL" in puller("up")
    assert "is wrong or revoked" in puller("up", N8N_URL=n8n.url, N8N_API_KEY="mistyped")
    done = run(
        ROOT / "scripts/run", cwd="/", PULLER_HOME=str(home), N8N_URL=n8n.url, N8N_API_KEY=n8n.key
    )
    assert "puller serve" in done.stdout
    assert "after a reboot: neither systemd nor cron runs here" in done.stdout
    psql = shlex.split(done.stdout.partition("Read it with:")[2].splitlines()[0])

    def ask(query):
        return run(*psql, "-XAtc", query, cwd="/").stdout.strip()

    assert ask("SELECT count(*) FROM puller.executions") == "70"
    assert ask("SELECT schedule FROM cron.job") == "*/5 * * * *"
    assert ask("SELECT current_setting('listen_addresses') = ''") == "t"
    assert stat.S_IMODE((home / "data").stat().st_mode) == 0o700

    puller("down")
    assert "is stopped" in puller("status")
    n8n.add()
    puller("up")
    assert ask("SELECT count(*) FROM puller.executions") == "71"
    assert puller("status").startswith("OK")
    assert "ok    start at boot: none" in puller("doctor")
