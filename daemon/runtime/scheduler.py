"""A tick that starts whatever is overdue by the record of past runs.

A job tied to a time of day is lost when the machine sleeps through it. A tick catches up instead.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from apscheduler.schedulers.asyncio import AsyncIOScheduler

from reflectd.daemon.runtime.jobs import Jobs, Work
from reflectd.store.days import DAY, Clock, day_of
from reflectd.store.local.job_runs import JobRuns, Run, RunOutcome

TICK_S = 30
RETRY_S = 3600
# Wall time that passed without monotonic time passing: the machine slept, or its clock was set.
JUMP_S = 20


@dataclass(frozen=True)
class Recurring:
    name: str
    every_s: float  # whole days fall due at the start of a UTC day
    work: Work
    # From when to when it is left to a command that is about to run it. A run ends the hold.
    held: tuple[float, float] = (0.0, 0.0)
    opens_at: Callable[[], float] = lambda: 0.0  # it does not start before then, however overdue


def due_at(job: Recurring, last: Run | None, now: float) -> float:
    held_from, held_until = job.held
    not_before = held_until if held_from <= now and (last is None or last.started_at < held_from) else 0.0
    not_before = max(not_before, job.opens_at())
    if last is None or last.outcome == RunOutcome.INTERRUPTED or last.started_at > now + JUMP_S:
        return max(now, not_before)
    start = day_of(last.started_at) * DAY if job.every_s % DAY == 0 else last.started_at
    due = start + job.every_s
    if last.outcome in (RunOutcome.FAILED, RunOutcome.WAITING):
        due = min(due, last.started_at + RETRY_S)
    return max(due, not_before)


class _Ticker(AsyncIOScheduler):  # type: ignore[misc]
    """APScheduler waits for a time of day, which a clock that is set back puts hours away."""

    def wakeup(self) -> None:
        now = datetime.now(UTC)
        for job in self.get_jobs():
            if job.next_run_time > now + timedelta(seconds=TICK_S):
                job.modify(next_run_time=now)
        super().wakeup()


class Scheduler:
    def __init__(
        self,
        jobs: Jobs,
        runs: JobRuns,
        recurring: Sequence[Recurring],
        clock: Clock,
        on_tick: Sequence[Callable[[], object]] = (),
        on_wake: Callable[[], None] = lambda: None,
    ) -> None:
        self._jobs = jobs
        self._runs = runs
        self._recurring = recurring
        self._clock = clock
        self._on_tick = on_tick
        self._on_wake = on_wake
        self._offset = clock() - time.monotonic()
        self._ticker = _Ticker(timezone=UTC)

    def start(self) -> None:
        self._ticker.add_job(
            self.tick, "interval", seconds=TICK_S, next_run_time=datetime.now(UTC), misfire_grace_time=None
        )
        self._ticker.start()

    def hold(self) -> None:
        """Start no further job."""
        self._recurring = ()

    def stop(self) -> None:
        self._ticker.shutdown(wait=False)

    async def tick(self) -> None:
        now = self._clock()
        offset, self._offset = self._offset, now - time.monotonic()
        if abs(offset - self._offset) > JUMP_S:
            self._on_wake()
        for callback in self._on_tick:
            callback()
        for job in self._recurring:
            if not self._jobs.is_running(job.name) and due_at(job, self._runs.last(job.name), now) <= now:
                self._jobs.start(job.name, job.work)

    def upcoming(self) -> dict[str, float]:
        now = self._clock()
        return {job.name: max(due_at(job, self._runs.last(job.name), now), now) for job in self._recurring}
