"""Operations on projects."""

from collections.abc import Iterable
from dataclasses import dataclass

from reflectd.config import routes
from reflectd.config.replies.projects import LocalProjectJson, ProjectJson, SyncedProjectJson
from reflectd.daemon.api.rpc import Endpoint
from reflectd.daemon.history.project_resolver import Project as Checkout
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.maintenance.project_management import ProjectManager
from reflectd.store.lessons.queries import Lessons
from reflectd.store.log.projects import Project, Projects


@dataclass(frozen=True)
class ProjectOperations:
    _lessons: Lessons
    _projects: Projects
    _lookup: ProjectLookup
    _manager: ProjectManager

    def endpoints(self) -> list[Endpoint]:
        return [
            Endpoint(routes.PROJECTS_LISTING, self.listing),
            Endpoint(routes.PROJECTS_KEEP_LOCAL, self.keep_local),
            Endpoint(routes.PROJECTS_SYNC, self.sync),
            Endpoint(routes.PROJECTS_MERGE, self.merge),
        ]

    def listing(self) -> list[ProjectJson]:
        return self._present(self._projects.all())

    def _present(self, projects: Iterable[Project]) -> list[ProjectJson]:
        counts, local = self._lessons.live_counts_by_project(), self._projects.local()
        checkouts = self._lookup.registry.checkouts()
        return [
            {
                "id": project.id,
                "name": project.name,
                "aliases": project.aliases,
                "lessons": counts.get(project.id, 0),
                "local": project.id in local,
                "remote": _remote(project.id, list(checkouts[project.id].values())),
                "directories": sorted(checkouts[project.id]),
            }
            for project in projects
        ]

    def _one(self, project: str) -> ProjectJson:
        canonical = self._projects.canonical(project)
        return self._present(each for each in self._projects.all() if each.id == canonical)[0]

    async def keep_local(self, project: str, cwd: str = "", name: str = "") -> LocalProjectJson:
        kept = await self._manager.keep_local(project, cwd, name)
        return {
            **self._one(kept.project),
            "already_shared": {"lessons": kept.lessons_shared, "name": kept.is_name_shared},
            "inside": list(map(self._projects.name, kept.nested)),
            "global_lessons": kept.global_lessons,
        }

    async def sync(self, project: str, cwd: str = "", with_lessons: bool = False) -> SyncedProjectJson:
        owner, lessons = await self._manager.share(project, cwd, with_lessons)
        shared = lessons if with_lessons else 0
        return {**self._one(owner), "shared_now": shared, "still_local": lessons - shared}

    async def merge(self, source: str, target: str, cwd: str = "") -> ProjectJson:
        return self._one(await self._manager.merge(source, target, cwd))


def _remote(project: str, checkouts: list[Checkout]) -> str | None:
    """Known only on a machine that has had a checkout."""
    return next((each.remote for each in sorted(checkouts, key=lambda each: each.id != project) if each.remote), None)
