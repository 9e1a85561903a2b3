"""On what real n8n recorded, the credentials go and nothing else changes."""

import copy
import gzip
import json
from importlib.resources import files

import pytest

from puller.core.json_tree import parse
from puller.core.privacy.redact import REDACTED, Redactor


def read(recording, name):
    return gzip.decompress((files("puller.demo") / "recordings" / recording / name).read_bytes())


def changes(before, after, name=None):
    """The name, the old value and the new one, for each value that differs."""
    if isinstance(before, dict) and isinstance(after, dict):
        assert list(before) == list(after)
        for key in before:
            yield from changes(before[key], after[key], key)
    elif isinstance(before, list) and isinstance(after, list):
        for old, new in zip(before, after, strict=True):
            yield from changes(old, new, name)
    elif before != after:
        yield name, before, after


@pytest.mark.parametrize(
    "recording, canary, names",
    [
        ("call-centre", "CANARY-SECRET-9b2e", {"OpenAI API Key", "google_key", "value"}),
        ("lead-network", "CANARY-SECRET-7f3a", {"authorization", "cookie"}),
    ],
)
def test_only_the_canary_and_the_resume_tokens_go(recording, canary, names):
    redactor, changed = Redactor(), []

    def clean(tree, found):
        text = redactor.clean(copy.deepcopy(tree), found)
        assert canary not in text
        assert redactor.clean(json.loads(text), set()) == text
        changed.extend(changes(tree, json.loads(text)))

    for workflow in json.loads(read(recording, "workflows.json.gz")):
        clean(workflow, set())
    executions = [
        parse(line, 2**24) for line in read(recording, "executions.jsonl.gz").splitlines()
    ]
    for execution in executions:
        found = set()
        clean(execution.pop("workflowData"), found)
        clean(execution, found)

    others = [(name, old) for name, old, _ in changed if name != "resumeToken"]
    assert {new for _, _, new in changed} == {REDACTED}
    assert len(changed) - len(others) == len(executions)
    assert {name for name, _ in others} == names
    assert {old for _, old in others} <= {canary, f"Bearer {canary}", f"sid={canary}"}
