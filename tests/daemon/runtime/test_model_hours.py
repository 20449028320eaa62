import asyncio
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from reflectd.config.errors import ReflectdError
from reflectd.config.loading import parse_settings
from reflectd.daemon.runtime.error_reporting import ErrorReporter
from reflectd.daemon.runtime.jobs import JobResult, Jobs
from reflectd.daemon.runtime.model_hours import ModelHours
from reflectd.daemon.runtime.scheduler import Scheduler
from tests.support.stores import Clock, new_store

ZONE = "America/New_York"
STEP_S = 100


@pytest.fixture(autouse=True)
def local_time():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", ZONE)
        time.tzset()
        yield
    time.tzset()


def at(day, hour):
    """In March 2026, when the clocks went forward on the 8th."""
    return datetime(2026, 3, day, hour, tzinfo=ZoneInfo(ZONE)).timestamp()


class Laptop:
    """With an hourly job, from noon on the 2nd."""

    def __init__(self, setting="01:00-04:00"):
        self.clock = Clock(at(2, 12))
        self.store = new_store(self.clock)
        self.result = JobResult(True)
        self.start_daemon(setting)

    def start_daemon(self, setting="01:00-04:00"):
        store = self.store
        self.hours = ModelHours(setting, store.key_values, store.runs, self.clock)
        recurring = [self.hours.recurring("job", 3600, self.work)]
        self.scheduler = Scheduler(Jobs(store.runs, ErrorReporter(store)), store.runs, recurring, self.clock)

    async def work(self):
        self.ran.append(time.localtime(self.clock.now).tm_hour)
        return self.result

    async def awake(self, start, end):
        """The hours at which the job ran."""
        self.ran = []
        for self.clock.now in range(int(start), int(end), STEP_S):
            await self.scheduler.tick()
            await self.hours.note_awake()
            await asyncio.gather(*(task for task in asyncio.all_tasks() if task.get_name() == "job"))
        return self.ran


@pytest.mark.parametrize(("setting", "hours"), [("01:00-04:00", [1, 2, 3]), ("23:00 - 1:00", [23, 0])])
async def test_a_machine_that_stays_awake_works_only_in_the_hours(setting, hours):
    laptop = Laptop(setting)
    assert await laptop.awake(at(2, 21), at(3, 8)) == hours
    assert laptop.scheduler.upcoming() == {"job": at(4, 1) if hours[0] == 1 else at(3, 23)}


@pytest.mark.parametrize("restarts", [False, True])
async def test_nights_that_were_slept_through_are_made_up_for_once(restarts):
    laptop = Laptop()
    assert await laptop.awake(at(2, 12), at(2, 13)) == []
    if restarts:
        laptop.start_daemon()
    assert await laptop.awake(at(5, 9), at(5, 14)) == [9]


async def test_a_backlog_gets_as_long_as_was_missed_and_no_longer():
    laptop = Laptop()
    laptop.result = JobResult(True, {"stopped": "gave_way"})
    assert await laptop.awake(at(3, 1), at(3, 2)) == [1]
    assert await laptop.awake(at(3, 9), at(3, 14)) == [9, 10]
    assert await laptop.awake(at(4, 1), at(4, 8)) == [1, 2, 3]


async def test_nothing_is_made_up_for_a_job_that_finished_before_the_machine_slept():
    laptop = Laptop()
    await laptop.awake(at(3, 1), at(3, 2))
    assert await laptop.awake(at(3, 9), at(3, 11)) == []


async def test_changing_the_hours_or_setting_the_clock_back_owes_nothing():
    laptop = Laptop()
    await laptop.awake(at(2, 12), at(2, 13))
    assert await laptop.awake(at(1, 12), at(1, 13)) == []
    laptop.start_daemon("02:00-05:00")
    assert await laptop.awake(at(3, 12), at(3, 13)) == []


async def test_the_hours_follow_the_wall_clock_into_summer():
    assert await Laptop().awake(at(8, 0), at(8, 7)) == [1, 3]


@pytest.mark.parametrize("setting", ["any", "", "00:00-24:00"])
async def test_any_time_is_allowed_without_hours(setting):
    assert await Laptop(setting).awake(at(2, 23), at(3, 1)) == [23, 0]


@pytest.mark.parametrize("value", ['"night"', '"1-6"', '"01:00-25:00"', '"01:00-01:00"', "5", '["01:00-06:00"]'])
def test_other_values_are_refused_by_name(value):
    with pytest.raises(ReflectdError, match=r'schedule\.model_hours cannot be .*or "any"\.$'):
        parse_settings(f"[schedule]\nmodel_hours = {value}", "file")
