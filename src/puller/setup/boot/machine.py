"""The machine's own user, files and programs."""

import os
import pwd
import shutil
import subprocess
from pathlib import Path

from ...core.errors import PullerError


def is_root() -> bool:
    return os.geteuid() == 0


def user() -> pwd.struct_passwd:
    return pwd.getpwuid(os.geteuid())


def on_machine(path: str) -> Path:
    """Every file and program of the machine is found here. Tests put a stand-in in its place."""
    return Path(os.environ.get("PULLER_MACHINE_ROOT", "/"), path.lstrip("/"))


def find_program(name: str) -> str | None:
    return shutil.which(name, path=f"{on_machine('/usr/bin')}:{on_machine('/bin')}")


def run(name: str, *arguments: str, stdin: bytes = b"") -> bytes:
    program = find_program(name)
    if not program:
        raise PullerError(f"{name} is not installed.")
    # su and sudo leave XDG_RUNTIME_DIR unset, or another user's. systemctl --user needs it.
    env = os.environ | {"LC_ALL": "C", "XDG_RUNTIME_DIR": f"/run/user/{os.geteuid()}"}
    done = subprocess.run([program, *arguments], input=stdin, env=env, capture_output=True)
    if done.returncode:
        cause = " ".join(done.stderr.decode(errors="replace").split()).rstrip(".")
        raise PullerError(f"{name} failed: {cause}.")
    return done.stdout
