"""SHARED.md: the shared tier as a file that hosts load, the same on every machine."""

import re
from pathlib import Path

from reflectd.config.blocks import with_block
from reflectd.config.errors import ReflectdError
from reflectd.config.files import write_atomically
from reflectd.config.paths import Paths
from reflectd.daemon.recall.notes import PREFACE, VERDICT_REQUEST, one_line
from reflectd.daemon.recall.shared_tier import SharedTier
from reflectd.store.lessons import Lesson
from reflectd.store.store import Store

BLOCK = "lessons"

# Claude Code reads `@path` in an instruction file as an order to load that file.
_IMPORT = re.compile(r"(?<!\S)@")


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
        entries = [_IMPORT.sub(r"\\@", self.entry(lesson)) for lesson in self.members()]
        return "\n".join([PREFACE, "", *entries, "", VERDICT_REQUEST]) if entries else ""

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
        """Whether the host's own settings name the file, so that a hook need not repeat it."""
        opencode = self._paths.opencode
        files = {
            "claude-code": [self._paths.claude / "CLAUDE.md"],
            "opencode": [opencode / "opencode.json", opencode / "opencode.jsonc", opencode / "config.json"],
        }
        try:
            return any(self.path.name in _text_of(file) for file in files.get(host, ()))
        except OSError:
            return False


def _text_of(path: Path) -> str:
    return path.read_bytes().decode(errors="surrogateescape") if path.exists() else ""
