"""What the two commands share: choosing parts, and a clean process to run them in."""

import argparse
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

Parts = Mapping[str, Callable[..., object]]


def parser(program: str, parts: Parts) -> argparse.ArgumentParser:
    def part(name: str) -> str:
        if name not in parts:
            raise argparse.ArgumentTypeError(f"choose from {', '.join(parts)}, not {name}")
        return name

    lines = (f"  {name:10}{(run.__doc__ or '').splitlines()[0]}" for name, run in parts.items())
    made = argparse.ArgumentParser(
        program,
        epilog="parts:\n" + "\n".join(lines),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    made.add_argument("parts", nargs="*", type=part, metavar="PART", help="by default, all")
    return made


def isolate() -> None:
    """Reach no n8n or database of the user's, and stop our servers on SIGTERM as on Ctrl-C."""
    kept = ("N8N_VERSION", "N8N_VERSIONS", "PULLER_PG_BIN")
    for name in list(os.environ):
        is_proxy = name.lower().endswith("_proxy")
        if is_proxy or (name.startswith(("N8N_", "PULLER_", "PG")) and name not in kept):
            del os.environ[name]
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def note(line: str) -> None:
    """Progress goes to stderr, so that stdout is only Markdown."""
    print(line, file=sys.stderr, flush=True)


@contextmanager
def announced(name: str) -> Iterator[None]:
    note(f"{name}: started")
    started = time.monotonic()
    yield
    note(f"{name}: took {time.monotonic() - started:.0f} s")
