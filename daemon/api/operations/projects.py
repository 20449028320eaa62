"""Operations on projects."""

from collections.abc import Sequence

from reflectd.config.errors import ReflectdError
from reflectd.daemon.lessons.presentation import Json
from reflectd.daemon.lessons.project_scope import Scopes
from reflectd.daemon.runtime.pacing import in_steps
from reflectd.store.store import Store

MERGED_PER_STEP = 5


class ProjectOperations:
    def __init__(self, store: Store, scopes: Scopes) -> None:
        self._store = store
        self._scopes = scopes

    def listing(self) -> list[Json]:
        counts = self._store.lessons.live_counts_by_project()
        return [
            {"id": project.id, "name": project.name, "aliases": project.aliases, "lessons": counts.get(project.id, 0)}
            for project in self._store.projects.all()
        ]

    async def merge(self, source: str, target: str, cwd: str = "") -> Json:
        old, new = [await self._scopes.resolve(name, cwd, register=True) for name in (source, target)]
        if not (source and target and old and new) or old == new:
            raise ReflectdError(f"{source!r} and {target!r} are not two different projects. See `reflectd projects`.")
        self._store.projects.alias(old, new)
        async for step in in_steps(self._store.lessons.ids(["active", "core", "archived"], new), MERGED_PER_STEP):
            with self._store.database.transaction():
                self._merge_twins(new, step)
        return next(project for project in self.listing() if project["id"] == new)

    def _merge_twins(self, project: str, some: Sequence[str]) -> None:
        lessons = self._store.lessons
        for lesson in lessons.many(some):
            twins = [twin for twin in lessons.worded(project, lesson.title, lesson.body) if twin.is_live]
            if twins and twins[0].id != lesson.id:
                self._store.editor.merge(lesson.id, twins[0].id)
