"""Reading and writing a checkout's files, never outside it, in `.git` or through a symlink."""

import contextlib
import os
import re
import stat
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from reflectd.config.errors import ReflectdError
from reflectd.config.files import decode_text
from reflectd.daemon.patches.changes import Change, naming

INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")
MAX_FILE_BYTES = 1 << 20

# Plain ASCII, so that no file system reads a name as another, such as `.git`.
_NAME = re.compile(r"[\w.+@-]{0,120}[\w+@-]", re.ASCII)


@dataclass(frozen=True)
class Checkout:
    root: Path

    def locate(self, path: str) -> Path:
        """The absolute path, if a patch may write there."""
        parts = path.split("/")
        if path.startswith(("/", "~")) or ".." in parts:
            raise _refusal(path, "leads outside the repository")
        if ".git" in map(str.lower, parts):
            raise _refusal(path, "is in .git")
        if not all(map(_NAME.fullmatch, parts)):
            raise _refusal(path, "is not a plain relative path")
        place = self.root
        for part in parts:
            place /= part
            if place.is_symlink():
                raise _refusal(path, "goes through a symlink")
            if os.path.lexists(place / ".git"):
                raise _refusal(path, "is in another repository")
        return place

    def read(self, path: str) -> bytes | None:
        place = self.locate(path)
        try:
            status = place.lstat()
        except FileNotFoundError:
            return None
        except NotADirectoryError:
            raise _refusal(path, "goes through a file") from None
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_FILE_BYTES:
            raise _refusal(path, f"is not a regular file of at most {MAX_FILE_BYTES >> 20} MiB")
        return place.read_bytes()

    def rebased(self, changes: Iterable[Change]) -> list[Change]:
        if not self.root.is_dir():
            raise ReflectdError(f"The checkout {self.root} is gone. Put it back, or propose again where it is now.")
        return [change.onto(self.read(change.path)) for change in changes]

    def instruction_files(self) -> dict[str, bytes | None]:
        """The files to patch, without any that links to or imports another. If there are none, a new AGENTS.md."""
        names = (self._link_target(name) for name in INSTRUCTION_FILES if os.path.lexists(self.root / name))
        files = {name: self.read(name) for name in names}
        for name, data in list(files.items()):
            if b"\0" in (data or b""):
                with naming(name):
                    raise ReflectdError("it is not plain text. Save it as UTF-8.")
            if _imports(name, data or b"") & (files.keys() - {name}):
                del files[name]
        return files or {INSTRUCTION_FILES[0]: None}

    def _link_target(self, name: str) -> str:
        """The instruction file that this one is a link to. Any other link is left for `locate` to refuse."""
        target = Path(os.path.realpath(self.root / name))
        return next((other for other in INSTRUCTION_FILES if target == self.root / other), name)

    def missing_directories(self, paths: Iterable[str]) -> list[str]:
        """Those that writing these files would create, deepest first."""
        parents = {str(parent) for path in paths for parent in PurePosixPath(path).parents}
        return sorted((parent for parent in parents if not (self.root / parent).exists()), reverse=True)

    def write(self, changes: Sequence[Change]) -> None:
        """Every file is staged before the first is replaced, so a full disk or a denied write changes nothing."""
        wanted = [change for change in changes if change.before != change.after]
        try:
            for change in wanted:
                self._stage(change)
            for change in wanted:
                if self.read(change.path) != change.before:
                    raise ReflectdError(f"{change.path} was edited at this very moment. Try again.")
                place = self.locate(change.path)
                if change.after is None:
                    place.unlink()
                else:
                    _staged(place).replace(place)
        finally:
            for change in changes:  # also what a killed daemon left
                with contextlib.suppress(OSError, ReflectdError):
                    _staged(self.locate(change.path)).unlink()

    def _stage(self, change: Change) -> None:
        if change.after is None:
            return
        place = self.locate(change.path)
        place.parent.mkdir(parents=True, exist_ok=True)
        _staged(place).unlink(missing_ok=True)
        descriptor = os.open(
            _staged(place), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o755 if change.executable else 0o644
        )
        with os.fdopen(descriptor, "wb") as file:
            if change.before is not None:
                os.fchmod(descriptor, stat.S_IMODE(place.stat().st_mode))
            file.write(change.after)
            file.flush()
            os.fsync(descriptor)

    def remove_if_empty(self, directories: Iterable[str]) -> None:
        for directory in directories:
            with contextlib.suppress(OSError, ReflectdError):
                self.locate(directory).rmdir()


def _staged(place: Path) -> Path:
    return place.with_name(f".{place.name}.reflectd-new")


def _imports(name: str, data: bytes) -> set[str]:
    found = re.findall(r"(?<!\S)@(\S+\.md)\b", decode_text(data, "replace"))
    return {os.path.normpath(os.path.join(os.path.dirname(name), path)) for path in found}


def _refusal(path: str, reason: str) -> ReflectdError:
    return ReflectdError(f"The path {path!r} {reason}. A patch writes only ordinary files inside the repository.")
