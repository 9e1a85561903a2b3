"""The private Postgres behind `puller up` and `puller demo`.

It opens no TCP port, and its socket lies in a folder that only the server's user can enter.
"""

import os
import pwd
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import platformdirs
import psycopg
from psycopg.conninfo import make_conninfo

from ..core.errors import PullerError

DATABASE = "puller"
SOCKET = ".s.PGSQL.5432"
LONGEST_SOCKET_PATH = 107


def server_user() -> str:
    """Postgres refuses to run as root, so root's servers run as Debian's `postgres`."""
    return "postgres" if os.geteuid() == 0 else pwd.getpwuid(os.geteuid()).pw_name


def as_server(*command: str | Path) -> list[str]:
    """The command as the server's user, in an empty environment.

    With our PATH, plpython3u would adopt our virtual environment as its own.
    """
    drop_root = ["setpriv", "--reuid=postgres", "--regid=postgres", "--init-groups"]
    clean = ["env", "-i", "--chdir=/", "PATH=/usr/bin:/bin"]
    return [*(drop_root if os.geteuid() == 0 else []), *clean, *map(str, command)]


def server_programs(version: str = "*") -> Path:
    """The folder of the newest Debian-style Postgres that has plpython3u and pg_cron."""
    if chosen := os.environ.get("PULLER_PG_BIN"):
        return Path(chosen)
    complete = [
        folder
        for folder in Path("/usr/lib/postgresql").glob(version)
        if (folder / "lib/plpython3.so").exists() and (folder / "lib/pg_cron.so").exists()
    ]
    if not complete:
        major = "15" if version == "*" else version
        raise PullerError(
            "Found no Postgres with plpython3u and pg_cron. Run scripts/run from a clone, or: "
            f"sudo apt-get install postgresql-plpython3-{major} postgresql-{major}-cron "
            "python3-requests"
        )
    return max(complete, key=lambda folder: float(folder.name)) / "bin"


@dataclass(frozen=True)
class Cluster:
    home: Path

    @classmethod
    def default(cls) -> "Cluster":
        if chosen := os.environ.get("PULLER_HOME"):
            return cls(Path(chosen).expanduser().resolve())
        if os.geteuid() == 0:
            return cls(Path("/var/lib/n8n-puller"))
        return cls(platformdirs.user_data_path("n8n-puller"))

    @property
    def data(self) -> Path:
        return self.home / "data"

    @property
    def exists(self) -> bool:
        return (self.data / "PG_VERSION").exists()

    @property
    def running(self) -> bool:
        return self.exists and self._run("pg_ctl", "status", check=False) == 0

    def dsn(self, database: str = DATABASE) -> str:
        return make_conninfo(host=str(self.data), port=5432, user=server_user(), dbname=database)

    def start(self) -> None:
        """Create whatever is missing, and start the server unless it runs."""
        if not self.exists:
            self._create()
        if not self.running:
            self._configure()
            self._run("pg_ctl", "start", "--wait", f"--log={self.data}/server.log")
        with psycopg.connect(self.dsn("postgres"), autocommit=True) as conn:
            found = conn.execute("SELECT FROM pg_database WHERE datname = %s", [DATABASE])
            if not found.rowcount:
                conn.execute(f"CREATE DATABASE {DATABASE}")

    def stop(self) -> None:
        if self.running:
            self._run("pg_ctl", "stop", "--wait", "--mode=fast")

    def _create(self) -> None:
        if len(os.fsencode(self.data / SOCKET)) > LONGEST_SOCKET_PATH:
            raise PullerError(
                f"The path {self.home} is too long for a socket. Set PULLER_HOME to a shorter one."
            )
        server_programs()
        self.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        shutil.chown(self.data, server_user())
        if subprocess.run(as_server("test", "-w", self.data)).returncode:
            raise PullerError(
                f"Postgres runs as the user {server_user()}, who cannot reach {self.home}. "
                "Set PULLER_HOME to a folder outside private ones, such as /var/lib/n8n-puller."
            )
        self._run("initdb", "--encoding=UTF8", "--locale=C.UTF-8", "--auth=peer")
        with (self.data / "postgresql.conf").open("a") as settings:
            settings.write("include 'puller.conf'\n")

    def _configure(self) -> None:
        user = server_user()
        folder = str(self.data).replace("'", "''")
        files = {
            "puller.conf": (
                "listen_addresses = ''\n"
                "port = 5432\n"
                f"unix_socket_directories = '\"{folder}\"'\n"
                "shared_preload_libraries = 'pg_cron'\n"
                f"cron.database_name = '{DATABASE}'\n"
                "cron.log_statement = off\n"
                "log_checkpoints = off\n"
            ),
            "pg_hba.conf": (
                "local all all peer map=owner\n"
                # Idle unless the owner sets listen_addresses: see docs/docker.md.
                f"host {DATABASE} +puller_reader samenet scram-sha-256\n"
            ),
            "pg_ident.conf": f'owner "{user}" "{user}"\nowner root "{user}"\n',
        }
        for name, text in files.items():
            (self.data / name).write_text(text)
            shutil.chown(self.data / name, user)

    def _run(self, program: str, *arguments: str, check: bool = True) -> int:
        version = (self.data / "PG_VERSION").read_text().strip() if self.exists else "*"
        command = as_server(server_programs(version) / program, "-D", self.data, *arguments)
        done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        if check and done.returncode:
            raise PullerError(
                f"{program} failed: {done.stderr.strip()} See also {self.data}/server.log."
            )
        return done.returncode
