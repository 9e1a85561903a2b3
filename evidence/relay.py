"""A relay in front of n8n, to count requests and their sizes without taking the puller's word."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

import requests

from puller.demo.server import Answer, serve
from testkit.real_n8n import RealN8n


@dataclass
class Relay:
    target: str
    key: str
    url: str = ""
    sizes: list[int] = field(default_factory=list)  # of each answer, uncompressed

    def answer(self, path: str, headers: Mapping[str, str]) -> Answer:
        passed = {name: headers[name] for name in ("Accept", "X-N8N-API-KEY")}
        passed["Accept-Encoding"] = "identity"
        reply = requests.get(self.target + path, headers=passed, timeout=120)
        self.sizes.append(len(reply.content))
        return Answer(reply.status_code, reply.content, {"Content-Encoding": "identity"})


@contextmanager
def relay_to(n8n: RealN8n) -> Iterator[Relay]:
    relay = Relay(n8n.url, n8n.key)
    with serve(relay.answer) as relay.url:
        yield relay
