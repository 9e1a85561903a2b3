"""One source, while it is being pulled: its client, its record in puller.pulls, its writes."""

import json
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from ..database import Database, Steps
from ..derive.lead_events import append_lead_events
from ..errors import KeyRefused, PullerError
from ..http import Http, SetAside
from ..json_tree import dump
from ..n8n.access import Access
from ..n8n.client import N8n
from ..n8n.summary import Sighting
from ..privacy.erase import Eraser
from ..privacy.redact import Redactor
from .fetch import Fetched, Fetcher, Sizes
from .record import Record, Recorder


@dataclass(frozen=True)
class Config:
    cap: int
    probe_budget: int
    catch_up_budget: float
    request_timeout: float
    payload_limit: int
    secret_names: list[str]


@dataclass
class Tally:
    """One row of puller.pulls."""

    id: int
    outcome: str = "running"
    error: str | None = None
    fetched: int = 0
    written: int = 0
    progress: bool = False  # something left the queue, or went to its back


def open_access(db: Database, source: str) -> Access:
    if secret := db.call("_secret", f"source:{source}"):
        if "error" in secret:
            raise PullerError(
                f'The vault cannot open the key of source "{source}" ({secret["error"]}). '
                "After a move to another server, copy puller.key there, or run: puller install && "
                f"puller source set-key {source}"
            )
        return Access(**json.loads(secret["value"]))
    if outline := db.call("_outline", source):
        return Access.from_outline(source, outline, os.environ)
    raise PullerError(f'Source "{source}" has no key. Run: puller source set-key {source}')


class Pull:
    n8n: N8n
    fetcher: Fetcher
    tally: Tally

    def __init__(self, db: Database, source: str, config: Config) -> None:
        self.db = db
        self.source = source
        self.config = config
        self.first_id = 0  # of its first row in puller.pulls
        self.http: Http | None = None
        self.set_aside = 0  # times that it was too slow while other sources waited

    def call(self, function: str, *arguments: object) -> Any:
        return self.db.call(function, self.source, *arguments)

    @property
    def requests(self) -> int:
        return self.n8n.requests if self.http else 0

    def recorded(self, kind: str, work: Callable[[], Steps[None]]) -> Steps[None]:
        """Do the work step by step. Its outcome is left in `tally` and in puller.pulls."""
        tally = self.tally = Tally(self.call("_begin", kind))
        self.first_id = self.first_id or tally.id
        refused = False
        count = 0

        def close_step() -> None:
            self.db.call("_stepped", tally.id, count, self.requests, tally.fetched, tally.written)

        try:
            self._connect()
            steps = work()
            yield
            while tally.outcome == "running":
                count += 1
                if kind == "tick" and not self.call("_claim"):
                    tally.outcome, tally.error = "skipped", "Another tick is at work."
                elif next(steps, StopIteration) is StopIteration:
                    tally.outcome = "ok"
                else:
                    close_step()
                    yield
        except SetAside:
            self.set_aside += 1
            tally.outcome, tally.error = "skipped", "n8n is slow, so other sources go first."
        except PullerError as error:
            refused = isinstance(error, KeyRefused)
            tally.outcome = "failed"
            tally.error = self.n8n.explain(error) if self.http else str(error)
        if count:
            close_step()
        self.db.call("_finish", tally.id, tally.outcome, tally.error, refused)
        yield

    def see(
        self, sightings: Iterable[Sighting], lowest: int | None = None, below: int | None = None
    ) -> list[int]:
        """Queue what is not stored yet, and return the ids that were news."""
        news: list[int] = self.call("_see", [s.as_row() for s in sightings], lowest, below)
        return news

    def write(self, fetched: Fetched, watermark: int | None = None) -> None:
        self.tally.progress = True
        if fetched.records:
            self._store(fetched.records, watermark)
        if fetched.gone:
            self.call("_gone", [fetched.gone])
        if fetched.failed:
            self.call("_failed", *fetched.failed)
        if fetched.heavy:
            self.call("_assume_sizes", fetched.heavy)

    def close(self) -> None:
        if self.http:
            self.http.close()

    def _connect(self) -> None:
        if not self.http:
            access = open_access(self.db, self.source)
            config = self.config
            self.http = Http(self.db.poll, config.request_timeout, access.proxy, access.ca)
            self.n8n = N8n(self.source, access, self.http)
            recorder = Recorder(Redactor(config.secret_names, access.secrets), config.payload_limit)
            self.fetcher = Fetcher(self.n8n, recorder, Sizes(self.call("_sizes")))
        self.n8n.requests = 0

    def _store(self, records: list[Record], watermark: int | None) -> None:
        eraser = Eraser(**self.db.call("_tombstones"))
        records = [
            replace(r, text=dump(r.payload)) if eraser.erase(r.payload) else r for r in records
        ]
        versions = {record.definition for record in records}
        definitions = {d.digest: json.loads(d.text) for d in versions if d}
        for definition in definitions.values():
            eraser.erase(definition)

        rows = [{**record.as_row(), "place": place} for place, record in enumerate(records)]
        payloads = "\n".join(record.text for record in records)
        stored = self.call("_store", rows, payloads, definitions, watermark)

        new = [records[place] for place in stored["written"]]
        whole = [record.payload for record in new if record.payload and not record.missing]
        self.tally.fetched += sum(record.sighting.phase != "active" for record in records)
        self.tally.written += stored["events"]
        self.tally.written += append_lead_events(self.db, self.source, whole, eraser)
