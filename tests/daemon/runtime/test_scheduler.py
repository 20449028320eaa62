import asyncio
from datetime import datetime, timedelta

import apscheduler.schedulers.base
import pytest

from reflectd.config.errors import ReflectdError
from reflectd.daemon.runtime import scheduler
from reflectd.daemon.runtime.error_reporting import ErrorReporter
from reflectd.daemon.runtime.jobs import JobResult, Jobs
from reflectd.daemon.runtime.scheduler import RETRY_S, RecurringJob, Scheduler
from reflectd.store.days import DAY
from tests.support.stores import new_store


class Rig:
    def __init__(self):
        self.store = new_store()
        self.jobs = Jobs(self.store.runs, ErrorReporter(self.store))
        self.runs = self.wakes = 0
        self.error = None
        recurring = [RecurringJob("daily", DAY, self.work)]
        self.scheduler = Scheduler(self.jobs, self.store.runs, recurring, self.store.clock, on_wake=self.wake)

    def wake(self):
        self.wakes += 1

    async def work(self):
        self.runs += 1
        if self.error:
            raise self.error
        return JobResult(True)

    async def tick(self, **passed):
        self.store.clock.advance(**passed)
        await self.scheduler.tick()
        await asyncio.gather(*(task for task in asyncio.all_tasks() if task.get_name() == "daily"))
        return self.runs


@pytest.fixture
def rig():
    return Rig()


async def test_a_daily_job_runs_once_a_utc_day_and_once_after_a_long_sleep(rig):
    assert [await rig.tick(), await rig.tick(seconds=11 * 3600), await rig.tick(seconds=3600)] == [1, 1, 2]
    assert [await rig.tick(days=9), await rig.tick()] == [3, 3]


async def test_sleep_is_noticed(rig):
    await rig.tick()
    assert rig.wakes == 0
    await rig.tick(days=1)
    assert rig.wakes == 1


async def test_a_run_under_a_fast_clock_does_not_postpone_the_next(rig):
    assert [await rig.tick(days=365), await rig.tick(days=-365)] == [1, 2]


async def test_a_failure_is_recorded_reported_and_retried(rig):
    rig.error = ReflectdError("The disk is on fire.")
    assert [await rig.tick(), await rig.tick(seconds=60), await rig.tick(seconds=RETRY_S)] == [1, 1, 2]
    assert rig.store.runs.last("daily").outcome == "failed"
    assert [(error["message"], error["count"]) for error in rig.store.errors.all()] == [("The disk is on fire.", 2)]


async def test_a_job_cut_short_by_shutdown_runs_again(rig):
    started = asyncio.Event()

    async def endless():
        started.set()
        await asyncio.Event().wait()

    rig.jobs.start("daily", endless)
    await started.wait()
    await rig.jobs.close()
    assert rig.store.runs.last("daily").outcome == "interrupted"
    assert await rig.tick() == 1


@pytest.mark.parametrize("readings", range(8, 14))
async def test_the_tick_goes_on_whenever_the_clock_is_set_back(monkeypatch, readings):
    class Settable(datetime):
        """Goes back two hours after it has been read a number of times."""

        left = readings

        @classmethod
        def now(cls, tz=None):
            cls.left -= 1
            return datetime.now(tz) - timedelta(hours=2 if cls.left < 0 else 0)

    for module in (scheduler, apscheduler.schedulers.base):
        monkeypatch.setattr(module, "datetime", Settable)
    monkeypatch.setattr(scheduler, "TICK_S", 0.01)
    store, ticks = new_store(), asyncio.Queue()
    ticking = Scheduler(None, store.runs, [], store.clock, [lambda: ticks.put_nowait(Settable.left < 0)])
    ticking.start()
    later = [await asyncio.wait_for(ticks.get(), 30) for _ in range(readings + 3)]
    ticking.stop()
    assert later[-3:] == [True] * 3
