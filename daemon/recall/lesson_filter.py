"""Deciding which lessons a conversation may get, by their scope and by the files of its checkout."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from reflectd.daemon.hosts.events import HookContext
from reflectd.daemon.lessons.file_conflicts import FileConflicts
from reflectd.daemon.lessons.instruction_files import InstructionFiles, Instructions
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.lessons.workplace import Workplace
from reflectd.store.lessons.queries import Lesson


@dataclass(frozen=True)
class LessonFilter:
    """Filters lessons for one hook event."""

    place: Workplace
    hidden: Collection[str]  # projects whose lessons nobody gets
    _paths: Sequence[str]  # that the agent is working on
    _loaded: Instructions  # the instruction files that the host loads by itself
    _team: Instructions
    _conflicts: FileConflicts

    @property
    def project(self) -> str | None:
        return self.place.project

    def allows(self, lesson: Lesson) -> bool:
        """Whether the lesson is live, in scope, and not contradicted by an instruction file."""
        is_meant = lesson.is_live and lesson.project not in self.hidden and self.place.holds(lesson, self._paths)
        return is_meant and not self._conflicts.is_withheld(lesson, self._team)

    def needs(self, lesson: Lesson) -> bool:
        """Whether the lesson is allowed, and not already stated in a file that the host loads."""
        return not self._loaded.state(lesson) and self.allows(lesson)

    async def without_outdated(self, lessons: Sequence[Lesson]) -> list[Lesson]:
        return await self._conflicts.without_outdated(lessons, self.project, self.place.own_directory)


@dataclass(frozen=True)
class LessonFilterFactory:
    """Builds the `LessonFilter` for a hook's context."""

    _lookup: ProjectLookup
    _files: InstructionFiles
    _conflicts: FileConflicts

    async def place(self, context: HookContext) -> Workplace:
        return await self._lookup.workplace(context.directory, context.project, context.remote)

    async def of(self, context: HookContext, paths: Sequence[str] = (".",)) -> LessonFilter:
        place = await self.place(context)
        loaded, team = await self._files.at(context.host, place.own_directory)
        if not place.is_excluded:
            self._conflicts.note_directory(place.project, place.own_directory)
        return LessonFilter(place, await self._lookup.hidden(), paths, loaded, team, self._conflicts)
