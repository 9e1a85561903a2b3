"""Tables for the docs, and the line that says where their figures came from."""

import os
import platform
import re
import subprocess
from collections.abc import Iterable, Sequence
from datetime import date
from importlib.metadata import version
from pathlib import Path

from puller.setup.cluster import server_programs


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(_cell, line))} |" for line in lines)


def provenance(*software: str) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    postgres = subprocess.check_output([server_programs() / "postgres", "-V"], text=True).split()[2]
    versions = [
        f"puller {version('n8n-puller')}",
        *software,
        f"PostgreSQL {postgres}",
        f"Python {platform.python_version()}",
    ]
    return (
        f"Measured on {date.today()} on one machine, over loopback: "
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
        f"{memory:.0f} GB of memory, {platform.freedesktop_os_release()['PRETTY_NAME']}. "
        f"Versions: {', '.join(versions)}."
    )


def _cell(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else str(value).replace("|", "\\|")
