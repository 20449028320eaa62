"""Learning on command."""

from dataclasses import dataclass
from functools import partial

from reflectd.daemon.jobs import Jobs, Progress
from reflectd.daemon.learning.job import LearningJob
from reflectd.daemon.learning.pipeline import Learner, Waiting
from reflectd.daemon.presentation import Json, Presenter
from reflectd.store.store import Store


@dataclass(frozen=True)
class LearningOperations:
    _store: Store
    _jobs: Jobs
    _learner: Learner
    _learning: LearningJob
    _presenter: Presenter

    async def waiting(self, paths: tuple[str, ...] = ()) -> list[Waiting]:
        return await self._learner.waiting(paths)

    async def run(self, progress: Progress, paths: tuple[str, ...] = ()) -> Json:
        result = await self._jobs.run("run", partial(self._learning.run, paths, progress=progress))
        examples = self._store.lessons.many(result.summary.get("examples", ()))
        return result.as_json() | {
            "examples": self._presenter.lessons(examples),
            "places": [str(place.path) for place in self._learner.places(paths)],
        }
