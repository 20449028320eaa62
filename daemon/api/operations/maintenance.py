"""Operations that erase, save, restore and tidy the store."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from reflectd.daemon.consolidation.job import Consolidation
from reflectd.daemon.lessons.presentation import Json, Presenter
from reflectd.daemon.lessons.project_scope import Scopes
from reflectd.daemon.maintenance.backups import Backups, Restored
from reflectd.daemon.maintenance.deferred_work import DeferredWork
from reflectd.daemon.maintenance.lifecycle import Lifecycle
from reflectd.daemon.maintenance.recovery import set_aside_copies
from reflectd.daemon.runtime.jobs import Jobs, Progress
from reflectd.store.store import Store


@dataclass(frozen=True)
class DataOperations:
    _store: Store
    _scopes: Scopes
    _presenter: Presenter
    _upkeep: DeferredWork
    _backups: Backups

    async def doomed(self, lessons: tuple[str, ...] = (), project: str | None = None, cwd: str = "") -> list[Json]:
        """What `forget` would erase."""
        named = [self._store.lessons.find(lesson).id for lesson in lessons]
        if project:
            named += self._store.lessons.ids(project=await self._scopes.resolve(project, cwd))
        return self._presenter.lessons(self._store.lessons.many(self._store.erasure.with_merged(named)))

    async def forget(self, lessons: tuple[str, ...], project: str | None = None, cwd: str = "") -> Json:
        owner = await self._scopes.resolve(project, cwd) if project else None
        with self._store.database.transaction():
            forgotten = self._store.erasure.forget(lesson.id for lesson in self._store.lessons.many(lessons))
            if owner:
                self._store.erasure.erase_episodes(owner)
        return {
            "forgotten": forgotten,
            "scrubbed": await self._upkeep.scrub(),
            "damaged_copies": list(map(str, set_aside_copies(self._store.database.path))),
        }

    async def backup(self, file: str) -> Json:
        return {"file": file, "records": await self._backups.write(Path(file))}

    async def restore(self, file: str) -> Restored:
        return await self._backups.restore(Path(file))


@dataclass(frozen=True)
class LifecycleOperations:
    _jobs: Jobs
    _lifecycle: Lifecycle

    async def run(self) -> Json:
        return (await self._jobs.run("lifecycle", self._lifecycle.run)).as_json()


@dataclass(frozen=True)
class ConsolidationOperations:
    _jobs: Jobs
    _consolidation: Consolidation

    async def run(self, progress: Progress) -> Json:
        work = partial(self._consolidation.run, progress, on_command=True)
        return (await self._jobs.run("consolidate", work)).as_json()
