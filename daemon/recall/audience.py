"""Which lessons may be given to a conversation: its project, and what its checkout already says or no longer has."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from reflectd.daemon.hosts.events import HookContext
from reflectd.daemon.lessons.file_conflicts import FileConflicts
from reflectd.daemon.lessons.instruction_files import InstructionFiles, Instructions
from reflectd.daemon.lessons.project_scope import Scopes
from reflectd.store.lessons.queries import Lesson


@dataclass(frozen=True)
class Audience:
    project: str | None
    hidden: Collection[str]  # projects whose lessons nobody gets
    _directory: str
    _loaded: Instructions  # by the host itself
    _team: Instructions
    _conflicts: FileConflicts

    def allows(self, lesson: Lesson) -> bool:
        return (
            lesson.is_live and lesson.project not in self.hidden and not self._conflicts.is_withheld(lesson, self._team)
        )

    def needs(self, lesson: Lesson) -> bool:
        return not self._loaded.state(lesson) and self.allows(lesson)

    async def without_outdated(self, lessons: Sequence[Lesson]) -> list[Lesson]:
        return await self._conflicts.without_outdated(lessons, self.project, self._directory)


@dataclass(frozen=True)
class Audiences:
    _scopes: Scopes
    _files: InstructionFiles
    _conflicts: FileConflicts

    async def project(self, context: HookContext) -> str | None:
        if context.project:
            return await self._scopes.reported(context.project)
        return await self._scopes.working_in(context.directory)

    async def of(self, context: HookContext) -> Audience:
        project = await self.project(context)
        loaded, team = await self._files.at(context.host, context.directory)
        self._conflicts.note_directory(project, context.directory)
        return Audience(project, await self._scopes.hidden(), context.directory, loaded, team, self._conflicts)
