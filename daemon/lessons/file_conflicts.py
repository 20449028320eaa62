"""Finding the learned lessons that a checkout's files disagree with, so that they are withheld and put up for review.

An instruction file may contradict a lesson, or a file that the lesson cites may have been removed. The results are kept
in memory only.

A missing path proves little: it may be generated, ignored, or not written yet. So it counts as removed only if git once
tracked it, or if it is a script.
"""

import asyncio
import math
import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from reflectd.daemon.history.project_identity import git_lines
from reflectd.daemon.history.project_registry import MAX_DIRECTORIES, known_directories
from reflectd.daemon.lessons.instruction_files import Instructions, Line, folders, team_instructions
from reflectd.store.lessons.queries import Lesson
from reflectd.store.store import Store
from reflectd.store.usage.strength_cache import LIVE

MAX_CITATIONS = 5

_PATH = re.compile(r"(?<![\w./~@:$*<{=-])(?:\./)?(?:\.?\w[\w.-]*/)*\.?\w[\w-]*(?:\.[A-Za-z]\w*)*(?![\w/*<{(:-]|\.\w)")
_FILE = re.compile(r"\./|.*/.*\.[A-Za-z]\w{0,5}$|(?:scripts?|bin|tools)/|.*\.(?:sh|bash|py|rb|mjs|toml|ya?ml|json|md)$")
_SCRIPT = re.compile(r"\./|(?:scripts?|bin|tools)/|.*\.(?:sh|bash)$")
# Each command that runs a named task, and the files that define those.
_TASKS = (
    (re.compile(r"\b(?:npm|pnpm|yarn|bun) run (\w[\w:-]*\w)(?![\w./])"), ("*package.json",)),
    (re.compile(r"(?:`|\b(?:with|via|[Rr]un|[Uu]se) )make (?!sure)(\w[\w-]*)"), ("*[Mm]akefile", "*.mk")),
)
# What is ruled out, and what failed, need not exist.
_NOT_ADVICE = re.compile(
    r"(?i:\b(?:never|not|don['’]?t|avoid|instead of|rather than|delete|remove)\b)(?:[^;.\n]|\.\S)*"
    r"|^.*\b(?:failed|fails) with:.*",
    re.MULTILINE,
)

GIT_CACHE_S = 60  # for how long an answer from git is cached


@dataclass(frozen=True, slots=True)
class Citation:
    """A path that a lesson mentions, or a task such as `npm run build` with the files that would define it."""

    text: str
    task: str = ""
    defined_in: tuple[str, ...] = ()


def citations(lesson: Lesson) -> tuple[Citation, ...]:
    """What a lesson cites. Nothing if the person added, edited or accepted it, since it is then never withheld."""
    return () if lesson.content.touched else _cited(f"{lesson.title}\n{lesson.body[:2000]}")


@lru_cache(maxsize=4096)
def _cited(text: str) -> tuple[Citation, ...]:
    advice = _NOT_ADVICE.sub(" ", text)
    found = [Citation(path) for path in _PATH.findall(advice) if _FILE.match(path)]
    for command, files in _TASKS:
        found += [
            Citation(each[0][each[0].find("make") :] if "make " in each[0] else each[0], each[1], files)
            for each in command.finditer(advice)
        ]
    return tuple(dict.fromkeys(found))[:MAX_CITATIONS]


def exists_in_checkout(citation: Citation, directory: str) -> bool:
    """Whether the cited path exists in `directory` or above it in the checkout. Blocks, but runs no program."""
    return not citation.task and any(os.path.lexists(folder / citation.text) for folder in folders(Path(directory)))


def was_removed(citation: Citation, directory: str) -> bool:
    """Ask git whether a citation that `exists_in_checkout` did not find has really been removed. Blocks."""
    root = folders(Path(directory))[-1]
    if not (root / ".git").exists():
        return False

    def present(*patterns: str) -> list[Path]:
        listed = git_lines(root, "ls-files", "--cached", "--others", "--exclude-standard", "--", *patterns)
        return [root / name for name in listed if (root / name).is_file()]

    if citation.task:
        is_named = git_lines(root, "grep", "--untracked", "-lwF", "-e", citation.task, "--", *citation.defined_in)
        return not is_named and bool(present(*citation.defined_in))
    path = citation.text.removeprefix("./")
    if present(f"*/{path}") or git_lines(root, "check-ignore", "--no-index", "--", path):
        return False
    if _SCRIPT.match(citation.text):
        return bool(git_lines(root, "rev-list", "-1", "HEAD", "--"))
    return bool(git_lines(root, "rev-list", "-1", "HEAD", "--", path, f"*/{path}"))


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

    def _directories(self) -> dict[str, list[str]]:
        """Each project's known directories, starting with the one that a hook named last."""
        found = {project: [directory] for project, directory in self._worked_in.items()}
        for project, directories in known_directories(self._store.projects, self._store.reading).items():
            found[project] = list(dict.fromkeys(found.get(project, []) + directories))[:MAX_DIRECTORIES]
        return found

    async def refresh(self) -> None:
        """Check all live lessons against their projects' checkouts."""
        lessons, found = self._store.lessons, dict[str, Line]()
        self._git_answers.clear()
        missing: dict[str, str] = {}
        for project, directories in self._directories().items():
            citing = list(filter(citations, lessons.many(lessons.ids(LIVE, project))))
            for directory in directories if citing else ():
                missing |= await asyncio.to_thread(self._removed_citations, citing, directory)
            teams = [await asyncio.to_thread(team_instructions, directory) for directory in directories]
            for team in {id(team): team for team in teams if team.lines}.values():
                held = lessons.many(lessons.ids(LIVE, project) + lessons.ids(LIVE, only_global=True))
                found |= {lesson.id: line for lesson in held if (line := team.objection(lesson))}
        self._contradicted, self._missing = found, missing
