"""Running jobs. Only one of each name runs at a time, every run is recorded, and a job outlives its caller."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from reflectd.config.replies.jobs import JobJson
from reflectd.daemon.runtime.error_reporting import ErrorReporter
from reflectd.daemon.runtime.event_bus import EventBus
from reflectd.store.local.job_runs import JobRuns, RunOutcome

logger = logging.getLogger(__name__)

Progress = Callable[[int, int], None]  # done, total
Summary = TypeVar("Summary", bound=Mapping[str, object], covariant=True)


@dataclass(frozen=True)
class JobResult(Generic[Summary]):
    did_something: bool
    summary: Summary | None = None  # recorded: counts and ids, never a lesson's text
    failures: Sequence[str] = ()
    is_out_of_budget: bool = False

    @property
    def outcome(self) -> RunOutcome:
        if self.failures:
            return RunOutcome.FAILED
        if self.is_out_of_budget:
            return RunOutcome.WAITING
        return RunOutcome.OK if self.did_something else RunOutcome.NOTHING

    def outcome_json(self) -> JobJson:
        return {"outcome": self.outcome, "progressed": self.did_something, "failures": list(self.failures)}


Work = Callable[[], Awaitable[JobResult[Summary]]]
AnyWork = Work[Mapping[str, object]]  # for code that does not read the summary


class Jobs:
    def __init__(self, runs: JobRuns, reporter: ErrorReporter, bus: EventBus | None = None) -> None:
        self._bus = bus or EventBus(time.time)
        self._runs = runs
        self._reporter = reporter
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._tasks: set[asyncio.Task[object]] = set()

    def start(self, name: str, work: Work[Summary]) -> asyncio.Task[JobResult[Summary]]:
        task = asyncio.create_task(self._run(name, work), name=name)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def run(self, name: str, work: Work[Summary]) -> JobResult[Summary]:
        """A failure is in the result, and in the error log; it is never raised."""
        task = self.start(name, work)
        await asyncio.wait([task])
        if task.cancelled():
            return JobResult(
                False, failures=["A change of settings or a pause stopped this. Nothing is lost: run it again."]
            )
        return task.result()

    def is_running(self, name: str) -> bool:
        return any(task.get_name() == name for task in self._tasks)

    async def _run(self, name: str, work: Work[Summary]) -> JobResult[Summary]:
        async with self._locks[name]:
            try:
                return await self._recorded(name, work)
            except Exception as error:  # the run itself could not be recorded
                return JobResult(False, failures=[self._reporter.report_exception(name, error)])

    async def _recorded(self, name: str, work: Work[Summary]) -> JobResult[Summary]:
        run = self._runs.start(name)
        self._bus.publish("JobStarted", {"job": name})
        try:
            result = await work()
        except asyncio.CancelledError:
            self._runs.finish(run, RunOutcome.INTERRUPTED, {})
            raise
        except Exception as error:
            result = JobResult(False, failures=[self._reporter.describe(error)])
        for failure in result.failures:
            self._reporter.report(name, "job_failed", failure)
        self._runs.finish(run, result.outcome, {**(result.summary or {}), "failed": len(result.failures)})
        self._bus.publish("JobFinished", {"job": name, "outcome": result.outcome})
        if result.did_something:
            logger.info("%s: %s", name, result.outcome)
        return result

    async def cancel(self, names: Collection[str]) -> None:
        tasks = [task for task in self._tasks if task.get_name() in names]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def close(self) -> None:
        await self.cancel({task.get_name() for task in self._tasks})
