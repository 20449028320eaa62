"""Starting the `extract` and `reflect` jobs. They are separate from `run`, so that a slow model delays no reading."""

from collections.abc import Sequence
from functools import partial

from reflectd.config.checks import CheckResult
from reflectd.config.replies.jobs import BacklogJson, LearningSummary
from reflectd.config.replies.status import ExtractionQueueJson
from reflectd.config.settings import Settings
from reflectd.daemon.extraction.batch_call import KnownLessons
from reflectd.daemon.extraction.eligibility import Eligibility
from reflectd.daemon.extraction.job import ExtractionRequest, Extractor
from reflectd.daemon.extraction.reflection import Reflector
from reflectd.daemon.llm.client import LlmClient
from reflectd.daemon.matching.matcher import Matcher
from reflectd.daemon.runtime.jobs import JobResult, Jobs, Progress
from reflectd.daemon.runtime.model_hours import ModelHours
from reflectd.store.local.extraction_queue import MAX_FAILURES
from reflectd.store.local.job_runs import RunOutcome
from reflectd.store.store import Store

EXTRACT = "extract"
REFLECT = "reflect"


class ExtractionService:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        jobs: Jobs,
        model: LlmClient,
        matcher: Matcher,
        eligibility: Eligibility,
        hours: ModelHours,
    ) -> None:
        self._runs = store.runs
        self._jobs = jobs
        self._extractor = Extractor(store, settings, model, KnownLessons(store, matcher), eligibility)
        self._reflector = Reflector(store, model, eligibility)
        self._eligibility = eligibility
        self._is_scheduled = settings.schedule.enabled
        self._hours = hours
        self._commands = 0

    async def extract(self, paths: Sequence[str], retry: bool, progress: Progress) -> JobResult[LearningSummary]:
        """Run `extract` for a person's command. A background run stops after its current call to let this one start."""
        only = await self._eligibility.read_from(paths) if paths else None
        self._commands += 1
        try:
            order = ExtractionRequest(only, on_command=True, retry=retry, progress=progress)
            return await self._jobs.run(EXTRACT, partial(self._extractor.run, order))
        finally:
            self._commands -= 1

    async def extract_unattended(self) -> JobResult[LearningSummary]:
        request = ExtractionRequest(should_yield=lambda: self._commands > 0 or not self._hours.allow(EXTRACT))
        return await self._extractor.run(request)

    def wake(self) -> None:
        """Start `extract` now that there are new episodes, unless its last run failed. The scheduler retries that."""
        last = self._runs.last(EXTRACT)
        has_failed = last is not None and last.outcome == RunOutcome.FAILED
        if self._is_scheduled and self._hours.allow(EXTRACT) and not has_failed and not self._jobs.is_running(EXTRACT):
            self._jobs.start(EXTRACT, self.extract_unattended)

    async def reflect(self, window: int) -> JobResult[LearningSummary]:
        return await self._jobs.run(REFLECT, partial(self._reflector.run, window, on_command=True))

    async def reflect_unattended(self) -> JobResult[LearningSummary]:
        return await self._reflector.run()

    async def backlog(self) -> BacklogJson:
        waiting = sum(not each.is_set_aside for each in await self._extractor.queued())
        backlog: BacklogJson = {"waiting": waiting, "in_background": self._jobs.is_running(EXTRACT)}
        if self._is_scheduled and self._hours.setting:
            backlog["hours"] = self._hours.setting
        return backlog

    def status(self) -> ExtractionQueueJson:
        queued = self._extractor.queue.conversations()
        set_aside = [each.conversation for each in queued if each.is_set_aside]
        return {"waiting": len(queued) - len(set_aside), "set_aside": set_aside}

    async def check(self) -> list[CheckResult]:
        queued = await self._extractor.queued()
        if set_aside := sum(each.is_set_aside for each in queued):
            what = f"Conversations set aside after {MAX_FAILURES} failed tries with the model: {set_aside:,}."
            return [CheckResult("extraction", False, what, "`reflectd run --retry` tries them again.")]
        return [CheckResult("extraction", True, f"Conversations waiting for the model: {len(queued):,}.")]
