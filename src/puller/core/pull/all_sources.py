"""A whole pull: archive every source, then derive, then tell the outside world."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

from ..alerts.send import send_alerts, send_heartbeat
from ..clock import Deadline
from ..database import Database, Steps
from ..derive.runner import Runner
from ..disk import NoRoom, give_space_back
from ..errors import PullerError, describe_unforeseen
from ..privacy.current import CurrentEraser
from ..store import alerts, cursors, disk, privacy, pulls, rules, settings, sources
from ..store.sources import Source
from .budget import Budget
from .meanwhile import derive_meanwhile
from .source import SourcePull
from .tick import Ticks
from .turns import Turn, take_turns

WAIT_FOR_DERIVERS = 1.0  # seconds. After that, the process that is deriving does our part too.


def choose_sources(db: Database, only: str | None) -> list[Source]:
    known = sources.list_sources(db)
    if not known:
        raise PullerError("There is no source yet. Add one: puller source add NAME --url URL")
    chosen = [source for source in known if only in (None, source.name)]
    if not chosen:
        names = ", ".join(sorted(source.name for source in known))
        raise PullerError(f'There is no source "{only}". Choose from: {names}.')
    return chosen


def apply_dismissals(db: Database) -> Steps[None]:
    while alerts.apply_dismissals(db):
        yield


class Pull:
    """One pull of all sources, or of `only`. If anything failed, `run` raises after its last
    commit.
    """

    def __init__(
        self,
        db: Database,
        say: Callable[[str], None],
        only: str | None = None,
        catch_up: bool = False,
    ) -> None:
        self.db = db
        self.say = say
        self.only = only
        self.catch_up = catch_up
        self.budget = Budget.plan(0, db.seconds_until_timeout())
        self._pulls: list[SourcePull] = []
        self._errors: list[str] = []
        self._alerts_work = True
        self._has_room = True

    def run(self) -> Steps[None]:
        chosen = choose_sources(self.db, self.only)
        pulls.mark_interrupted(self.db, None)
        yield
        for part in (
            self._archive(chosen),
            self._derive(),
            self._clean_up(),
            self._measure_disk(),
            self._send_alerts(),
        ):
            yield from self._recording_errors(part)

        failed = [pull.stats.error or "" for pull in self._pulls if pull.stats.outcome == "failed"]
        if failed or self._errors:
            raise PullerError("\n".join(dict.fromkeys(failed + self._errors)))
        all_succeeded = all(pull.stats.outcome == "ok" for pull in self._pulls)
        if self.only is None and all_succeeded and self._alerts_work and self._has_room:
            send_heartbeat(self.db, self.say)

    def _recording_errors(self, part: Steps[None]) -> Steps[None]:
        """Record an error of this part in puller.pulls, and let the next part run."""
        try:
            yield from part
        except Exception as error:
            cause = error if isinstance(error, PullerError) else describe_unforeseen(error)
            self._errors.append(f"The pull failed: {cause}")
            yield  # a failed statement may have aborted the transaction
            ids = [pull.stats.id for pull in self._pulls if pull.stats.id]
            pulls.record_pull_error(self.db, ids=ids, error=self._errors[-1])
        yield

    def _measure_disk(self) -> Steps[None]:
        self._has_room = disk.measure_disk(self.db)
        yield

    def _archive(self, chosen: list[Source]) -> Steps[None]:
        config = settings.get_config(self.db)
        seconds = config.catch_up_budget if self.catch_up else 0
        budget = self.budget = Budget.plan(seconds, self.db.seconds_until_timeout())
        eraser = CurrentEraser(self.db)
        just_archived = self._runner.just_archived
        turns = []
        for source in chosen:
            pull = SourcePull(self.db, source.name, config, just_archived, budget.requests, eraser)
            ticks = Ticks(pull, self.say, budget.sources, repeat_until=Deadline.after(seconds))
            self._pulls.append(pull)
            turns.append(Turn(source, ticks, ticks.catch_up()))
        try:
            archiving = take_turns(turns, budget)
            yield from derive_meanwhile(archiving, self._has_asked_for_a_page, self._runner)
        finally:
            for pull in self._pulls:
                pull.close()

    def _has_asked_for_a_page(self) -> bool:
        return any(pull.has_asked_for_a_page for pull in self._pulls)

    @cached_property
    def _runner(self) -> Runner:
        return Runner(self.db, self.budget.deriving, patience=WAIT_FOR_DERIVERS, guard_disk=True)

    def _derive(self) -> Steps[None]:
        yield from apply_dismissals(self.db)
        runner = self._runner
        if runner.has_suspects():  # a deriver may kill this process, so send alerts first
            yield from self._send_alerts()
        with suppress(NoRoom):  # disk_low reports it
            yield from runner.run()
        written = runner.registry.log.written
        for pull in self._pulls:
            if written[pull.source]:
                pulls.add_events_written(self.db, pull.stats.id, count=written[pull.source])
                self.say(f"{pull.source}: {written[pull.source]} lead events written")

    def _clean_up(self) -> Steps[None]:
        pulls.clean_up(self.db)
        yield
        has_expired = False
        while not self.budget.deriving.has_passed and privacy.expire_payloads(self.db):
            has_expired = True
            yield
        while not self.budget.deriving.has_passed and cursors.try_to_derive(
            self.db, "retired rules"
        ):
            if not rules.drop_retired_leads(self.db):
                break
            yield
        if has_expired:  # derive again, so that expired payloads leave the search index
            yield
            with suppress(NoRoom):
                yield from Runner(self.db, self.budget.deriving, patience=0, guard_disk=True).run()
        yield from give_space_back(self.db, self.budget.deriving)

    def _send_alerts(self) -> Steps[None]:
        yield from apply_dismissals(self.db)
        yield
        self._alerts_work = send_alerts(self.db, self.budget.alerts, self.say)
        yield
