"""Finding the learned lessons that a checkout's files disagree with, so that they are withheld and put up for review.

An instruction file may contradict a lesson, or a file that the lesson cites may have been removed. The results are kept
in memory only.
"""

import asyncio
import math
import os
import time
from collections.abc import Sequence

from msgspec import Struct

from reflectd.daemon.history.decoding import decoded
from reflectd.daemon.lessons.citations import Citation, citations, exists_in_checkout, was_removed
from reflectd.daemon.lessons.instruction_files import Instructions, Line, team_instructions
from reflectd.store.lessons.queries import Lesson
from reflectd.store.store import Store
from reflectd.store.usage.strength_cache import LIVE

MAX_DIRECTORIES = 4  # checked for one project
GIT_CACHE_S = 60  # for how long an answer from git is cached


class _Project(Struct):
    id: str


class FileConflicts:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._worked_in: dict[str, str] = {}  # the latest directory of each project that a hook named
        self._contradicted: dict[str, Line] = {}
        self._missing: dict[str, str] = {}  # by lesson
        self._git_answers: dict[tuple[Citation, str], tuple[float, bool]] = {}

    def note_directory(self, project: str | None, directory: str) -> None:
        if project and directory:
            self._worked_in[project] = directory

    def is_withheld(self, lesson: Lesson, team: Instructions) -> bool:
        """Whether an instruction file contradicts the lesson. If so, the conflict is remembered for review."""
        if line := team.objection(lesson):
            self._contradicted[lesson.id] = line
        return line is not None

    def current(self) -> list[tuple[Lesson, Line]]:
        """The contradicted lessons, each with the line that contradicts it."""
        found = self._store.lessons.many(self._contradicted)
        return [(each, self._contradicted[each.id]) for each in found if each.is_live and not each.content.touched]

    def outdated(self) -> list[tuple[Lesson, str]]:
        """The lessons that cite a removed file, each with that citation."""
        found = self._store.lessons.many(self._missing)
        return [(each, self._missing[each.id]) for each in found if each.is_live and not each.content.touched]

    def about(self, lesson: Lesson) -> tuple[Line | None, str | None]:
        """The line that contradicts a lesson, and its citation of a removed file. Either may be None."""
        is_open = lesson.is_live and not lesson.content.touched
        return (self._contradicted.get(lesson.id), self._missing.get(lesson.id)) if is_open else (None, None)

    async def without_outdated(self, lessons: Sequence[Lesson], project: str | None, directory: str) -> list[Lesson]:
        """Drop the lessons that cite a removed file. Global lessons stay, since they may be about another checkout."""
        citing = [each for each in lessons if project and each.project == project and citations(each)]
        gone = (
            await asyncio.to_thread(self._removed_citations, citing, directory)
            if citing and os.path.isabs(directory)
            else {}
        )
        self._missing |= gone
        return [each for each in lessons if each.id not in gone]

    def _removed_citations(self, lessons: Sequence[Lesson], directory: str) -> dict[str, str]:
        return {
            lesson.id: cited.text
            for lesson in lessons
            for cited in citations(lesson)
            if not exists_in_checkout(cited, directory) and self._was_removed(cited, directory)
        }

    def _was_removed(self, cited: Citation, directory: str) -> bool:
        asked_at, answer = self._git_answers.get((cited, directory), (-math.inf, False))
        if time.monotonic() - asked_at >= GIT_CACHE_S:
            answer = was_removed(cited, directory)
            self._git_answers[cited, directory] = time.monotonic(), answer
        return answer

    def directories(self) -> dict[str, list[str]]:
        """Each project's known directories. Short ones come first, since they are usually the top of a checkout."""
        found = {project: [directory] for project, directory in self._worked_in.items()}
        for directory, data in sorted(self._store.reading.directories().items(), key=lambda item: len(item[0])):
            if project := decoded(data, _Project):
                found.setdefault(self._store.projects.canonical(project.id), []).append(directory)
        return {project: list(dict.fromkeys(each))[:MAX_DIRECTORIES] for project, each in found.items()}

    async def refresh(self) -> None:
        """Check all live lessons against their projects' checkouts."""
        lessons, found = self._store.lessons, dict[str, Line]()
        self._git_answers.clear()
        missing: dict[str, str] = {}
        for project, directories in self.directories().items():
            citing = list(filter(citations, lessons.many(lessons.ids(LIVE, project))))
            for directory in directories if citing else ():
                missing |= await asyncio.to_thread(self._removed_citations, citing, directory)
            teams = [await asyncio.to_thread(team_instructions, directory) for directory in directories]
            for team in {id(team): team for team in teams if team.lines}.values():
                held = lessons.many(lessons.ids(LIVE, project) + lessons.ids(LIVE, only_global=True))
                found |= {lesson.id: line for lesson in held if (line := team.objection(lesson))}
        self._contradicted, self._missing = found, missing
