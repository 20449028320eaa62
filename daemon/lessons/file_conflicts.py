"""The learned lessons that an instruction file contradicts, for the review queue. Worked out anew, never stored."""

import asyncio

import msgspec
from msgspec import Struct

from reflectd.daemon.lessons.instruction_files import Instructions, Line, team_instructions
from reflectd.store.lessons.queries import Lesson
from reflectd.store.store import Store
from reflectd.store.usage.strength_cache import LIVE

MAX_DIRECTORIES = 4  # of one project


class _Project(Struct):
    id: str


class FileConflicts:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._worked_in: dict[str, str] = {}  # the latest directory of each project that a hook named
        self._found: dict[str, Line] = {}

    def note_directory(self, project: str | None, directory: str) -> None:
        if project and directory:
            self._worked_in[project] = directory

    def is_withheld(self, lesson: Lesson, team: Instructions) -> bool:
        if line := team.objection(lesson):
            self._found[lesson.id] = line
        return line is not None

    def current(self) -> list[tuple[Lesson, Line]]:
        found = self._store.lessons.many(self._found)
        return [(each, self._found[each.id]) for each in found if each.is_live and not each.content.touched]

    def directories(self) -> dict[str, list[str]]:
        """Of each project, the shortest first, since that is usually the top of its checkout."""
        found = {project: [directory] for project, directory in self._worked_in.items()}
        for directory, data in sorted(self._store.reading.directories().items(), key=lambda item: len(item[0])):
            project = self._store.projects.canonical(msgspec.msgpack.decode(data, type=_Project).id)
            found.setdefault(project, []).append(directory)
        return {project: list(dict.fromkeys(each))[:MAX_DIRECTORIES] for project, each in found.items()}

    async def refresh(self) -> None:
        lessons, found = self._store.lessons, dict[str, Line]()
        for project, directories in self.directories().items():
            teams = [await asyncio.to_thread(team_instructions, directory) for directory in directories]
            for team in {id(team): team for team in teams if team.lines}.values():
                held = lessons.many(lessons.ids(LIVE, project) + lessons.ids(LIVE, only_global=True))
                found |= {lesson.id: line for lesson in held if (line := team.objection(lesson))}
        self._found = found
