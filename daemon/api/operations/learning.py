"""Starting the jobs that learn from history."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Unpack

from reflectd.config import routes
from reflectd.config.errors import ReflectdError
from reflectd.config.replies.jobs import BacklogJson, LearningExtras, LearningJson, LearningSummary, UnreadJson
from reflectd.config.replies.models import EstimateJson
from reflectd.daemon.api.rpc import Endpoint
from reflectd.daemon.extraction.estimate import Estimate
from reflectd.daemon.extraction.reflection import MAX_WINDOW, WINDOW
from reflectd.daemon.extraction.service import ExtractionService
from reflectd.daemon.history.discovery import SourcePath
from reflectd.daemon.ingest.job import LearningJob
from reflectd.daemon.ingest.pipeline import IngestPipeline
from reflectd.daemon.lessons.presentation import Presenter
from reflectd.daemon.runtime.jobs import JobResult, Jobs, Progress
from reflectd.daemon.runtime.pause import Pause
from reflectd.store.lessons.queries import Lessons


@dataclass(frozen=True)
class LearningOperations:
    _lessons: Lessons
    _jobs: Jobs
    _pipeline: IngestPipeline
    _job: LearningJob
    _presenter: Presenter
    _extraction: ExtractionService | None
    _estimate: Callable[[list[SourcePath]], Awaitable[Estimate]]
    _pause: Pause

    def endpoints(self) -> list[Endpoint]:
        return [
            Endpoint(routes.LEARNING_WAITING, self.waiting),
            Endpoint(routes.LEARNING_ESTIMATE, self.estimate),
            Endpoint(routes.LEARNING_RUN, self.run),
            Endpoint(routes.LEARNING_EXTRACT, self.extract),
            Endpoint(routes.LEARNING_EXTRACT_LATER, self.extract_later),
            Endpoint(routes.LEARNING_REFLECT, self.reflect),
        ]

    async def waiting(self, paths: tuple[str, ...] = ()) -> list[UnreadJson]:
        return await self._pipeline.waiting(paths)

    async def estimate(self) -> EstimateJson:
        found = await self._estimate(self._pipeline.places())
        return {"episodes": found.episodes, "calls": found.calls, "tokens": found.tokens}

    async def run(self, progress: Progress, paths: tuple[str, ...] = (), again: bool = False) -> LearningJson:
        """Read new history and learn from it by rules alone, without waiting for a model."""
        self._pause.refuse()
        if again:
            await self._pipeline.start_over()
        result = await self._jobs.run("run", partial(self._job.run, paths, progress=progress))
        places = [str(place.path) for place in self._pipeline.places(paths)]
        return self._report(result, places=places, reread_advised=self._pipeline.is_outdated)

    async def extract(
        self, progress: Progress, paths: tuple[str, ...] = (), retry: bool = False
    ) -> LearningJson | None:
        """None if no model is set."""
        self._pause.refuse()
        return self._report(await self._extraction.extract(paths, retry, progress)) if self._extraction else None

    async def extract_later(self) -> BacklogJson | None:
        if not self._extraction:
            return None
        self._extraction.wake()
        return await self._extraction.backlog()

    async def reflect(self, window: int | None = None) -> LearningJson:
        self._pause.refuse()
        if not self._extraction:
            raise ReflectdError("Reflection needs a model, and none is set. `reflectd setup model` chooses one.")
        if window is not None and not 1 <= window <= MAX_WINDOW:
            raise ReflectdError(f"The window cannot be {window} excerpts. Give a number from 1 to {MAX_WINDOW}.")
        return self._report(await self._extraction.reflect(window or WINDOW))

    def _report(self, result: JobResult[LearningSummary], **extras: Unpack[LearningExtras]) -> LearningJson:
        summary: LearningSummary = result.summary or {}
        examples = self._lessons.many(summary.get("examples", ()))
        return {**result.outcome_json(), **summary, "examples": self._presenter.lessons(examples), **extras}
