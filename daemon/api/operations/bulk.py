"""Operations on many lessons at once. `review/undo` takes each of them back."""

from dataclasses import dataclass

from reflectd.daemon.api.operations.review import outcome
from reflectd.daemon.lessons.presentation import Json, Presenter
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.lessons.undo import UndoHistory
from reflectd.store.store import Store


@dataclass(frozen=True)
class BulkOperations:
    _store: Store
    _history: UndoHistory
    _lookup: ProjectLookup
    _presenter: Presenter

    async def retire(self, lessons: list[str]) -> Json:
        return await outcome(await self._history.carry_out(lessons, self._store.editor.reject), self._presenter)

    async def restore(self, lessons: list[str]) -> Json:
        return await outcome(await self._history.carry_out(lessons, self._store.editor.restore), self._presenter)

    async def move(self, lessons: list[str], project: str | None) -> Json:
        """With no project, they become global."""
        owner = await self._lookup.resolve(project, register=True) if project else None

        def move(lesson: str) -> None:
            self._store.editor.edit(lesson, project=owner or "")

        return await outcome(await self._history.carry_out(lessons, move), self._presenter)
