"""scripts/bench. A missed target is a figure to report, so only a broken run exits non-zero."""

import os
from contextlib import ExitStack

from testkit.postgres import Postgres
from testkit.real_n8n import DEFAULT_RELEASE

from .. import command, markdown
from ..dlt_process import dlt_version
from .backend import backend
from .by_shape import age, shapes
from .history import history
from .lab import Lab, Row
from .speed import backfill, rules, scale
from .traffic import idle, large

PARTS = {
    part.__name__: part
    for part in (backfill, rules, shapes, age, idle, large, backend, scale, history)
}
VERDICTS = {True: "met", False: "**missed**", None: ""}


def main() -> None:
    parser = command.parser("scripts/bench", PARTS)
    parser.add_argument("--rounds", type=int, default=3, metavar="N", help="by default, 3")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    command.isolate()

    rows: list[Row] = []
    with Postgres({"fsync": "on", "max_worker_processes": "8"}) as postgres, ExitStack() as cleanup:
        lab = Lab(postgres, arguments.rounds, cleanup)
        try:
            for name in arguments.parts or PARTS:
                with command.announced(name):
                    rows.extend(PARTS[name](lab))
        finally:
            cells = ((row.work, row.target, row.measured, VERDICTS[row.met]) for row in rows)
            print(markdown.table(("Work", "Target", "Measured", "Result"), cells))
            release = os.environ.get("N8N_VERSION", DEFAULT_RELEASE)
            print(f"\n{markdown.provenance(f'n8n {release}', dlt_version())}")
            print(
                f"Ratios are medians over {arguments.rounds} round(s), with their range. Memory "
                "is the highest peak. A KB is 1,000 bytes, and an MB 1,000,000."
            )


if __name__ == "__main__":
    main()
