"""One source, while it is being pulled: its client, its record in puller.pulls, its writes."""

import json
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ..clock import NEVER, Deadline
from ..database import Database, Row, Steps
from ..derive.cleaning import redaction_version
from ..derive.erasing import erase_on_arrival
from ..derive.just_archived import JustArchived
from ..disk import DiskGuard
from ..errors import KeyRefused, PullerError, describe_unforeseen
from ..http import Http, SourceTooSlow
from ..n8n.client import N8n
from ..n8n.summary import ExecutionSummary
from ..privacy.current import CurrentEraser
from ..privacy.redact import Redactor
from ..secrets import open_access
from ..store import archive, listing, pulls, queue, sources
from ..store.settings import Config
from .fetch import Failed, Fetched, Fetcher, Gone, PageAsked, PageTooHeavy, Records, Sizes
from .record import Record, Recorder


@dataclass
class PullStats:
    """One row of puller.pulls."""

    id: int
    outcome: pulls.Outcome = "running"
    error: str | None = None
    fetched: int = 0
    written: int = 0
    made_progress: bool = False  # something left the queue, or went to its back


class SourcePull:
    n8n: N8n
    fetcher: Fetcher

    def __init__(
        self,
        db: Database,
        source: str,
        config: Config,
        just_archived: JustArchived,
        deadline: Deadline = NEVER,
        eraser: CurrentEraser | None = None,
    ) -> None:
        self.db = db
        self.source = source
        self.config = config
        self.just_archived = just_archived
        self.deadline = deadline
        self.eraser = eraser or CurrentEraser(db)
        self.disk = DiskGuard(db, "pulling")
        self.stats = PullStats(0)
        self.first_id = 0  # the id of this pull's first row in puller.pulls
        self.http: Http | None = None
        self.times_too_slow = 0  # how often a request has raised SourceTooSlow

    @property
    def requests(self) -> int:
        return self.n8n.requests if self.http else 0

    @property
    def has_asked_for_a_page(self) -> bool:
        return bool(self.http) and self.fetcher.has_asked

    def recorded(self, kind: pulls.Kind, work: Callable[[], Steps[None]]) -> Steps[None]:
        """Do the work step by step. Its outcome is left in `stats` and in puller.pulls."""
        stats = self.stats = PullStats(pulls.begin_pull(self.db, self.source, kind=kind))
        if not self.first_id:
            self.first_id = stats.id
            pulls.reset_impossible_times(self.db, self.source)
        yield
        key_refused = False
        try:
            yield from self._in_steps(kind, work)
        except SourceTooSlow:
            self.times_too_slow += 1
            stats.outcome, stats.error = "skipped", "n8n is slow, so other sources go first."
        except Exception as error:
            key_refused = isinstance(error, KeyRefused)
            if not isinstance(error, PullerError):
                cause = describe_unforeseen(error)
                error = PullerError(f'The {kind} of source "{self.source}" failed: {cause}')
            stats.outcome = "failed"
            stats.error = self.n8n.explain(error) if self.http else str(error)
            yield  # a failed statement may have aborted the transaction
        pulls.finish_pull(
            self.db,
            stats.id,
            outcome=stats.outcome,
            error=stats.error,
            key_refused=key_refused,
            requests=self.requests,
        )
        yield

    def record_listing(
        self, summaries: Iterable[ExecutionSummary], passed: tuple[int, int | None] | None = None
    ) -> list[int]:
        """Queue what is not stored yet. Returns the ids that are new to the queue or changed phase.

        `passed` is the range of ids that a page of the unfiltered listing covers.
        """
        lowest, below = passed or (None, None)
        rows = [summary.as_row() for summary in summaries]
        return listing.record_listing(
            self.db, self.source, summaries=rows, passed_from=lowest, passed_below=below
        )

    def record_workflows(self, workflows: dict[str, Row]) -> None:
        is_written = False
        while not is_written:
            self.eraser.get().erase_names(workflows)
            is_written = sources.record_workflows(
                self.db, self.source, workflows=workflows, privacy_version=self.eraser.version or 0
            )

    def write(self, fetched: Fetched, highest_watermark: int | None = None) -> None:
        self.stats.made_progress |= not isinstance(fetched, PageAsked)
        match fetched:
            case Records(records, asked_at):
                self._archive(records, asked_at, highest_watermark)
                records.clear()  # or the fetcher would hold the payloads until its next page
            case Gone(id):
                listing.mark_lost(self.db, self.source, ids=[id])
            case Failed(id, error):
                queue.record_failed_fetch(self.db, self.source, id=id, error=error)
            case PageTooHeavy(sizes):
                sources.assume_sizes(self.db, self.source, sizes=sizes)

    def close(self) -> None:
        if self.http:
            self.http.close()

    def _in_steps(self, kind: pulls.Kind, work: Callable[[], Steps[None]]) -> Steps[None]:
        stats = self.stats
        self._connect()
        steps = work()
        yield
        count = 0
        while stats.outcome == "running":
            self.disk.require_room()
            if kind == "backfill":
                pulls.keep_installs_out(self.db)
            elif not pulls.claim_source(self.db, self.source):
                stats.outcome, stats.error = "skipped", "Another tick is at work."
                return
            if next(steps, StopIteration) is StopIteration:
                stats.outcome = "ok"
            count += 1
            pulls.record_step(
                self.db,
                stats.id,
                step=count,
                requests=self.requests,
                fetched=stats.fetched,
                written=stats.written,
            )
            yield

    def _connect(self) -> None:
        if not self.http:
            access = open_access(self.db, self.source)
            config = self.config
            http = Http(self.db.poll, config.request_timeout, access.proxy, access.ca)
            http.deadline = self.deadline
            self.n8n, self.http = N8n(self.source, access, http), http
            redactor = Redactor(config.secret_names, access.secrets, config.keep_names)
            sizes = Sizes(sources.get_largest_sizes(self.db, self.source))
            self.fetcher = Fetcher(self.n8n, Recorder(redactor, config.payload_limit), sizes)
        self.n8n.requests = 0

    def _archive(
        self, records: list[Record], asked_at: float, highest_watermark: int | None
    ) -> None:
        """Write the records to the archive.

        The search for erased people runs before the write lock is taken. If somebody was erased in
        between, the write is refused, and the loop searches again.
        """
        versions = {record.definition for record in records}
        definitions = {d.digest: json.loads(d.text) for d in versions if d}
        written = None
        while written is None:
            eraser = self.eraser.get()
            suspects = [r.summary.id for r in records if eraser.tombstones.may_be_in(r.payload)]
            revision = archive.get_newest_revision(self.db) if eraser.tombstones else None
            for definition in definitions.values():
                eraser.erase_names(definition)
            written = queue.archive_executions(
                self.db,
                self.source,
                records=[{**r.as_row(), "line": line} for line, r in enumerate(records, 1)],
                payloads="\n".join(record.text for record in records),
                definitions=definitions,
                redaction=redaction_version(self.config),
                privacy_version=self.eraser.version or 0,
                age_ms=round(1000 * (time.monotonic() - asked_at)),
                highest_watermark=highest_watermark,
            )
        if revision is not None:
            erase_on_arrival(self.db, eraser.tombstones, self.source, suspects, revision)
        self.stats.fetched += sum(record.summary.phase != "active" for record in records)
        self.stats.written += written.events
        for record in records:
            if new := written.revisions.get(str(record.summary.id)):
                self.just_archived.keep(new, record.payload, record.bytes)
