"""The container's scripts, run for real with the image's variables. No image is built here."""

import os
import re
import signal
import socket
import subprocess
import tomllib
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
import pytest
import requests

from puller.setup.cluster import Cluster, as_server, server_programs, server_user
from testkit.stage import Answer, Stage
from testkit.store import PULLER, ROOT, Store
from testkit.waiting import until


class Container:
    def __init__(self, home):
        self.cluster = Cluster(home)
        self.log = home / "output"
        self.env = {
            "PATH": f"{PULLER.parent}:{server_programs()}:{os.environ['PATH']}",
            "PULLER_HOME": str(home),
            "PULLER_MACHINE_ROOT": os.environ["PULLER_MACHINE_ROOT"],
            "PULLER_PG_BIN": str(server_programs()),
            "PGHOST": str(self.cluster.data),
            "PGUSER": server_user(),
            "PGDATABASE": "puller",
        }

    @contextmanager
    def started(self, **env):
        with self.log.open("w") as log:
            process = subprocess.Popen(
                ROOT / "scripts/container", env=self.env | env, stdout=log, stderr=log
            )
        try:
            yield process
        finally:
            process.terminate()
            process.wait(60)
            print(self.log.read_text())  # pytest shows it if the test fails

    def run(self, script):
        command = ROOT / "scripts" / script
        return subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=60)

    def wait_for(self, words):
        until(lambda: words in self.log.read_text())

    def was_shut_down_cleanly(self):
        command = as_server(server_programs() / "pg_controldata", self.cluster.data)
        return bool(re.search(rb"state: +shut down\n", subprocess.check_output(command)))


@contextmanager
def new_container():
    with TemporaryDirectory(prefix="puller-container-", dir="/tmp") as folder:
        Path(folder).chmod(0o711)
        container = Container(Path(folder))
        try:
            yield container
        finally:
            container.cluster.stop()


@pytest.fixture
def container():
    with new_container() as container:
        yield container


@pytest.fixture(scope="module")
def interrupted():
    """A container that got SIGTERM while it was making its data folder."""
    with new_container() as container, Stage().serving() as n8n:
        with container.started(N8N_URL=n8n.url, N8N_API_KEY_MAIN=n8n.key):
            until(lambda: container.cluster.exists)
        yield container


def test_container_outlives_n8n_being_down_but_not_its_own_postgres(container, n8n):
    n8n.add_many(3)
    n8n.fault = lambda _: Answer(503, b"n8n is starting up", {})
    with container.started(N8N_URL=n8n.url, N8N_API_KEY_MAIN=n8n.key) as process:
        container.wait_for("Trying again")
        assert container.run("container-health").returncode == 1
        n8n.fault = None
        container.wait_for("Ready.")
        assert container.run("container-health").returncode == 0
        assert n8n.key not in container.log.read_text()
        assert "--no-boot was chosen" in container.log.read_text()

        second = container.run("container")
        assert (second.returncode, "Another container" in second.stderr) == (1, True)

        postmaster = (container.cluster.data / "postmaster.pid").read_text().split()[0]
        os.kill(int(postmaster), signal.SIGQUIT)
        assert process.wait(60) == 1
        assert container.run("container-health").returncode == 1

    n8n.add("error")
    console = {"PULLER_CONSOLE_PORT": "0", "PULLER_CONSOLE_TOKEN": ""}
    with container.started(N8N_URL=n8n.url, N8N_API_KEY_MAIN="", **console) as process:
        container.wait_for("Later, open")
        token = (container.cluster.home / "console.token").read_text().strip()
        [address] = re.findall(r"Later, open (\S+)", container.log.read_text())
        assert (
            "Overview" in requests.get(address, headers={"Authorization": f"Bearer {token}"}).text
        )
        assert token not in container.log.read_text()
        with Store(container.cluster.dsn()) as store:
            assert store.ended_ids() == [1, 2, 3, 4]
            assert store.alarms() == ["execution_failed"]
        assert container.run("container-health").returncode == 0
    assert process.returncode == 0
    assert container.was_shut_down_cleanly()


def test_sigterm_during_the_first_start_leaves_a_whole_database(interrupted):
    assert interrupted.was_shut_down_cleanly()
    assert "puller.conf" in (interrupted.cluster.data / "postgresql.conf").read_text()


def test_first_start_without_a_key_ends_and_says_why(container, n8n):
    with container.started(N8N_URL=n8n.url, N8N_API_KEY_MAIN="") as process:
        assert process.wait(60) == 1
    assert "Set N8N_API_KEY" in container.log.read_text()


def test_an_opened_port_admits_only_readers_with_their_password(interrupted):
    cluster = interrupted.cluster
    cluster.start()
    with psycopg.connect(cluster.dsn()) as owner:
        assert owner.execute("SHOW listen_addresses").fetchone() == ("",)
        if not owner.execute("SELECT FROM pg_roles WHERE rolname = 'puller_reader'").rowcount:
            owner.execute("CREATE ROLE puller_reader")
        owner.execute("CREATE ROLE grafana LOGIN PASSWORD 'right' IN ROLE puller_reader")
        owner.execute("ALTER ROLE CURRENT_USER PASSWORD 'right'")
    cluster.stop()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["-D", cluster.data, "-l", cluster.data / "server.log", f"-o-h 127.0.0.1 -p {port}"]
    subprocess.run(as_server(server_programs() / "pg_ctl", "start", *options), check=True)

    def log_in(user, password):
        address = {"host": "127.0.0.1", "port": port, "dbname": "puller"}
        psycopg.connect(user=user, password=password, **address).close()

    log_in("grafana", "right")
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        log_in("grafana", "wrong")
    with pytest.raises(psycopg.OperationalError, match=r"no pg_hba\.conf entry"):
        log_in(server_user(), "right")
    cluster.stop()


def test_image_gets_all_that_the_package_is_built_from():
    lines = (ROOT / ".dockerignore").read_text().splitlines()
    admitted = {line[1:] for line in lines if line.startswith("!")}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = [project["project"]["readme"], *wheel["packages"], *wheel["force-include"]]
    assert {Path(path).parts[0] for path in needed} <= admitted
