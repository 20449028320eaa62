"""Which instruction files (AGENTS.md and the like) apply in a directory, what they state, and what they contradict.

Files differ by branch and by author, so nothing here changes a lesson: it only keeps one from being delivered there.
"""

import asyncio
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

from reflectd.config.files import without_surrogates
from reflectd.config.paths import Paths, expand_home
from reflectd.daemon.formats.instruction_file import InstructionFile, read_instruction_file
from reflectd.daemon.formats.text_file import BadInput, read_text
from reflectd.daemon.hosts.adapter import HostAdapter, existing
from reflectd.daemon.hosts.claude_code.adapter import INSTRUCTION_FILES
from reflectd.daemon.hosts.registry import ADAPTERS
from reflectd.daemon.text.comparison import RuleIndex
from reflectd.store.lessons.queries import Lesson
from reflectd.store.redaction import redact

MAX_DEPTH = 20
MAX_FILES = 60
MAX_FILE_BYTES = 256 << 10
MAX_LINE_CHARS = 300

_OTHERS = ("GEMINI.md", ".cursorrules", ".github/copilot-instructions.md")
_SENTENCE_END = re.compile(r"(?<=[.!])\s+(?=[A-Z])")
_ENTRY = re.compile(r"\[([0-9a-f]{8})\] ")  # as a patch writes a lesson
_Stamp = tuple[Path, int, int]


def folders(directory: Path) -> list[Path]:
    """The folders from `directory` up to the top of its checkout. Outside a checkout, only `directory`."""
    upward = [directory, *islice(directory.parents, MAX_DEPTH - 1)]
    top = next((number for number, folder in enumerate(upward) if (folder / ".git").exists()), 0)
    return upward[: top + 1]


def team_files(directory: Path) -> Iterator[Path]:
    """All of the checkout's instruction files, whichever agent they were written for."""
    for folder in folders(directory):
        yield from existing(folder, "AGENTS.md", "AGENTS.override.md", *INSTRUCTION_FILES, *_OTHERS)
        yield from sorted([*folder.glob(".claude/rules/**/*.md"), *folder.glob(".cursor/rules/**/*.mdc")])


def loaded_by(adapter: HostAdapter, directory: Path, paths: Paths) -> Iterator[Path]:
    """The instruction files that this host loads, including the person's global one."""
    for folder in folders(directory):
        yield from adapter.instruction_files(folder)
    if own := adapter.own_instructions(paths):
        yield own


@dataclass(frozen=True, slots=True)
class Line:
    file: str
    line: int
    text: str


class Instructions:
    """The sentences of some instruction files, indexed for comparison with lessons."""

    def __init__(self, lines: Sequence[Line] = ()) -> None:
        self.lines = lines
        self._keys = {entry[1] for line in lines if (entry := _ENTRY.match(line.text))}
        self._index = RuleIndex([_ENTRY.sub("", line.text) for line in lines])

    def state(self, lesson: Lesson) -> bool:
        """Whether the files already say what the lesson does."""
        return lesson.id[:8] in self._keys or self._index.stating(lesson.title) is not None

    def contradicting(self, title: str) -> Line | None:
        number = self._index.contradicting(title)
        return None if number is None else self.lines[number]

    def objection(self, lesson: Lesson) -> Line | None:
        """The line that contradicts a lesson. A lesson that the person added, edited or accepted has none."""
        return None if lesson.content.touched else self.contradicting(lesson.title)


def team_instructions(directory: str | Path) -> Instructions:
    """The instruction files that the checkout has for any agent. This blocks."""
    return _read(team_files(Path(directory)), Path.home(), with_imports=True)


class InstructionFiles:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths

    async def at(self, host: str, directory: str) -> tuple[Instructions, Instructions]:
        """The instructions that this host loads in the directory, and those that the checkout has for any agent."""
        if not os.path.isabs(directory):
            return Instructions(), Instructions()
        loaded = loaded_by(ADAPTERS[host], Path(directory), self._paths)
        imports = ADAPTERS[host].follows_imports
        return await asyncio.to_thread(lambda: (_read(loaded, self._paths.home, imports), team_instructions(directory)))


def _read(files: Iterable[Path], home: Path, with_imports: bool) -> Instructions:
    """A file that cannot be read states nothing, for its agent cannot read it either."""
    waiting: list[Path] = []
    with suppress(OSError, ValueError):
        waiting += files
    stamps: dict[Path, _Stamp] = {}
    while waiting and len(stamps) < MAX_FILES:
        path = waiting.pop(0)
        with suppress(OSError, ValueError, BadInput):
            status, real = path.stat(), path.resolve()
            if real not in stamps:
                imports = _file(stamp := (path, status.st_mtime_ns, status.st_size)).imports
                stamps[real] = stamp
                for name in imports if with_imports else ():
                    waiting.append(path.parent / expand_home(name, home))
    return _instructions(tuple(stamps.values()))


@lru_cache(maxsize=4 * MAX_FILES)
def _file(stamp: _Stamp) -> InstructionFile:
    return read_instruction_file(redact(read_text(stamp[0], MAX_FILE_BYTES)))


@lru_cache(maxsize=32)
def _instructions(stamps: tuple[_Stamp, ...]) -> Instructions:
    return Instructions([line for stamp in stamps for line in _lines(stamp)])


def _lines(stamp: _Stamp) -> Iterator[Line]:
    file = _file(stamp)
    # A rule for some files only is loaded with those, and says nothing of the others.
    for rule in () if file.only_for else file.rules:
        for sentence in _SENTENCE_END.split(rule.title):
            yield Line(without_surrogates(stamp[0]), rule.line, sentence[:MAX_LINE_CHARS])
