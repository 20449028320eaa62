"""SHARED.md: the shared tier as a file that hosts load, the same on every machine."""

import json
import os
import re
from pathlib import Path

from reflectd.config.errors import ReflectdError
from reflectd.config.files import write_atomically
from reflectd.config.marked_block import with_block
from reflectd.config.paths import Paths
from reflectd.daemon.lessons.file_imports import without_imports
from reflectd.daemon.lessons.rendering import PREFACE, VERDICT_REQUEST, one_line
from reflectd.daemon.lessons.shared_tier import SharedTier
from reflectd.store.lessons.queries import Lesson
from reflectd.store.store import Store

BLOCK = "lessons"


class SharedFile:
    def __init__(self, store: Store, tier: SharedTier, paths: Paths, shared_path: str) -> None:
        self._store = store
        self._tier = tier
        self._paths = paths
        self.path = paths.shared(shared_path)

    def members(self) -> list[Lesson]:
        return self._store.lessons.many(seat.lesson for seat in self._tier.current().members)

    def entry(self, lesson: Lesson) -> str:
        return one_line(lesson, self._store.policy.get().shared_entry_max_chars)

    def block(self) -> str:
        entries = without_imports("\n".join(map(self.entry, self.members())))
        return "\n".join([PREFACE, "", entries, "", VERDICT_REQUEST]) if entries else ""

    async def refresh(self) -> None:
        """A machine with nothing to share gets no file."""
        if (block := self.block()) or self.path.exists():
            self.write(block)

    def write(self, block: str) -> None:
        try:
            before = _text_of(self.path)
            if (after := with_block(before, BLOCK, block)) != before:
                write_atomically(self.path, after.encode(errors="surrogateescape"))
        except OSError as error:
            raise ReflectdError(f"Cannot write {self.path}: {error.strerror}. Check core.shared_path.") from error
        except ReflectdError as error:
            raise ReflectdError(f"{self.path} was left alone: {error}") from error

    def is_loaded_by(self, host: str) -> bool:
        """Whether the host's own settings load the file, so that a hook need not repeat it. A mention does not."""
        opencode = self._paths.opencode
        files = {
            "claude-code": [self._paths.claude / "CLAUDE.md"],
            "opencode": [opencode / "opencode.json", opencode / "opencode.jsonc", opencode / "config.json"],
        }
        loads = _loading_line(host, self.path, self._paths.home)
        try:
            return any(loads.search(_text_of(file)) for file in files.get(host, ()))
        except OSError:
            return False


def _loading_line(host: str, path: Path, home: Path) -> re.Pattern[str]:
    names = [os.path.abspath(path), *([f"~/{path.relative_to(home)}"] if path.is_relative_to(home) else [])]
    if host == "claude-code":
        imports = "|".join(re.escape(name.replace(" ", "\\ ")) for name in names)
        return re.compile(rf"(?<!\S)@(?:{imports})(?!\S)")
    strings = "|".join(re.escape(json.dumps(name, ensure_ascii=each)) for name in names for each in (True, False))
    return re.compile(rf"^(?![ \t]*//).*(?:{strings})", re.MULTILINE)


def _text_of(path: Path) -> str:
    return path.read_bytes().decode(errors="surrogateescape") if path.exists() else ""
