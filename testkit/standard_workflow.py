"""A workflow for a real n8n that runs, waits or fails on demand, and the service that it calls.

Hook -> Hold? -> Hold (waits to be resumed) or Pause (waits `body.seconds`) -> Work (calls us)
"""

import threading
import uuid
from dataclasses import dataclass, field

from puller.demo.fake_n8n import json_answer


@dataclass
class Job:
    """What "Work" meets: an answer once `released` is set, with these items or a failure."""

    items: list
    fails: bool
    name: str = field(default_factory=lambda: uuid.uuid4().hex)
    reached: threading.Event = field(default_factory=threading.Event)  # "Work" has called
    released: threading.Event = field(default_factory=threading.Event)


class Service:
    def __init__(self):
        self.jobs = {}

    def new_job(self, items=None, *, fails=False, blocks=False):
        job = Job([{"ok": True}] if items is None else items, fails)
        if not blocks:
            job.released.set()
        self.jobs[job.name] = job
        return job

    def answer(self, target, headers):
        job = self.jobs[target.removeprefix("/")]
        job.reached.set()
        job.released.wait()
        return (
            json_answer({"message": "told to fail"}, 500) if job.fails else json_answer(job.items)
        )

    def release_all(self):
        for job in self.jobs.values():
            job.released.set()


def definition(name, path, service_url, settings):
    is_held = {
        "leftValue": "={{ $json.body.hold }}",
        "operator": {"type": "boolean", "operation": "true", "singleValue": True},
    }
    conditions = {"options": {"version": 2}, "combinator": "and", "conditions": [is_held]}
    job_url = "=" + service_url + "/{{ $('Hook').first().json.body.job }}"
    return {
        "name": name,
        "nodes": [
            node("Hook", "webhook", 2, httpMethod="POST", path=path),
            node("Hold?", "if", 2.2, conditions=conditions),
            node("Hold", "wait", 1.1, resume="webhook"),
            node("Pause", "wait", 1.1, amount="={{ $json.body.seconds }}", unit="seconds"),
            node("Work", "httpRequest", 4.2, url=job_url),
        ],
        "connections": {
            "Hook": outputs("Hold?"),
            "Hold?": outputs("Hold", "Pause"),
            "Hold": outputs("Work"),
            "Pause": outputs("Work"),
        },
        "settings": {"executionOrder": "v1", **settings},
    }


def node(name, kind, version, /, **parameters):
    return {
        "id": str(uuid.uuid4()),
        "name": name,
        "type": f"n8n-nodes-base.{kind}",
        "typeVersion": version,
        "position": [0, 0],
        "parameters": {"options": {}, **parameters},
        **({"webhookId": str(uuid.uuid4())} if kind in ("webhook", "wait") else {}),
    }


def outputs(*targets):
    """A node's connections, with one target for each of its outputs."""
    return {"main": [[{"node": target, "type": "main", "index": 0}] for target in targets]}
