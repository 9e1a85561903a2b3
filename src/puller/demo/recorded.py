"""A lead network of made-up people, recorded from n8n 2.41.1: 209 executions of 12 workflows."""

import gzip
import json
from importlib.resources import files

from .fake_n8n import FakeN8n


def recorded_n8n(version: int = 2) -> FakeN8n:
    n8n = FakeN8n(version)
    executions = map(json.loads, _read("executions.jsonl.gz").splitlines())
    n8n.executions = {int(execution["id"]): execution for execution in executions}
    workflows = json.loads(_read("workflows.json.gz"))
    n8n.workflows = {workflow["id"]: workflow for workflow in workflows}
    return n8n


def _read(name: str) -> bytes:
    return gzip.decompress((files("puller.demo") / "recordings/lead-network" / name).read_bytes())
