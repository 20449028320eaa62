"""SHARED.md: the shared tier as a file that hosts load, the same on every machine."""

import os
from pathlib import Path

from reflectd.config.errors import ReflectdError
from reflectd.config.files import write_atomically
from reflectd.config.marked_block import with_block
from reflectd.config.paths import Paths
from reflectd.daemon.hosts.adapter import HostAdapter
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

    def is_loaded_by(self, adapter: HostAdapter) -> bool:
        path, home = self.path, self._paths.home
        names = [os.path.abspath(path), *([f"~/{path.relative_to(home)}"] if path.is_relative_to(home) else [])]
        return adapter.loads_shared_file(self._paths, names)


def _text_of(path: Path) -> str:
    return path.read_bytes().decode(errors="surrogateescape") if path.exists() else ""
