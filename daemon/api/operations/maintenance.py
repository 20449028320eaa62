"""Operations that erase, save, restore and tidy the store."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from reflectd.config import routes
from reflectd.config.replies.data import BackupJson, ForgottenJson, LossesJson, PolicyChangeJson, RestoredJson
from reflectd.config.replies.jobs import ConsolidationJson, ConsolidationSummary, LifecycleJson, LifecycleSummary
from reflectd.config.replies.lessons import LessonJson
from reflectd.daemon.api.rpc import Endpoint
from reflectd.daemon.consolidation.job import Consolidation
from reflectd.daemon.lessons.presentation import Presenter
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.maintenance.backups import Backups
from reflectd.daemon.maintenance.daily import DailyMaintenance
from reflectd.daemon.maintenance.deferred_work import DeferredWork
from reflectd.daemon.maintenance.forgetting import Forgetting
from reflectd.daemon.maintenance.recovery import set_aside_copies
from reflectd.daemon.maintenance.restoring import Losses, Restorer
from reflectd.daemon.runtime.jobs import Jobs, Progress
from reflectd.store.db.database import Database
from reflectd.store.lessons.queries import Lessons


@dataclass(frozen=True)
class DataOperations:
    _lessons: Lessons
    _database: Database
    _lookup: ProjectLookup
    _presenter: Presenter
    _deferred_work: DeferredWork
    _forgetting: Forgetting
    _backups: Backups
    _restorer: Restorer

    def endpoints(self) -> list[Endpoint]:
        return [
            Endpoint(routes.DATA_DOOMED, self.preview_forget),
            Endpoint(routes.DATA_FORGET, self.forget),
            Endpoint(routes.DATA_BACKUP, self.backup),
            Endpoint(routes.DATA_LOSSES, self.preview_restore),
            Endpoint(routes.DATA_RESTORE, self.restore),
        ]

    async def preview_forget(
        self, lessons: tuple[str, ...] = (), project: str | None = None, cwd: str = ""
    ) -> list[LessonJson]:
        """What `forget` would erase."""
        named = [self._lessons.find(lesson).id for lesson in lessons]
        if project:
            named += self._lessons.ids(project=await self._lookup.resolve(project, cwd))
        found = await self._forgetting.with_merged(named)
        return [lesson async for part in self._presenter.in_parts(found) for lesson in part]

    async def forget(self, lessons: tuple[str, ...], project: str | None = None, cwd: str = "") -> ForgottenJson:
        owner = await self._lookup.resolve(project, cwd) if project else None
        forgotten, renamed = await self._forgetting.forget(lessons, owner)
        return {
            "forgotten": forgotten,
            "renamed": renamed,
            "scrubbed": await self._deferred_work.scrub(),
            "damaged_copies": list(map(str, set_aside_copies(self._database.path))),
        }

    async def backup(self, file: str, force: bool = False) -> BackupJson:
        return {"file": file, "records": await self._backups.write(Path(file), force)}

    async def preview_restore(self, file: str) -> LossesJson:
        """What `restore` would erase or change."""
        return self._losses_json(await self._restorer.losses(Path(file)))

    async def restore(self, file: str, only_add: bool = False) -> RestoredJson:
        losses = await self._restorer.losses(Path(file))
        gone = self._losses_json(Losses() if only_add else losses)
        restored = await self._restorer.restore(Path(file), losses.records if only_add else ())
        return {"added": restored.added, "known": restored.known, "unreadable": restored.unreadable, **gone}

    def _losses_json(self, losses: Losses) -> LossesJson:
        policy: dict[str, PolicyChangeJson] = {
            key: {"from": now, "to": after} for key, (now, after) in losses.policy.items()
        }
        return {"erased": self._presenter.lessons(losses.lessons.values()), "policy": policy}


@dataclass(frozen=True)
class LifecycleOperations:
    _jobs: Jobs
    _lifecycle: DailyMaintenance

    def endpoints(self) -> list[Endpoint]:
        return [Endpoint(routes.LIFECYCLE_RUN, self.run)]

    async def run(self) -> LifecycleJson:
        result = await self._jobs.run("lifecycle", self._lifecycle.run)
        summary: LifecycleSummary = result.summary or {}
        return {**result.outcome_json(), **summary}


@dataclass(frozen=True)
class ConsolidationOperations:
    _jobs: Jobs
    _consolidation: Consolidation

    def endpoints(self) -> list[Endpoint]:
        return [Endpoint(routes.CONSOLIDATION_RUN, self.run)]

    async def run(self, progress: Progress) -> ConsolidationJson:
        work = partial(self._consolidation.run, progress, on_command=True)
        result = await self._jobs.run("consolidate", work)
        summary: ConsolidationSummary = result.summary or {}
        return {**result.outcome_json(), **summary}
