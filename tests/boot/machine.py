"""A stand-in for a machine's systemd and cron. They really run what they are given."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

# Each keeps its state in $PULLER_MACHINE_ROOT, and fails if a file there says so.
PREAMBLE = """#!/bin/sh
cd "$PULLER_MACHINE_ROOT" || exit 1
if [ -e "${0##*/}.error" ]; then cat "${0##*/}.error" >&2; exit 1; fi
"""
PROGRAMS = {
    "crontab": """
        if [ "$1" = - ]; then cat >crontab
        elif [ -e crontab ]; then cat crontab
        else echo "no crontab for someone" >&2; exit 1
        fi""",
    "loginctl": 'mkdir -p var/lib/systemd/linger && touch "var/lib/systemd/linger/$3"',
    "systemctl": f"""
        scope=$1 verb=$3
        for unit; do :; done
        manage() {{ {shlex.quote(sys.executable)} {shlex.quote(__file__)} "$1" "$unit"; }}
        case $verb in
            enable) echo "$scope" >"$unit.enabled" ;;
            disable) rm -f "$unit.enabled" && manage stop ;;
            is-enabled) [ -e "$unit.enabled" ] ;;
            is-active) [ -e "$unit.active" ] ;;
            start | stop) manage "$verb" ;;
            daemon-reload) ;;
            *) exit 1 ;;
        esac""",
}


class Machine:
    def __init__(self, root):
        self.root = root
        self.crontab = root / "crontab"

    def install_programs(self):
        """Their being there does not mean that systemd or cron runs."""
        (self.root / "usr/bin").mkdir(parents=True)
        for name, script in PROGRAMS.items():
            (self.root / "usr/bin" / name).write_text(PREAMBLE + script)
            (self.root / "usr/bin" / name).chmod(0o755)

    def run_systemd(self):
        (self.root / "run/systemd/system").mkdir(parents=True)

    def run_cron(self):
        (self.root / "proc/321").mkdir(parents=True)
        (self.root / "proc/321/comm").write_text("cron\n")

    def make_fail(self, program, message):
        (self.root / f"{program}.error").write_text(message)

    def units(self):
        return sorted(self.root.rglob("*.service"))

    def enabled_units(self):
        return [unit for unit in self.units() if (self.root / f"{unit.name}.enabled").exists()]

    def cron_lines(self):
        return self.crontab.read_text().splitlines() if self.crontab.exists() else []

    def shut_down(self):
        for unit in self.units():
            self.stop(unit.name)

    def boot(self):
        for unit in self.enabled_units():
            self.start(unit.name)
        for line in self.cron_lines():
            if line.startswith("@reboot "):
                run_bare("/bin/sh", "-c", as_cron_reads(line.removeprefix("@reboot ")))

    def start(self, name):
        command = as_systemd_reads(self._setting(name, "ExecStart"))
        run_bare(*command)
        (self.root / f"{name}.active").write_text(shlex.split(command[-1])[-1])

    def stop(self, name):
        """Sends the unit's signal to the main process, and waits for its end."""
        active = self.root / f"{name}.active"
        if active.exists():
            lock = Path(active.read_text(), "data/postmaster.pid")
            signal = self._setting(name, "KillSignal").removeprefix("SIG")
            script = 'kill -s "$1" "$(head -1 "$2")" && while [ -e "$2" ]; do sleep 0.02; done'
            run_bare("/bin/sh", "-c", script, "stop", signal, lock)
            active.unlink()

    def _setting(self, name, key):
        [unit] = self.root.rglob(name)
        return re.search(rf"^{key}=(.*)", unit.read_text(), re.M)[1]


def run_bare(*command):
    """As at boot: none of the variables that `puller up` had."""
    subprocess.run(command, env={"PATH": "/usr/bin:/bin"}, cwd="/", check=True, timeout=60)


def as_cron_reads(command):
    """As Debian's does: a bare % ends the command, and a backslash escapes it or a backslash."""
    before_input = re.match(r"(?:\\.|[^%\\])*", command)[0]
    return re.sub(r"\\(.)", lambda pair: pair[1] if pair[1] in "%\\" else pair[0], before_input)


def as_systemd_reads(line):
    """A single % or $ would be expanded."""
    assert not re.search(r"[%$]", re.sub(r"%%|\$\$", "", line)), line
    return [re.sub(r"([%$])\1", r"\1", word) for word in shlex.split(line)]


if __name__ == "__main__":
    getattr(Machine(Path.cwd()), sys.argv[1])(sys.argv[2])
