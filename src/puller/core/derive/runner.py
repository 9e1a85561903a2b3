"""Run the derivers in small steps, so that no deriver can stop another deriver or the archive.

Before a step starts, the cursor's `unfinished_steps` is raised and committed. So the count survives
a deriver that fails, hangs or kills its process. Such a deriver is first run alone, and then on one
execution at a time. The execution that it fails on is skipped, recorded, and tried again later. A
follow-up that runs out of time continues in smaller steps.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from enum import IntEnum

from ..clock import NEVER, Deadline
from ..database import Database, Row, Steps
from ..disk import DiskGuard
from ..errors import TimeLimitReached, describe_unforeseen
from ..store import archive, cursors, derived, settings
from ..store.archive import Archived
from ..store.cursors import Cursor
from ..store.settings import Config
from .deriver import BATCH_BYTES, Batch, Deriver, FollowUp
from .just_archived import JustArchived
from .registry import Registry
from .rule_output import write_rule_output
from .search import IndexTerms

BATCH_ROWS = 250
# Once rules have made so many events of one batch, the remaining derivers wait for a later step.
MOST_EVENTS_HELD = 10_000
FAILURES_BEFORE_REST = 20  # then a deriver is skipped until the next pull, as after a timeout
LEAST_FOLLOW_UP_SECONDS = 30

# The values of a cursor's `unfinished_steps` from which its deriver runs alone, then takes one
# execution at a time, and then skips that execution.
ALONE, ONE_AT_A_TIME, GIVE_UP = 1, 2, 3


class Outcome(IntEnum):
    IDLE = 0
    BUSY = 1  # there is work, but another process holds the deriver's lock
    WORKED = 2


class Runner:
    """Runs the derivers and the follow-ups.

    `patience` is the total number of seconds to wait for work that another process has locked. With
    `guard_disk` or `build_rules`, `run` raises NoRoom when the disk is nearly full. An erasure sets
    neither, because it must finish however little space is left.
    """

    def __init__(
        self,
        db: Database,
        deadline: Deadline = NEVER,
        *,
        patience: float = float("inf"),
        build_rules: bool = False,
        guard_disk: bool = False,
        report: Callable[[int], None] = lambda revisions_left: None,
    ) -> None:
        self.db = db
        self.deadline = deadline
        self.patience = patience
        self.report = report
        self.registry = Registry(db, build_rules)
        self.just_archived = JustArchived()
        self.errors: dict[str, str] = {}  # the latest error of each deriver that failed
        self.resting: set[str] = set()
        self._failures: Counter[str] = Counter()
        self._failed_on: set[tuple[str, int]] = set()
        self._step_sizes: dict[str, int] = {}  # of the follow-ups that ran out of time
        self._seconds = 0.0
        self._cut_off = NEVER  # see derive_one_step
        self._disk = DiskGuard(db, "deriving") if guard_disk or build_rules else None

    def has_suspects(self) -> bool:
        """Whether a step is due that may have killed the process in an earlier pull."""
        derivers = self.registry.derivers(settings.get_config(self.db))
        return any(c.unfinished_steps for c in cursors.get_cursors_behind(self.db)) or bool(
            cursors.get_derive_retries(self.db, derivers=derivers, limit=1)
        )

    def run(self) -> Steps[None]:
        """Until all is derived, or the deadline."""
        while not self.deadline.has_passed:
            if self._disk:
                self._disk.require_room()
            outcome = yield from self._round()
            if outcome is Outcome.BUSY and self.patience > 0:
                self.patience -= 0.05
                time.sleep(0.05)
            elif outcome is not Outcome.WORKED:
                break
        if cursors.try_to_derive(self.db, "caught up"):
            derived.record_leads_caught_up(self.db)
        yield

    def derive_one_step(self, seconds: float) -> Steps[bool]:
        """Run one step for each deriver that is behind. Returns whether any ran.

        This is for use while archiving goes on. Nothing runs if any deriver has failed in this
        runner, or has an unfinished step. After `seconds` the step is cut off. That is no failure
        of a deriver, and only leaves the step unfinished.
        """
        _, derivers, behind = self._find_work()
        yield
        if self.errors or any(cursor.unfinished_steps for cursor in behind):
            return False
        outcomes = []
        self._cut_off = Deadline.after(seconds)
        try:
            for group in _group(behind, derivers):
                outcomes.append((yield from self._step(group, derivers)))
                yield
        finally:
            self._cut_off = NEVER
        return Outcome.WORKED in outcomes

    def _find_work(self) -> tuple[Config, dict[str, Deriver], list[Cursor]]:
        """The derivers that are not resting, and those of their cursors that are behind."""
        config = settings.get_config(self.db)
        self._seconds = config.derive_timeout
        derivers = self.registry.derivers(config)
        cursors.register_derivers(self.db, {name: d.version for name, d in derivers.items()})
        derivers = {name: d for name, d in derivers.items() if name not in self.resting}
        behind = [c for c in cursors.get_cursors_behind(self.db) if c.deriver in derivers]
        self.report(max((c.last_revision - c.revision for c in behind), default=0))
        return config, derivers, behind

    def _round(self) -> Steps[Outcome]:
        """Run one step for each deriver. Derivers with an unfinished step come last."""
        config, derivers, behind = self._find_work()
        yield

        groups = _group(behind, derivers)
        outcomes = []
        for group in groups:
            if not group[0].unfinished_steps:
                outcomes.append((yield from self._step(group, derivers)))
                yield
        # A backfill archives the newest first, so all events are derived before any is placed.
        can_wait = self.deadline is NEVER and Outcome.WORKED in outcomes
        for follow_up in self.registry.follow_ups(config):
            if not (can_wait and follow_up.is_cheaper_in_order):
                outcomes.append(self._follow_up(follow_up))
                yield
        for group in groups:
            if group[0].unfinished_steps:
                outcomes.append((yield from self._step(group, derivers)))
                yield
        outcomes.append((yield from self._retry(derivers)))
        return max(outcomes)

    def _step(self, group: list[Cursor], derivers: dict[str, Deriver]) -> Steps[Outcome]:
        """Derive the next batch for a group of cursors that are at the same revision."""
        if min(self.deadline, self._cut_off).has_passed:
            return Outcome.IDLE
        place = group[0]
        group = self._claim(group, derivers)
        if not group:
            return Outcome.BUSY
        rows = archive.list_archived(
            self.db, after=place.revision, up_to=place.last_revision, limit=BATCH_ROWS
        )
        wanted, up_to = _next_batch(rows, [derivers[c.deriver] for c in group], place)
        if wanted and place.unfinished_steps >= GIVE_UP:
            self._skip(place, wanted[0], "Its process was killed, or ran out of memory.")
            return Outcome.WORKED
        if wanted:
            names = [cursor.deriver for cursor in group]
            cursors.count_unfinished_step(self.db, derivers=names, reads=place.reads, up_to=up_to)
            yield
            group = self._claim(group, derivers)

        is_first_read = place.reads == "new" and any(c.deriver == IndexTerms.name for c in group)
        batch = Batch(self.db, wanted, self.just_archived.take(up_to) if is_first_read else None)
        results = []
        for cursor in group:
            deriver = derivers[cursor.deriver]
            own = list(filter(deriver.wants, wanted))
            incidents = self._derive(deriver, batch, own, is_alone=len(group) == 1) if own else []
            if self._cut_off.has_passed:
                return Outcome.IDLE
            results.append((cursor, own, incidents))
            if sum(len(each.events) for each in batch.rule_output.values()) >= MOST_EVENTS_HELD:
                break
        # Only now may the write lock be taken, for lead events and incidents.
        if len(group) > 1 and not self._try_to_write_rule_output(batch):
            return Outcome.WORKED  # the step stays unfinished, so each deriver is next run alone
        waiting = group[len(results) :]
        finished = [_moved(cursor, cursor.revision) | {"ids": []} for cursor in waiting]
        for cursor, own, incidents in results:
            if incidents is not None:
                ids = [execution.id for execution in own]
                finished.append(_moved(cursor, up_to) | {"ids": ids, "incidents": incidents})
            elif len(own) == 1:
                self._skip(cursor, own[0], self.errors[cursor.deriver])
            else:
                cursors.move_cursor(
                    self.db,
                    cursor.deriver,
                    reads=cursor.reads,
                    revision=cursor.revision,
                    unfinished_steps=ONE_AT_A_TIME,
                )
        cursors.finish_steps(self.db, finished)
        return Outcome.WORKED

    def _retry(self, derivers: dict[str, Deriver]) -> Steps[Outcome]:
        outcome = Outcome.IDLE
        for name, id in cursors.get_derive_retries(self.db, derivers=derivers, limit=50):
            if name in self.resting or (name, id) in self._failed_on or self.deadline.has_passed:
                continue
            if cursors.try_to_derive(self.db, name):
                cursors.postpone_derive_retry(self.db, name, id=id)
                yield
            if cursors.try_to_derive(self.db, name):
                executions = archive.get_archived(self.db, ids=[id])
                batch = Batch(self.db, executions)
                incidents = self._derive(derivers[name], batch, executions, is_alone=True)
                if incidents is None:
                    self._record_failure(name, id, self.errors[name])
                else:
                    cursors.record_derived(self.db, name, ids=[id], incidents=incidents)
                outcome = Outcome.WORKED
            yield
        return outcome

    def _follow_up(self, follow_up: FollowUp) -> Outcome:
        name = follow_up.name
        if name in self.resting:
            return Outcome.IDLE
        if not cursors.try_to_derive(self.db, name):
            return Outcome.BUSY
        limit = self._step_sizes.get(name, follow_up.step_size)
        try:
            with self.db.time_limit(max(3 * self._seconds, LEAST_FOLLOW_UP_SECONDS)):
                worked = follow_up.step(self.db, limit)
        except Exception as error:
            if isinstance(error, TimeLimitReached) and limit > 1:
                self._step_sizes[name] = max(limit // 10, 1)
                cursors.record_follow_up(self.db, name, error=_explain(error))
                return Outcome.WORKED
            self.errors[name] = _explain(error)
            self.resting.add(name)
            worked = False
        cursors.record_follow_up(self.db, name, error=self.errors.get(name))
        return Outcome.WORKED if worked else Outcome.IDLE

    def _derive(
        self, deriver: Deriver, batch: Batch, own: Sequence[Archived], is_alone: bool
    ) -> list[Row] | None:
        """The deriver's incidents. None if the deriver failed, and so has written nothing."""
        size = sum(execution.bytes for execution in own)
        try:
            with self._time_limit(self._seconds * max(1, size / BATCH_BYTES)):
                incidents = deriver.derive(batch, own)
                logged = write_rule_output(self.db, batch.rule_output) if is_alone else {}
        except Exception as error:
            batch.rule_output.pop(deriver.name, None)
            if self._cut_off.has_passed:
                return None
            self.errors[deriver.name] = _explain(error)
            if isinstance(error, TimeLimitReached) and len(own) == 1:
                self.resting.add(deriver.name)
            return None
        self.registry.log.written.update(logged)
        return incidents

    def _try_to_write_rule_output(self, batch: Batch) -> bool:
        try:
            with self._time_limit(self._seconds):
                logged = write_rule_output(self.db, batch.rule_output)
        except Exception:
            return False
        self.registry.log.written.update(logged)
        return True

    def _time_limit(self, seconds: float) -> AbstractContextManager[None]:
        return self.db.time_limit(min(seconds, max(self._cut_off.seconds_left, 0)))

    def _claim(self, group: list[Cursor], derivers: dict[str, Deriver]) -> list[Cursor]:
        wanted = [{**vars(c), "version": derivers[c.deriver].version} for c in group]
        claimed = cursors.claim_cursors(self.db, wanted)
        return [cursor for cursor in group if cursor.deriver in claimed]

    def _skip(self, cursor: Cursor, execution: Archived, error: str) -> None:
        self._record_failure(cursor.deriver, execution.id, error)
        cursors.move_cursor(self.db, **_moved(cursor, execution.revision))

    def _record_failure(self, name: str, id: int, error: str) -> None:
        cursors.record_derive_failure(self.db, name, id=id, error=error)
        self.errors[name] = error
        self._failed_on.add((name, id))
        self._failures[name] += 1
        if self._failures[name] >= FAILURES_BEFORE_REST:
            self.resting.add(name)


def _moved(cursor: Cursor, revision: int) -> Row:
    careful = cursor.unfinished_steps >= ONE_AT_A_TIME and revision < cursor.suspect_revision
    return {
        "deriver": cursor.deriver,
        "reads": cursor.reads,
        "revision": revision,
        "unfinished_steps": ONE_AT_A_TIME if careful else 0,
    }


def _group(behind: list[Cursor], derivers: dict[str, Deriver]) -> list[list[Cursor]]:
    """Group the cursors that can share a batch. Cursors for new executions precede history."""
    groups = defaultdict(list)
    for cursor in behind:
        is_alone = cursor.unfinished_steps >= ALONE or derivers[cursor.deriver].changes_payloads
        place = cursor.reads == "history", cursor.revision, cursor.last_revision
        groups[cursor.unfinished_steps, *place, cursor.deriver if is_alone else ""].append(cursor)
    return [groups[key] for key in sorted(groups)]


def _next_batch(
    rows: list[Archived], derivers: list[Deriver], cursor: Cursor
) -> tuple[list[Archived], int]:
    """The executions that any of the derivers wants, and the revision that the batch reaches."""
    wanted: list[Archived] = []
    size = 0
    for row in rows:
        if any(deriver.wants(row) for deriver in derivers):
            size += row.bytes
            if wanted and (size > BATCH_BYTES or cursor.unfinished_steps >= ONE_AT_A_TIME):
                return wanted, row.revision - 1
            wanted.append(row)
    return wanted, rows[-1].revision if len(rows) == BATCH_ROWS else cursor.last_revision


def _explain(error: Exception) -> str:
    if isinstance(error, TimeLimitReached):
        return "It ran out of time. See the setting derive_timeout."
    return describe_unforeseen(error)
