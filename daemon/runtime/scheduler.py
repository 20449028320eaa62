"""Starting recurring jobs. At each tick, every job that is overdue by the record of its last run is started.

A job tied to a time of day would be missed whenever the machine slept through that time.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from apscheduler.schedulers.asyncio import AsyncIOScheduler

from reflectd.daemon.runtime.jobs import AnyWork, Jobs
from reflectd.store.days import DAY, Clock, day_of
from reflectd.store.local.job_runs import JobRuns, Run, RunOutcome

TICK_S = 30
RETRY_S = 3600
# If wall time and monotonic time drift apart by more than this in one tick, the machine slept or its clock was set.
JUMP_S = 20


@dataclass(frozen=True)
class RecurringJob:
    name: str
    every_s: float  # whole days fall due at the start of a UTC day
    work: AnyWork
    # The start and end of a period in which the job is left to a command that is about to run it. A run ends the hold.
    held: tuple[float, float] = (0.0, 0.0)
    opens_at: Callable[[], float] = lambda: 0.0  # the earliest start, however overdue the job is


def due_at(job: RecurringJob, last: Run | None, now: float) -> float:
    """When the job should next start, given its last run."""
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
    """Keeps ticking when the clock is set back. APScheduler alone would wait for the old time of day to come round."""

    def wakeup(self) -> None:
        now = datetime.now(UTC)
        for job in self.get_jobs():
            if job.next_run_time > now + timedelta(seconds=TICK_S):
                job.modify(next_run_time=now)
        super().wakeup()

    def _start_timer(self, wait_seconds: float | None) -> None:
        # The clock can also be set back after `wakeup` has looked, since APScheduler reads it a moment later.
        super()._start_timer(wait_seconds and min(wait_seconds, TICK_S))


class Scheduler:
    def __init__(
        self,
        jobs: Jobs,
        runs: JobRuns,
        recurring: Sequence[RecurringJob],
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
        """When each job will next start, by name."""
        now = self._clock()
        return {job.name: max(due_at(job, self._runs.last(job.name), now), now) for job in self._recurring}
