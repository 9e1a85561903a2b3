"""The JSON that n8n keeps for a workflow of two nodes: the webhook "Hook", then "Work"."""

import secrets
from datetime import UTC, datetime

ERROR_MESSAGE = "The service was not able to process your request"


def iso(time):
    """A datetime, or text already in n8n's format, in n8n's format."""
    if not isinstance(time, datetime):
        return time
    return time.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def now():
    return iso(datetime.now(UTC))


def node(name, kind):
    return {
        "id": name.lower(),
        "name": name,
        "type": f"n8n-nodes-base.{kind}",
        "typeVersion": 2,
        "position": [0, 0],
        "parameters": {},
    }


def workflow(workflow_id):
    return {
        "id": workflow_id,
        "name": workflow_id,
        "active": True,
        "isArchived": False,
        "createdAt": now(),
        "updatedAt": now(),
        "versionId": f"{workflow_id}-version-1",
        "nodes": [node("Hook", "webhook"), node("Work", "code")],
        "connections": {"Hook": {"main": [[{"node": "Work", "type": "main", "index": 0}]]}},
        "settings": {"executionOrder": "v1"},
        "pinData": None,
        "tags": [],
    }


def workflow_data(workflow):
    return {name: workflow[name] for name in ("id", "name", "nodes", "connections", "settings")}


def hook_run(time):
    request = {"headers": {"content-type": "application/json"}, "params": {}, "query": {}}
    return _run(time, 0, source=[], data=_output([{**request, "body": {}}]))


def work_run(time, items, *, failed=False):
    source = [{"previousNode": "Hook", "previousNodeOutput": 0, "previousNodeRun": 0}]
    if not failed:
        return _run(time, 1, source=source, data=_output(items))
    error = {"name": "NodeApiError", "message": ERROR_MESSAGE, "node": node("Work", "code")}
    return _run(time, 1, source=source, executionStatus="error", error=error)


def data(runs, version):
    """An execution's `data`, from each node's one run."""
    result = {"runData": {name: [run] for name, run in runs.items()}}
    for name, run in runs.items():
        result["lastNodeExecuted"] = name
        if "error" in run:
            result["error"] = run["error"]
    return {
        "version": 1,
        "startData": {},
        "resultData": result,
        "executionData": {"contextData": {}, "nodeExecutionStack": [], "waitingExecution": {}},
        **({"resumeToken": secrets.token_hex(32)} if version == 2 else {}),
    }


def _run(time, index, **rest):
    return {
        "startTime": round(datetime.fromisoformat(time).timestamp() * 1000),
        "executionIndex": index,
        "executionTime": 0,
        "executionStatus": "success",
        **rest,
    }


def _output(items):
    return {"main": [[{"json": item, "pairedItem": {"item": 0}} for item in items]]}
