"""`puller up`, a reboot and `puller down`, with a real Postgres on a stand-in machine."""

import re
import subprocess

import psycopg
import pytest

from puller.setup.cluster import as_server, server_programs
from testkit.stage import Answer


def was_shut_down_cleanly(cluster):
    command = as_server(server_programs() / "pg_controldata", cluster.data)
    return bool(re.search(rb"state: +shut down\n", subprocess.check_output(command)))


def will_pull(cluster):
    with psycopg.connect(cluster.dsn()) as conn:
        return conn.execute("SELECT FROM cron.job WHERE active").rowcount > 0


def test_systemd_stops_postgres_cleanly_and_starts_it_while_n8n_is_down(
    machine, cluster, puller, n8n
):
    machine.run_systemd()
    cluster.start()
    assert "FAIL  start at boot: It is missing" in puller("doctor", exit_code=1)

    said = puller("up", N8N_URL=n8n.url, N8N_API_KEY=n8n.key)
    [unit] = machine.enabled_units()
    assert said.startswith(f"Arranging the start at boot, by the systemd unit {unit}")
    assert n8n.key not in unit.read_text()
    assert "ok    start at boot: by the systemd unit" in puller("doctor")

    with psycopg.connect(cluster.dsn(), autocommit=True):  # an idle reader must not hold it up
        machine.shut_down()
    assert was_shut_down_cleanly(cluster)
    n8n.fault = lambda _: Answer(503, b"n8n is starting up", {})
    machine.boot()
    assert will_pull(cluster)
    puller("up", exit_code=1)
    assert cluster.running

    puller("down")
    assert (machine.units(), cluster.running) == ([], False)


def test_cron_starts_postgres_until_down_which_leaves_other_lines_alone(machine, cluster, puller):
    machine.run_cron()
    own = b"MAILTO=me\n\n# caf\xe9\x0c\r\n0 3 * * * date +\\%F\n"
    machine.crontab.write_bytes(own)
    assert puller("up").startswith("Arranging the start at boot, by the @reboot line")
    assert "ok    start at boot: by the @reboot line" in puller("doctor")

    cluster.stop()
    machine.crontab.write_bytes(machine.crontab.read_bytes().removeprefix(own))
    machine.boot()
    assert will_pull(cluster)

    machine.crontab.write_bytes(machine.crontab.read_bytes() + own)
    puller("down")
    assert (machine.crontab.read_bytes(), cluster.running) == (own, False)


def test_postgres_runs_even_if_its_unit_fails_and_doctor_says_so(machine, cluster, puller):
    machine.run_systemd()
    systemctl = machine.root / "usr/bin/systemctl"
    systemctl.write_text(systemctl.read_text().replace("start | stop", "stop"))
    assert "Starting Postgres without systemd" in puller("up")
    assert "Postgres runs outside its systemd unit" in puller("doctor", exit_code=1)


@pytest.mark.parametrize("holder", ["another Postgres", "nobody"])
def test_lock_files_left_by_a_power_cut_stop_nothing(cluster, postgres, holder):
    other_lock = postgres.folder / "data/postmaster.pid"
    cluster.stop()
    for name in ("postmaster.pid", ".s.PGSQL.5432.lock"):
        text = other_lock.read_text() if holder == "another Postgres" else ""
        subprocess.run(as_server("tee", cluster.data / name), input=text, text=True, check=True)
    assert not cluster.running
    cluster.stop()
    cluster.start()
    assert will_pull(cluster)
    assert postgres.is_server_available()


def test_doctor_says_nothing_of_the_boot_of_another_database(machine, store):
    machine.run_systemd()
    assert "start at boot" not in store.cli("doctor").output
