"""SHARED.md: the shared tier as a file that hosts load, the same on every machine."""

import os
from pathlib import Path

from reflectd.config.errors import ReflectdError
from reflectd.config.files import decode_verbatim, encode_verbatim, write_atomically
from reflectd.config.marked_block import with_block
from reflectd.config.paths import Paths
from reflectd.daemon.hosts.adapter import HostAdapter
from reflectd.daemon.hosts.registry import ADAPTERS
from reflectd.daemon.lessons.rendering import PREFACE, VERDICT_REQUEST, one_line, without_imports
from reflectd.daemon.lessons.shared_tier import SharedTier
from reflectd.store.lessons.queries import Lesson, Lessons
from reflectd.store.log.policy import PolicyDocument

BLOCK = "lessons"


class SharedFile:
    def __init__(
        self, lessons: Lessons, policy: PolicyDocument, tier: SharedTier, paths: Paths, shared_path: str
    ) -> None:
        self._lessons = lessons
        self._policy = policy
        self._tier = tier
        self._paths = paths
        self._setting = shared_path

    @property
    def path(self) -> Path:
        return self._paths.shared(self._setting)

    def members(self) -> list[Lesson]:
        return self._lessons.many(entry.lesson for entry in self._tier.current().members)

    def entry(self, lesson: Lesson) -> str:
        return one_line(lesson, self._policy.get().shared_entry_max_chars)

    def block(self) -> str:
        entries = without_imports("\n".join(map(self.entry, self.members())))
        return "\n".join([PREFACE, "", entries, "", VERDICT_REQUEST]) if entries else ""

    async def refresh(self) -> None:
        """A machine with nothing to share gets no file."""
        block = self.block()
        for path in self._copies():
            if block or path.exists():
                _write(path, block)

    def write(self, block: str) -> None:
        for path in self._copies():
            _write(path, block)

    def is_loaded_by(self, adapter: HostAdapter) -> bool:
        return self._is_named(self._paths.shared_files(self._setting), adapter)

    def _copies(self) -> list[Path]:
        """The files to write. Agent settings copied from another machine may name the one in OpenCode's directory."""
        files, usual = self._paths.shared_files(self._setting), self._paths.shared_for_opencode(self._setting)
        is_missed = usual not in files and any(self._is_named([usual], adapter) for adapter in ADAPTERS.values())
        return [usual, *filter(Path.exists, files)] if is_missed else files

    def _is_named(self, files: list[Path], adapter: HostAdapter) -> bool:
        home = self._paths.home
        from_home = [f"~/{path.relative_to(home)}" for path in files if path.is_relative_to(home)]
        return adapter.loads_shared_file(self._paths, [*map(os.path.abspath, files), *from_home])


def _write(path: Path, block: str) -> None:
    try:
        before = decode_verbatim(path.read_bytes()) if path.exists() else ""
        if (after := with_block(before, BLOCK, block)) != before:
            write_atomically(path, encode_verbatim(after))
    except OSError as error:
        raise ReflectdError(f"Cannot write {path}: {error.strerror}. Check core.shared_path.") from error
    except ReflectdError as error:
        raise ReflectdError(f"{path} was left alone: {error}") from error
