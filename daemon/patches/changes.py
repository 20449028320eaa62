"""What a patch does to one file, and how to do or undo that in a file that has moved on since."""

import difflib
import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from msgspec import Struct
from msgspec.structs import replace

from reflectd.config.errors import ReflectdError
from reflectd.daemon.patches import instruction_block


class Change(Struct, frozen=True):
    """One file's content before and after a patch."""

    path: str  # in the checkout, with slashes
    before: bytes | None  # None: there is no such file
    after: bytes | None
    in_block: bool = True  # of an instruction file; otherwise a whole file
    executable: bool = False  # for a new file; one that exists keeps its mode

    def inverse(self) -> "Change":
        return replace(self, before=self.after, after=self.before)

    def onto(self, current: bytes | None) -> "Change":
        """Rebase the change onto a file's `current` content. A change that is already applied stays applied."""
        with naming(self.path):
            return replace(self, before=current, after=self._applied_to(current))

    def _applied_to(self, current: bytes | None) -> bytes | None:
        if current in (self.before, self.after):
            return self.after
        if not self.in_block:
            raise ReflectdError("it holds edits that are not this patch's. Move the file away, then try again.")
        if not (wanted := self._entries_to_write(instruction_block.entries_of(current))):
            return current
        if current is None and self.before is not None:
            raise ReflectdError("it has been deleted. Put it back, or propose again.")
        result = instruction_block.with_entries(current, wanted)
        return result if result or self.after == b"" else None

    def _entries_to_write(self, held: dict[str, str]) -> dict[str, str | None]:
        old, new = instruction_block.entries_of(self.before), instruction_block.entries_of(self.after)
        wanted: dict[str, str | None] = {}
        for key in new | old:
            was, will_be, now = (instruction_block.fingerprint(each.get(key)) for each in (old, new, held))
            if will_be in (was, now):
                continue
            if now != was:
                raise ReflectdError(f"its entry [{key}] was edited meanwhile. Undo that edit, then try again.")
            entry = new.get(key)
            wanted[key] = None if entry is None or instruction_block.is_mask(entry) else entry
        return wanted

    def quoted(self) -> dict[str, str]:
        """The block entries whose text this change holds, before or after, by lesson key."""
        sides = (self.before, self.after) if self.in_block else ()
        found = (item for side in sides for item in instruction_block.entries_of(side).items())
        return {key: entry for key, entry in found if not instruction_block.is_mask(entry)}

    def masked(self, is_forgotten: Callable[[str], bool]) -> "Change":
        """The change with each forgotten lesson's entry replaced by a hash."""
        if not self.in_block:
            return self
        before, after = (side and instruction_block.masked(side, is_forgotten) for side in (self.before, self.after))
        return replace(self, before=before, after=after)


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Put the file's path in front of any error raised in the block."""
    try:
        yield
    except ReflectdError as error:
        raise ReflectdError(f"{path} was left alone: {error}") from error


def unified_diff(changes: Iterable[Change]) -> bytes:
    """The changes as a diff that `git apply` accepts."""
    return b"".join(line for change in changes if change.before != change.after for line in _diff_lines(change))


def _diff_lines(change: Change) -> Iterator[bytes]:
    old, new = f"a/{change.path}".encode(), f"b/{change.path}".encode()
    yield b"diff --git %b %b\n" % (old, new)
    if change.before is None:
        old = b"/dev/null"
        yield b"new file mode %b\n" % (b"100755" if change.executable else b"100644")
    before, after = (io.BytesIO(side or b"").readlines() for side in (change.before, change.after))
    for line in difflib.diff_bytes(difflib.unified_diff, before, after, old, new):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
