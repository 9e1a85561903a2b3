"""dlt's REST source into Postgres, merged on id. This runs in dlt's own environment.

With `follow`, it loads incrementally on id, each second until its input closes, and once more.
"""

import os
import select
import sys
from typing import Any

import dlt
from dlt.pipeline.exceptions import PipelineStepFailed
from dlt.sources.rest_api import rest_api_source


def executions(incremental: bool) -> Any:
    client = {
        "base_url": f"{os.environ['N8N_URL']}/api/v1/",
        "headers": {"X-N8N-API-KEY": os.environ["N8N_API_KEY"], "Accept-Encoding": "gzip"},
        "paginator": {"type": "cursor", "cursor_path": "nextCursor", "cursor_param": "cursor"},
    }
    on_id = {"cursor_path": "id", "initial_value": 0, "row_order": "desc"}
    resource = {
        "name": "executions",
        "primary_key": "id",
        "write_disposition": "merge",
        "endpoint": {
            "path": "executions",
            "params": {"limit": 250, "includeData": "true"},
            "data_selector": "data",
            **({"incremental": on_id} if incremental else {}),
        },
        # n8n's ids are strings, which would put 10 before 9.
        "processing_steps": [{"map": lambda row: {**row, "id": int(row["id"])}}],
    }
    return rest_api_source({"client": client, "resources": [resource]}, max_table_nesting=0)


def main(mode: str) -> None:
    pipeline = dlt.pipeline("pull", destination="postgres", dataset_name="n8n")
    while mode == "follow" and not select.select([sys.stdin], [], [], 1)[0]:
        try:
            pipeline.run(executions(incremental=True))
        except PipelineStepFailed as error:
            if error.step != "extract":  # which fails while n8n is down
                raise
    pipeline.run(executions(incremental=mode == "follow"))


if __name__ == "__main__":
    main(sys.argv[1])
