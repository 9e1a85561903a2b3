#!/usr/bin/env python3
"""Fetch all that n8n holds and offer it to the store again. The same as `puller backfill`."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

if __name__ == "__main__":
    if not find_spec("puller"):  # a fresh clone: set up its environment, and go on in that
        scripts = Path(__file__).resolve().parent
        if failure := subprocess.run([scripts / "setup", "client"]).returncode:
            sys.exit(failure)
        os.execv(scripts.parent / ".venv/bin/puller", ["puller", "backfill", *sys.argv[1:]])

    from puller.cli import main

    main(["backfill", *sys.argv[1:]], prog_name="puller")
