"""`schedule.model_hours`: the hours of the day in which background jobs may use the model.

If the daemon missed those hours because the machine was asleep or off, it makes up for them as soon as it runs again.
The extra time is only for jobs that have not finished since the hours began.
"""

from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from reflectd.config.hours import Hours, parse_hours
from reflectd.daemon.runtime.jobs import AnyWork
from reflectd.daemon.runtime.scheduler import TICK_S, RecurringJob
from reflectd.store.days import Clock
from reflectd.store.db.key_value import KeyValueStore
from reflectd.store.local.job_runs import JobRuns, RunOutcome

# The share of the hours for which the daemon must have run. Below 1, so that a restart is not mistaken for sleep.
MIN_AWAKE_SHARE = 0.9

_KEY = "model_hours.latest"


class _Span(Struct, frozen=True):
    """One day's model hours, and for how much of them the daemon ran."""

    setting: str
    start: float
    end: float
    awake_s: float  # includes time spent making up for them

    def is_open(self, now: float) -> bool:
        return now < self.end or self.awake_s < MIN_AWAKE_SHARE * (self.end - self.start)


class ModelHours:
    def __init__(self, setting: str, key_values: KeyValueStore, runs: JobRuns, clock: Clock) -> None:
        self._hours = parse_hours(setting)
        self.setting = setting.strip() if self._hours else ""
        self._key_values = key_values
        self._runs = runs
        self._clock = clock
        self._noted_at = clock()

    async def note_awake(self) -> None:
        """Count the time since the last scheduler tick as time awake, unless the gap is long enough to be sleep."""
        if self._hours is None:
            return
        now = self._clock()
        passed, self._noted_at = now - self._noted_at, now
        span = self._latest(self._hours, now)
        if span.is_open(now) and 0 < passed < 4 * TICK_S:
            span = replace(span, awake_s=span.awake_s + passed)
        if span != self._key_values.get(_KEY, _Span):
            self._key_values.set(_KEY, span)

    def opens_at(self, job: str) -> float:
        """When the job may next use the model, or 0 if it may now."""
        if self._hours is None:
            return 0
        now = self._clock()
        span = self._latest(self._hours, now)
        if now < span.end or (span.is_open(now) and not self._has_finished(job, span.start)):
            return 0
        return self._hours.next_start(now)

    def allow(self, job: str) -> bool:
        return not self.opens_at(job)

    def recurring(self, job: str, every_s: float, work: AnyWork) -> RecurringJob:
        return RecurringJob(job, every_s, work, opens_at=partial(self.opens_at, job))

    def _latest(self, hours: Hours, now: float) -> _Span:
        start, end = hours.latest(now)
        known = self._key_values.get(_KEY, _Span)
        if known is None or known.setting != self.setting or known.start > start:
            # Nothing is owed for the time before the hours were set, or after the clock was set back.
            return _Span(self.setting, start, end, now - start)
        return known if known.start == start else _Span(self.setting, start, end, 0)

    def _has_finished(self, job: str, since: float) -> bool:
        last = self._runs.last(job)
        if last is None or last.started_at < since or last.summary.get("stopped"):
            return False
        return last.outcome in (RunOutcome.OK, RunOutcome.NOTHING)
