"""Operations that erase, save, restore and tidy the store."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from reflectd.daemon.consolidation.job import Consolidation
from reflectd.daemon.lessons.presentation import Json, Presenter
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.maintenance.backups import Backups
from reflectd.daemon.maintenance.deferred_work import DeferredWork
from reflectd.daemon.maintenance.lifecycle import Lifecycle
from reflectd.daemon.maintenance.recovery import set_aside_copies
from reflectd.daemon.maintenance.restoring import Losses, Restorer
from reflectd.daemon.runtime.jobs import Jobs, Progress
from reflectd.daemon.runtime.pacing import Pace, checkpointed, in_steps
from reflectd.store.model.ids import adopted_id
from reflectd.store.store import Store

FORGOTTEN_PER_STEP = 2
EPISODES_PER_STEP = 10


@dataclass(frozen=True)
class DataOperations:
    _store: Store
    _lookup: ProjectLookup
    _presenter: Presenter
    _deferred_work: DeferredWork
    _backups: Backups
    _restorer: Restorer

    async def doomed(self, lessons: tuple[str, ...] = (), project: str | None = None, cwd: str = "") -> list[Json]:
        """What `forget` would erase."""
        named = [self._store.lessons.find(lesson).id for lesson in lessons]
        if project:
            named += self._store.lessons.ids(project=await self._lookup.resolve(project, cwd))
        found: dict[str, None] = {}
        async for step in self._in_steps(named):
            found |= dict.fromkeys(self._store.erasure.with_merged(step))
        return [lesson async for part in self._presenter.in_parts(list(found)) for lesson in part]

    async def forget(self, lessons: tuple[str, ...], project: str | None = None, cwd: str = "") -> Json:
        owner = await self._lookup.resolve(project, cwd) if project else None
        erasure, pace = self._store.erasure, Pace()
        # The episodes go first, or their project could teach something new meanwhile.
        while owner and erasure.erase_episodes(owner, EPISODES_PER_STEP):
            await pace.yield_to_requests()
        if owner:
            self._store.command_uses.erase(self._store.projects.spellings(owner))
        forgotten: list[str] = []
        renamed: set[str] = set()
        async for step in self._in_steps(lessons):
            # Strangers in one family go together, or the first to go would have the others kept.
            step += set(erasure.bystanders(step)).intersection(lessons)
            renamed.update(erasure.bystanders(erasure.with_merged(step)))
            forgotten += erasure.forget(step)
        return {
            "forgotten": forgotten,
            "renamed": {old: adopted_id(old) for old in sorted(renamed)},
            "scrubbed": await self._deferred_work.scrub(),
            "damaged_copies": list(map(str, set_aside_copies(self._store.database.path))),
        }

    async def _in_steps(self, lessons: Sequence[str]) -> AsyncIterator[list[str]]:
        """A few at a time, without those that have gone meanwhile."""
        async for step in in_steps(lessons, FORGOTTEN_PER_STEP):
            yield [lesson.id for lesson in self._store.lessons.many(step)]
            await checkpointed(self._store.database.file_guard())

    async def backup(self, file: str, force: bool = False) -> Json:
        return {"file": file, "records": await self._backups.write(Path(file), force)}

    async def losses(self, file: str) -> Json:
        """What `restore` would erase or change."""
        return self._losses_json(await self._restorer.losses(Path(file)))

    async def restore(self, file: str, only_add: bool = False) -> Json:
        losses = await self._restorer.losses(Path(file))
        gone = self._losses_json(Losses() if only_add else losses)
        return asdict(await self._restorer.restore(Path(file), losses.records if only_add else ())) | gone

    def _losses_json(self, losses: Losses) -> Json:
        policy = {key: {"from": now, "to": after} for key, (now, after) in losses.policy.items()}
        return {"erased": self._presenter.lessons(losses.lessons.values()), "policy": policy}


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
