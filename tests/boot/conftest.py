from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from click.testing import CliRunner

from puller.cli import main
from puller.setup import boot
from puller.setup.cluster import Cluster
from testkit.stage import Stage

from .machine import Machine


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """On which we are root, and neither systemd nor cron runs yet."""
    machine = Machine(tmp_path / "machine")
    machine.install_programs()
    monkeypatch.setenv("PULLER_MACHINE_ROOT", str(machine.root))
    monkeypatch.setattr(boot.machine, "is_root", lambda: True)
    return machine


@pytest.fixture(scope="package")
def installed():
    """A private Postgres with a source, in a home with an awkward name. Tests share it."""
    with TemporaryDirectory(dir="/tmp") as folder, Stage().serving() as n8n:
        Path(folder).chmod(0o711)
        cluster = Cluster(Path(folder, "Zoë's 100%n data"))
        env = {"PULLER_HOME": str(cluster.home), "N8N_URL": n8n.url, "N8N_API_KEY": n8n.key}
        try:
            result = CliRunner().invoke(main, ["up"], env=env, catch_exceptions=False)
            assert result.exit_code == 0, result.output
            yield cluster, n8n
        finally:
            cluster.stop()


@pytest.fixture
def cluster(installed):
    cluster, _ = installed
    yield cluster
    cluster.stop()
    cluster.choose_address(None)


@pytest.fixture
def n8n(installed):
    _, n8n = installed
    yield n8n
    n8n.fault = None


@pytest.fixture
def puller(cluster):
    """Runs a command, and returns what it printed."""

    def run(*words, exit_code=0, **env):
        env["PULLER_HOME"] = str(cluster.home)
        result = CliRunner().invoke(main, words, env=env, catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result.output

    return run
