"""The poller that most people write first, for comparison."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any
from urllib.parse import quote

from testkit.ledger import OPEN
from testkit.real_n8n import RealN8n


class WatermarkPoller:
    """Takes what is listed above the highest id so far, and asks again for what was open."""

    def __init__(self, n8n: RealN8n) -> None:
        self.n8n = n8n
        self.held: list[tuple[int, str]] = []
        self._watermark = 0
        self._open: list[int] = []

    def poll(self) -> None:
        rows = [self.n8n.api("GET", f"/executions/{id}") for id in self._open]
        rows += takewhile(lambda row: int(row["id"]) > self._watermark, self._listing())
        seen = [(int(row["id"]), row["status"]) for row in rows]
        self.held += [(id, status) for id, status in seen if status not in OPEN]
        self._open = [id for id, status in seen if status in OPEN]
        self._watermark = max([self._watermark, *(id for id, _ in seen)])

    def _listing(self) -> Iterator[dict[str, Any]]:
        page = self.n8n.api("GET", "/executions?limit=250")
        yield from page["data"]
        while page["nextCursor"]:
            page = self.n8n.api("GET", f"/executions?cursor={quote(page['nextCursor'])}")
            yield from page["data"]
