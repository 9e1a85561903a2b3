"""Start the private Postgres at boot, by systemd or else by cron.

Both run `python -m puller.setup.boot HOME`, which only starts the server and leaves the pulling to
pg_cron. So it needs no secret, and no n8n.
"""

import hashlib
import os
import pwd
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import PullerError
from .cluster import Cluster

Say = Callable[[str], None]

# In the home. It makes `puller up --no-boot` last.
OPT_OUT_FILE = "no-boot"

# With one process left when the command ends, systemd takes that as the main one. SIGINT to it
# alone is Postgres's fast, clean shutdown. Recovery after a power cut may take long.
UNIT = """\
# Written by "puller up", and removed by "puller down".
[Unit]
Description=The private Postgres of n8n-puller
{ordering}
[Service]
Type=forking
ExecStart=/bin/sh -c "{command}"
KillMode=mixed
KillSignal=SIGINT
TimeoutStartSec=1h
TimeoutStopSec=5min
OOMPolicy=continue
Restart=on-failure
RestartSec=30

[Install]
WantedBy={target}
"""
AFTER_NETWORK = "Wants=network-online.target\nAfter=network-online.target remote-fs.target\n"


@dataclass(frozen=True)
class Systemd:
    """A system unit for root. For others a user unit, which needs lingering to start at boot."""

    cluster: Cluster

    @property
    def name(self) -> str:
        return f"{_name(self.cluster)}.service"

    @property
    def file(self) -> Path:
        if is_root():
            return _on_machine("/etc/systemd/system") / self.name
        return _on_machine(_user().pw_dir) / ".config/systemd/user" / self.name

    def describe(self) -> str:
        return f"the systemd unit {self.file}"

    def is_available(self) -> bool:
        return _on_machine("/run/systemd/system").is_dir()

    def is_arranged(self) -> bool:
        is_current = self.file.exists() and self.file.read_text() == self._text()
        return is_current and self._is("enabled") and (is_root() or self._lingers())

    def is_active(self) -> bool:
        return self.file.exists() and self._is("active")

    def add(self, say: Say) -> None:
        text = self._text()
        if not is_root() and not self._lingers():
            say("Switching lingering on for you, without which it would wait for your login.")
            try:
                _run("loginctl", "--no-ask-password", "enable-linger", _user().pw_name)
            except PullerError as error:
                raise PullerError(
                    f"{error} Run: sudo loginctl enable-linger {_user().pw_name}"
                ) from None
        self.systemctl("daemon-reload")  # before any file is written: does systemd answer?
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self.file.write_text(text)
        self.systemctl("daemon-reload")
        self.systemctl("enable", self.name)

    def remove(self) -> bool:
        """Returns whether it was there."""
        if not self.file.exists():
            return False
        self.systemctl("disable", "--now", self.name)
        self.file.unlink()
        self.systemctl("daemon-reload")
        return True

    def systemctl(self, *arguments: str) -> None:
        _run("systemctl", "--system" if is_root() else "--user", "--no-ask-password", *arguments)

    def _is(self, state: str) -> bool:
        try:
            self.systemctl(f"is-{state}", self.name)
        except PullerError:
            return False
        return True

    def _lingers(self) -> bool:
        return (_on_machine("/var/lib/systemd/linger") / _user().pw_name).exists()

    def _text(self) -> str:
        command = _shell_command(self.cluster)
        for plain, escaped in (("\\", "\\\\"), ('"', '\\"'), ("%", "%%"), ("$", "$$")):
            command = command.replace(plain, escaped)
        if is_root():
            return UNIT.format(command=command, ordering=AFTER_NETWORK, target="multi-user.target")
        return UNIT.format(command=command, ordering="", target="default.target")


@dataclass(frozen=True)
class Cron:
    """One @reboot line in the user's crontab, known by the comment at its end."""

    cluster: Cluster

    def describe(self) -> str:
        return "the @reboot line in your crontab"

    def is_available(self) -> bool:
        """The crontab command alone proves nothing: many containers have it, and no daemon."""
        for file in _on_machine("/proc").glob("[0-9]*/comm"):
            with suppress(OSError):
                if file.read_bytes().strip() in (b"cron", b"crond"):
                    return _find_program("crontab") is not None
        return False

    def is_arranged(self) -> bool:
        return self._line() in self._read()

    def add(self, say: Say) -> None:
        self._write([*self._others(self._read()), self._line()])

    def remove(self) -> bool:
        """Returns whether it was there."""
        lines = self._read()
        if self._others(lines) == lines:
            return False
        self._write(self._others(lines))
        return True

    def _line(self) -> bytes:
        # Cron ends a command at a bare %. Some crons halve \\ and some keep the \ of \%. Written
        # like this, with the quotes closed and opened again, the shell gets the same from all.
        command = _shell_command(self.cluster).replace("\\", "\\''").replace("%", "'\\%'")
        return os.fsencode(f"@reboot {command} # {_name(self.cluster)}")

    def _others(self, lines: list[bytes]) -> list[bytes]:
        mark = f"# {_name(self.cluster)}".encode()
        return [line for line in lines if not line.rstrip().endswith(mark)]

    def _read(self) -> list[bytes]:
        """Any other failure must not pass for an empty crontab, which we would then overwrite."""
        if not _find_program("crontab"):
            return []
        try:
            text = _run("crontab", "-l")
        except PullerError as error:
            if re.search(r"no crontab for|can't open .*No such file|not allowed", str(error)):
                return []
            raise
        return text.removesuffix(b"\n").split(b"\n") if text else []

    def _write(self, lines: list[bytes]) -> None:
        _run("crontab", "-", stdin=b"".join(line + b"\n" for line in lines))


def arrange(cluster: Cluster, wanted: bool | None, say: Say) -> None:
    """`wanted` is a new choice, or None to keep the last. A failure is told, and stops nothing."""
    if wanted is True:
        (cluster.home / OPT_OUT_FILE).unlink(missing_ok=True)
    elif wanted is False:
        (cluster.home / OPT_OUT_FILE).touch()
        undo(cluster, say)
    if reason := _why_not(cluster):
        say(f"Nothing will start Postgres after a reboot: {reason}.")
        return
    for starter in _available_starters(cluster):
        try:
            if starter.is_arranged():
                say(f"Postgres starts at boot, by {starter.describe()}.")
            else:
                say(f"Arranging the start at boot, by {starter.describe()}. Undo it: puller down")
                starter.add(say)
        except (PullerError, OSError) as error:
            say(f"That did not work: {error}")
            continue
        if isinstance(starter, Systemd):
            with suppress(PullerError):  # a line left over only finds the server running
                Cron(cluster).remove()
        return
    say("Nothing will start Postgres after a reboot. Mend the above, and run puller up again.")


def undo(cluster: Cluster, say: Say) -> None:
    if _is_temporary(cluster):
        return
    for starter in (Systemd(cluster), Cron(cluster)):
        try:
            if starter.remove():
                say(f"Removed {starter.describe()}, so Postgres no longer starts at boot.")
        except (PullerError, OSError) as error:
            raise PullerError(
                f"Postgres may still start at boot, by {starter.describe()}. {error} "
                f"Remove {_name(cluster)} there by hand."
            ) from None


def start_server(cluster: Cluster, say: Say) -> None:
    """Through the unit if there is one, as systemd stops cleanly only what it has started."""
    unit = Systemd(cluster)
    if unit.file.exists() and not unit.is_active():
        if cluster.running:
            say("Restarting Postgres, to hand it over to systemd.")
            cluster.stop()
        try:
            unit.systemctl("start", unit.name)
        except PullerError as error:
            say(f"{error} Starting Postgres without systemd. See: {_journal_command(unit)}")
    cluster.start()


def stop_server(cluster: Cluster) -> None:
    unit = Systemd(cluster)
    if unit.is_active():
        unit.systemctl("stop", unit.name)
    cluster.stop()


def examine(host: str) -> Iterator[tuple[str, bool, str]]:
    """For `doctor`: link, ok and finding. Nothing, unless `host` is the private Postgres."""
    cluster = Cluster.default()
    if Path(host) != cluster.data:
        return
    try:
        yield "start at boot", *_check_start(cluster)
    except (PullerError, OSError) as error:
        yield "start at boot", False, str(error)
    if address := cluster.chosen_address:
        is_open = cluster.open_address == address
        fix = f"is closed, as it was taken or gone at the start. Run: puller up --listen {address}"
        yield "TCP", is_open, f"{address} {'is open to readers' if is_open else fix}"


def is_root() -> bool:
    return os.geteuid() == 0


def _check_start(cluster: Cluster) -> tuple[bool, str]:
    if reason := _why_not(cluster):
        return True, f"none: {reason}"
    for starter in _available_starters(cluster):
        if not starter.is_arranged():
            continue
        if isinstance(starter, Systemd) and not starter.is_active():
            return False, (
                "Postgres runs outside its systemd unit. Run: puller up. If that does not help, "
                f"see: {_journal_command(starter)}"
            )
        return True, f"by {starter.describe()}"
    return False, "It is missing or out of date, so pulling may stop at a reboot. Run: puller up"


def _why_not(cluster: Cluster) -> str | None:
    if (cluster.home / OPT_OUT_FILE).exists():
        return "--no-boot was chosen, and puller up --boot takes that back"
    if _is_temporary(cluster):
        return "its data is in /tmp, which a reboot may empty"
    if not _available_starters(cluster):
        return "neither systemd nor cron runs here. In a container, use its restart policy"
    return None


def _is_temporary(cluster: Cluster) -> bool:
    return cluster.home.is_relative_to(_on_machine("/tmp"))


def _available_starters(cluster: Cluster) -> list[Systemd | Cron]:
    starters: list[Systemd | Cron] = [Systemd(cluster), Cron(cluster)]
    return [starter for starter in starters if starter.is_available()]


def _name(cluster: Cluster) -> str:
    """One for each home, so that several can share a machine."""
    return f"n8n-puller-{hashlib.sha256(os.fsencode(cluster.home)).hexdigest()[:8]}"


def _journal_command(unit: Systemd) -> str:
    return f"journalctl {'--unit' if is_root() else '--user-unit'} {unit.name}"


def _shell_command(cluster: Cluster) -> str:
    command = f"{_quote(sys.executable)} -P -m puller.setup.boot {_quote(str(cluster.home))}"
    if programs := os.environ.get("PULLER_PG_BIN"):
        return f"PULLER_PG_BIN={_quote(programs)} {command}"
    return command


def _quote(path: str) -> str:
    """Always in single quotes, unlike shlex.quote. The crontab's escapes count on that."""
    if not path.isprintable():
        raise PullerError(f"The path {path!r} holds a control character. Move it to a plain one.")
    return "'" + path.replace("'", "'\"'\"'") + "'"


def _user() -> pwd.struct_passwd:
    return pwd.getpwuid(os.geteuid())


def _on_machine(path: str) -> Path:
    """Every file and program of the machine is found here. Tests put a stand-in in its place."""
    return Path(os.environ.get("PULLER_MACHINE_ROOT", "/"), path.lstrip("/"))


def _find_program(name: str) -> str | None:
    return shutil.which(name, path=f"{_on_machine('/usr/bin')}:{_on_machine('/bin')}")


def _run(name: str, *arguments: str, stdin: bytes = b"") -> bytes:
    program = _find_program(name)
    if not program:
        raise PullerError(f"{name} is not installed.")
    # su and sudo leave XDG_RUNTIME_DIR unset, or another user's. systemctl --user needs it.
    env = os.environ | {"LC_ALL": "C", "XDG_RUNTIME_DIR": f"/run/user/{os.geteuid()}"}
    done = subprocess.run([program, *arguments], input=stdin, env=env, capture_output=True)
    if done.returncode:
        cause = " ".join(done.stderr.decode(errors="replace").split()).rstrip(".")
        raise PullerError(f"{name} failed: {cause}.")
    return done.stdout


def _start_at_boot(cluster: Cluster) -> None:
    """Never makes a cluster: the folder may be on a disk that is not mounted yet."""
    if not cluster.exists:
        sys.exit(f"n8n-puller found no data in {cluster.home}. If it is gone, run: puller down")
    try:
        cluster.start()
    except PullerError as error:
        sys.exit(f"n8n-puller could not start its Postgres. {error}")


if __name__ == "__main__":
    _start_at_boot(Cluster(Path(sys.argv[1])))
