"""Operations on many lessons at once. `review/undo` takes each of them back."""

from dataclasses import dataclass

from reflectd.config import routes
from reflectd.config.replies.lessons import DecisionJson
from reflectd.daemon.api.operations.review import decision_json
from reflectd.daemon.api.rpc import Endpoint
from reflectd.daemon.lessons.presentation import Presenter
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.lessons.undo import UndoHistory
from reflectd.store.lessons.editor import Editor


@dataclass(frozen=True)
class BulkOperations:
    _editor: Editor
    _history: UndoHistory
    _lookup: ProjectLookup
    _presenter: Presenter

    def endpoints(self) -> list[Endpoint]:
        return [
            Endpoint(routes.BULK_RETIRE, self.retire),
            Endpoint(routes.BULK_RESTORE, self.restore),
            Endpoint(routes.BULK_MOVE, self.move),
        ]

    async def retire(self, lessons: list[str]) -> DecisionJson:
        return await decision_json(await self._history.carry_out(lessons, self._editor.reject), self._presenter)

    async def restore(self, lessons: list[str]) -> DecisionJson:
        return await decision_json(await self._history.carry_out(lessons, self._editor.restore), self._presenter)

    async def move(self, lessons: list[str], project: str | None) -> DecisionJson:
        """With no project, they become global."""
        owner = await self._lookup.resolve(project, register=True) if project else None

        def move(lesson: str) -> None:
            self._editor.edit(lesson, project=owner or "")

        return await decision_json(await self._history.carry_out(lessons, move), self._presenter)
