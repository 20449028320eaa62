"""Learning on command."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from reflectd.config.errors import ReflectdError
from reflectd.daemon.extraction.estimate import Estimate
from reflectd.daemon.extraction.reflection import MAX_WINDOW, WINDOW
from reflectd.daemon.extraction.service import ExtractionService
from reflectd.daemon.history.discovery import SourcePath
from reflectd.daemon.ingest.job import LearningJob
from reflectd.daemon.ingest.pipeline import IngestPipeline, Waiting
from reflectd.daemon.lessons.presentation import Json, Presenter
from reflectd.daemon.runtime.jobs import JobResult, Jobs, Progress
from reflectd.daemon.runtime.pause import Pause
from reflectd.store.store import Store


@dataclass(frozen=True)
class LearningOperations:
    _store: Store
    _jobs: Jobs
    _learner: IngestPipeline
    _learning: LearningJob
    _presenter: Presenter
    _extraction: ExtractionService | None
    _estimate: Callable[[list[SourcePath]], Awaitable[Estimate]]
    _pause: Pause

    async def waiting(self, paths: tuple[str, ...] = ()) -> list[Waiting]:
        return await self._learner.waiting(paths)

    async def estimate(self) -> Estimate:
        return await self._estimate(self._learner.places())

    async def run(self, progress: Progress, paths: tuple[str, ...] = (), again: bool = False) -> Json:
        """Reading, and learning from what recurs. It never waits for a model."""
        self._pause.refuse()
        if again:
            await self._learner.start_over()
        result = await self._jobs.run("run", partial(self._learning.run, paths, progress=progress))
        places = [str(place.path) for place in self._learner.places(paths)]
        return self._report(result) | {"places": places, "reread_advised": self._learner.is_outdated}

    async def extract(self, progress: Progress, paths: tuple[str, ...] = (), retry: bool = False) -> Json | None:
        """None without a model."""
        self._pause.refuse()
        return self._report(await self._extraction.extract(paths, retry, progress)) if self._extraction else None

    async def extract_later(self) -> Json | None:
        if not self._extraction:
            return None
        self._extraction.wake()
        return await self._extraction.backlog()

    async def reflect(self, window: int | None = None) -> Json:
        self._pause.refuse()
        if not self._extraction:
            raise ReflectdError("Reflection needs a model, and none is set. `reflectd setup model` chooses one.")
        if window is not None and not 1 <= window <= MAX_WINDOW:
            raise ReflectdError(f"The window cannot be {window} episodes. Give a number from 1 to {MAX_WINDOW}.")
        return self._report(await self._extraction.reflect(window or WINDOW))

    def _report(self, result: JobResult) -> Json:
        examples = self._store.lessons.many(result.summary.get("examples", ()))
        return result.as_json() | {"examples": self._presenter.lessons(examples)}
