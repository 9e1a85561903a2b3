"""Start `dlt_pipeline.py`, with telemetry off and its state in a throwaway folder."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from psycopg.conninfo import conninfo_to_dict

from testkit.n8n_process import CACHE
from testkit.real_n8n import RealN8n

HOME = CACHE / "dlt"
PIPELINE = Path(__file__).with_name("dlt_pipeline.py")


def dlt_version() -> str:
    return f"dlt {(HOME / '.installed').read_text().strip()}"


@contextmanager
def dlt_process(
    n8n: RealN8n, dsn: str, mode: Literal["once", "follow"]
) -> Iterator["subprocess.Popen[bytes]"]:
    """Leaving waits for its last load, and raises if that failed."""
    address = "postgresql://{user}:unused@{host}:{port}/{dbname}".format(**conninfo_to_dict(dsn))
    with tempfile.TemporaryDirectory(prefix="dlt-") as folder, tempfile.TemporaryFile() as log:
        env = {
            "HOME": folder,
            "DLT_DATA_DIR": folder,
            "RUNTIME__DLTHUB_TELEMETRY": "false",
            "DESTINATION__POSTGRES__CREDENTIALS": address,
            "N8N_URL": n8n.url,
            "N8N_API_KEY": n8n.key,
        }
        command = [str(HOME / "bin/python"), "-I", str(PIPELINE), mode]
        with subprocess.Popen(
            command, env=env, cwd=folder, stdin=subprocess.PIPE, stdout=log, stderr=log
        ) as process:
            try:
                yield process
            except BaseException:
                process.kill()
                raise
        if process.returncode:
            log.seek(0)
            raise RuntimeError(f"dlt failed:\n{log.read().decode()[-3000:]}")
