"""The gate: built-in checks of a patch, then the project's own command on a copy of the tree with the patch applied."""

import asyncio
import contextlib
import hashlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from reflectd.config.errors import ReflectdError
from reflectd.config.settings import Reflection
from reflectd.daemon.lessons.instruction_files import team_instructions
from reflectd.daemon.patches import instruction_block, working_tree
from reflectd.daemon.patches.changes import Change
from reflectd.daemon.patches.checkout import Checkout
from reflectd.daemon.patches.gate_runner import CommandRunner, without_secrets
from reflectd.store.redaction import holds_secret

# Agents load the block into every conversation.
MAX_BLOCK_BYTES = 16_000

_BUILT_IN_PASSED = "Built-in checks passed: only the block changes, it is small enough, and it holds no secret.\n"


@dataclass(frozen=True)
class GateResult:
    passed: bool
    output: str
    subject: str = ""  # see `Gate.subject`; empty if the gate has not run
    command: tuple[str, ...] = ()
    status: int | None = None


def has_command(options: Reflection) -> bool:
    return options.reliability_gate and bool(options.gate_command or options.gate_paths)


class Gate:
    def __init__(self, commands: CommandRunner, scratch: Path) -> None:
        self._commands = commands
        self._scratch = scratch
        self.active_copies: dict[Path, set[str]] = {}  # for each copy that exists now, the entries that it holds

    async def subject(self, changes: Sequence[Change], checkout: Checkout, options: Reflection) -> str:
        """A hash of everything that the gate's result depends on. If it changes, the gate must run again."""
        tree = await asyncio.to_thread(working_tree.fingerprint, checkout.root) if has_command(options) else ""
        conflicts = await asyncio.to_thread(_conflicts, changes, checkout)
        return hashlib.sha256(
            msgspec.json.encode([changes, tree, options.gate_command, options.gate_paths, *conflicts])
        ).hexdigest()

    async def judge(self, changes: Sequence[Change], checkout: Checkout, options: Reflection) -> GateResult:
        subject = await self.subject(changes, checkout, options)
        faults = [fault for change in changes for fault in _faults(change)]
        if faults := faults + await asyncio.to_thread(_conflicts, changes, checkout):
            return GateResult(False, "".join(f"{fault}\n" for fault in faults), subject)
        if not has_command(options):
            if all(change.in_block for change in changes):
                return GateResult(True, _BUILT_IN_PASSED, subject)
            needed = "reflection.gate_paths or gate_command" if options.reliability_gate else "reliability_gate to true"
            return GateResult(False, f"Only a project's own gate can pass code. Set {needed}.\n", subject)
        command = options.gate_command or (
            *self._commands.pytest(checkout.root),
            *_inside(options.gate_paths, checkout),
        )
        status, output = await self._try(command, changes, checkout)
        return GateResult(status == 0, output, subject, without_secrets(command), status)

    async def _try(
        self, command: Sequence[str], changes: Sequence[Change], checkout: Checkout
    ) -> tuple[int | None, str]:
        trial = Path(tempfile.mkdtemp(dir=self._scratch))
        copy = trial / checkout.root.name
        self.active_copies[trial] = {key for change in changes for key in change.quoted()}
        try:
            left_out = await asyncio.to_thread(_prepare, checkout.root, copy, changes)
            try:
                outcome = await self._commands.run(command, checkout.root, copy)
            except ReflectdError as error:
                return None, f"{error}\n"
            note = f"Ignored by git, and too large to copy for the gate: {', '.join(left_out)}\n" if left_out else ""
            return outcome.status, note + outcome.output
        finally:
            with contextlib.suppress(OSError):  # the next start tries again
                await asyncio.to_thread(working_tree.remove_tree, trial)
            del self.active_copies[trial]


def _prepare(root: Path, copy: Path, changes: Sequence[Change]) -> list[str]:
    left_out = working_tree.copy_tree(root, copy)
    trial = Checkout(copy)
    trial.write([msgspec.structs.replace(change, before=trial.read(change.path)) for change in changes])
    return left_out


def _inside(paths: Sequence[str], checkout: Checkout) -> Iterator[str]:
    """The paths relative to the checkout's top, since an absolute path would test the checkout and not the copy."""
    for path in paths:
        place = (checkout.root / path).resolve()
        if not place.is_relative_to(checkout.root):
            raise ReflectdError(f"reflection.gate_paths has {path!r}, outside {checkout.root}. Give paths inside it.")
        yield str(place.relative_to(checkout.root))


def _conflicts(changes: Sequence[Change], checkout: Checkout) -> list[str]:
    """Errors for new entries that contradict the checkout's instruction files."""
    team, found = team_instructions(checkout.root), []
    for change in filter(lambda change: change.in_block, changes):
        old, new = map(instruction_block.entries_of, (change.before, change.after))
        for key in (key for key in new if new[key] != old.get(key)):
            line = team.contradicting(instruction_block.title_of(new[key]))
            # An entry that this patch rewords is no longer there to be contradicted.
            if line and not line.text.startswith(f"[{key}]"):
                place = f"line {line.line} of {os.path.relpath(line.file, checkout.root)}"
                found.append(f"Lesson {key} contradicts {place}. Change one of them, and propose again.")
    return list(dict.fromkeys(found))


def _faults(change: Change) -> Iterator[str]:
    """Errors from the built-in checks of one change."""
    written = [(change.after or b"").decode(errors="replace")]
    if change.in_block:
        old, new = (set(instruction_block.entries_of(side).values()) for side in (change.before, change.after))
        written = list(map(instruction_block.unescaped, new - old))  # or a placeholder would read as a password
        if (
            instruction_block.outside_block(change.before).rstrip()
            != instruction_block.outside_block(change.after).rstrip()
        ):
            yield f"{change.path} changes outside the block."
        if (size := len(instruction_block.block_of(change.after).encode(errors="replace"))) > MAX_BLOCK_BYTES:
            yield f"The block in {change.path} would be {size:,} bytes, over {MAX_BLOCK_BYTES:,}. Name fewer lessons."
    if any(map(holds_secret, written)):
        yield f"{change.path} would gain what looks like a secret. Take it out of the lesson, and propose again."
