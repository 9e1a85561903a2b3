"""With msgspec and without it, the same answer gives the same tree and the same digest."""

import json

import pytest

from puller.core import json_tree
from puller.core.privacy.redact import Redactor
from puller.core.pull.record import Recorder
from testkit.stage import Stage

ODD = [
    b"[123456789012345678901234567890, -0, 1.0, 1E22, 0.1234567890123456789]",
    b"[1e400, NaN, -Infinity]",
    b"[" + b"1" * 5000 + b"]",
    rb'["\ud800", "\udc00x", "\ud83d\ude00", "\u0000", "\\u0000", "\u2028\u001f\/"]',
    b'["\xff", "\xed\xa0\x80"]',
    b'{"a": 1, "a": 2}',
]


def both_ways(monkeypatch, work):
    assert json_tree.HAS_MSGSPEC
    fast = work()
    monkeypatch.setattr(json_tree, "HAS_MSGSPEC", False)
    return fast, work()


@pytest.mark.parametrize("body", ODD, ids=range(len(ODD)))
def test_odd_json_gives_the_same_tree(monkeypatch, body):
    def there_and_back():
        tree = json_tree.parse(body, 2**24)
        assert json_tree.load(json_tree.dump(tree)) == tree
        return json.dumps(tree)

    fast, plain = both_ways(monkeypatch, there_and_back)
    assert fast == plain


def test_a_definitions_digest_does_not_depend_on_the_encoder(monkeypatch):
    n8n = Stage()
    row = n8n.executions[n8n.add()]
    row["workflowData"]["nodes"][0]["parameters"] = {"limit": 1e22, "step": 1e-7}

    def digest():
        return Recorder(Redactor(), 2**24).record(json.loads(json.dumps(row))).definition.digest

    fast, plain = both_ways(monkeypatch, digest)
    assert fast == plain
