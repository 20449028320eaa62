"""Operations on projects."""

from collections.abc import Sequence

from reflectd.config.errors import ReflectdError
from reflectd.daemon.history.project_identity import ProjectIdentity
from reflectd.daemon.history.project_resolver import Project
from reflectd.daemon.lessons.presentation import Json
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.maintenance.local_projects import LocalProjects
from reflectd.daemon.runtime.pacing import in_steps
from reflectd.store.model.ids import is_project_id
from reflectd.store.store import Store

MERGED_PER_STEP = 5


class ProjectOperations:
    def __init__(self, store: Store, lookup: ProjectLookup, local: LocalProjects) -> None:
        self._store = store
        self._lookup = lookup
        self._local = local

    def listing(self) -> list[Json]:
        counts, local = self._store.lessons.live_counts_by_project(), self._store.projects.local()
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
            for project in self._store.projects.all()
        ]

    def _one(self, project: str) -> Json:
        canonical = self._store.projects.canonical(project)
        return next(each for each in self.listing() if each["id"] == canonical)

    async def keep_local(self, project: str, cwd: str = "", name: str = "") -> Json:
        """With `name`, the project is the id of one whose history has yet to be read."""
        store = self._store
        found = project if name and is_project_id(project) else await self._lookup.find(project, cwd)
        if isinstance(found, ProjectIdentity):
            await self._lookup.workplace(str(found.root))  # it may be a known project with a new remote
        registry = self._lookup.registry
        seen = await self._lookup.in_full(str(found.root)) if isinstance(found, ProjectIdentity) else None
        owner, before = (
            registry.id_of(seen) if seen else store.projects.canonical(str(found)),
            store.lessons.local_ids(),
        )
        with store.database.transaction():
            store.projects.set_local(owner, True)
            if isinstance(found, ProjectIdentity) and seen:
                owner = registry.enter(seen, [str(found.root)])
            elif name:
                store.projects.register(owner, name)
            inside = sorted(registry.inside(owner) - store.projects.local())
            self._local.keep([owner, *inside])
        local = store.lessons.local_ids()
        held = [lesson for each in (owner, *inside) for lesson in store.lessons.ids(project=each)]
        is_known = any(map(store.projects.is_shared, (owner, *inside)))
        return self._one(owner) | {
            "already_shared": {"lessons": len(set(held) - local), "name": is_known},
            "inside": list(map(store.projects.name, inside)),
            "global_lessons": sorted((local - before).intersection(store.lessons.ids(only_global=True))),
        }

    async def sync(self, project: str, cwd: str = "", with_lessons: bool = False) -> Json:
        store, owner = self._store, await self._lookup.resolve(project, cwd)
        if not (owner and store.projects.is_named(owner)):
            raise ReflectdError(f"{project!r} is not a local project. See `reflectd projects`.")
        self._local.share(owner)
        local = store.lessons.local_ids()
        kept = [each for each in store.lessons.ids(["active", "core", "proposed"], owner) if each in local]
        async for step in in_steps(kept if with_lessons else [], MERGED_PER_STEP):
            for lesson in store.lessons.many(step):
                store.editor.share(lesson.id)
        return self._one(owner) | {
            "shared_now": len(kept) * with_lessons,
            "still_local": 0 if with_lessons else len(kept),
        }

    async def merge(self, source: str, target: str, cwd: str = "") -> Json:
        old, new = [await self._lookup.resolve(name, cwd, register=True) for name in (source, target)]
        if not (source and target and old and new) or old == new:
            raise ReflectdError(f"{source!r} and {target!r} are not two different projects. See `reflectd projects`.")
        self._store.projects.alias(old, new)
        if self._store.projects.is_local(new):
            self._local.keep([new])
        async for step in in_steps(self._store.lessons.ids(["active", "core", "archived"], new), MERGED_PER_STEP):
            with self._store.database.transaction():
                self._merge_twins(new, step)
        return self._one(new)

    def _merge_twins(self, project: str, some: Sequence[str]) -> None:
        lessons = self._store.lessons
        for lesson in lessons.many(some):
            twins = [
                twin
                for twin in lessons.worded(project, lesson.title, lesson.body)
                if twin.is_live and twin.only == lesson.only
            ]
            if twins and twins[0].id != lesson.id:
                self._store.editor.merge(lesson.id, twins[0].id)


def _remote(project: str, checkouts: list[Project]) -> str | None:
    """Known only on a machine that has had a checkout."""
    return next((each.remote for each in sorted(checkouts, key=lambda each: each.id != project) if each.remote), None)
