"""The gate: built-in checks of a patch, then the project's own command on a copy of the tree with the patch applied."""

import asyncio
import contextlib
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from reflectd.config.errors import ReflectdError
from reflectd.config.settings import Reflection, Settings
from reflectd.daemon.lessons.instruction_files import team_instructions
from reflectd.daemon.patches import instruction_block, working_tree
from reflectd.daemon.patches.changes import Change
from reflectd.daemon.patches.checkout import Checkout
from reflectd.daemon.runtime.subprocesses import Launcher
from reflectd.store.redaction import REDACTED, holds_secret, redact

KEPT_OUTPUT_BYTES = 32_000

# The output goes to a file, so that there may be any amount of it, and only the status comes back.
_REPORTING = 'log=$1; shift; (exec "$@") >"$log" 2>&1; echo $?'
_WITHHELD = ("GIT_", "REFLECT", "PYTHONHOME", "PYTHONPATH", "VIRTUAL_ENV")

# Agents load the block into every conversation.
MAX_BLOCK_BYTES = 16_000

_BUILT_IN_PASSED = "Built-in checks passed: only the block changes, it is small enough, and it holds no secret.\n"


@dataclass(frozen=True)
class CommandResult:
    status: int | None  # None if it was stopped
    output: str


class CommandRunner:
    """Runs the gate's command, or the probe that checks a merge, with the project's own tools and a time limit."""

    def __init__(self, settings: Settings, scratch: Path) -> None:
        self._settings = settings
        self._scratch = scratch

    def pytest(self, root: Path) -> list[str]:
        """The command that runs pytest under the project's Python. reflectd's own lacks the project's dependencies."""
        if environment := _virtual_environment(root):
            return [str(environment / "bin" / "python"), "-m", "pytest"]
        return ["pytest"] if shutil.which("pytest", path=self._search_path(root)) else ["python3", "-m", "pytest"]

    def program(self, name: str, root: Path, directory: Path) -> str:
        """Find an executable. A relative path is tried where the command runs, then in the checkout."""
        name = os.path.expanduser(name)
        for place in [str(directory / name), str(root / name)] if "/" in name else [name]:
            if found := shutil.which(place, path=self._search_path(root)):
                return found
        raise ReflectdError(f"There is no program {name!r} to run. Correct [reflection], or add to core.path_extra.")

    async def run(self, command: Sequence[str], root: Path, directory: Path) -> CommandResult:
        """Run a command in `directory`, which is either the checkout `root` or a copy of it."""
        program, limit = self.program(command[0], root, directory), self._settings.reflection.timeout_s
        launcher = Launcher("/bin/sh", directory, self._environment(root, directory))
        with tempfile.NamedTemporaryFile(dir=self._scratch) as log:
            try:
                async with asyncio.timeout(limit):
                    said = await launcher.output("-c", _REPORTING, "sh", log.name, program, *command[1:])
            except TimeoutError:
                said, ending = "", f"Stopped at the time limit of {limit} s (reflection.timeout_s)."
            else:
                ending = "It was killed."
            log.seek(max(log.seek(0, os.SEEK_END) - KEPT_OUTPUT_BYTES, 0))
            output = await asyncio.to_thread(redact, log.read().decode(errors="replace"))
        status = said.strip().rpartition("\n")[2]
        return (
            CommandResult(int(status), output)
            if status.isdecimal()
            else CommandResult(None, f"{output}\n{ending}\n".lstrip())
        )

    def _search_path(self, root: Path) -> str:
        own = [str(environment / "bin")] if (environment := _virtual_environment(root)) else []
        extra = map(os.path.expanduser, self._settings.core.path_extra)
        return os.pathsep.join([*own, *extra, os.environ.get("PATH", os.defpath)])

    def _environment(self, root: Path, directory: Path) -> dict[str, str]:
        key = self._settings.model.api_key_env
        kept = {name: value for name, value in os.environ.items() if not name.startswith(_WITHHELD) and name != key}
        if environment := _virtual_environment(root):
            kept["VIRTUAL_ENV"] = str(environment)
        if directory != root:
            # An editable install would otherwise import the checkout, without the patch.
            kept["PYTHONPATH"] = os.pathsep.join([str(directory), str(directory / "src")])
        return kept | {"PATH": self._search_path(root), "PYTHONDONTWRITEBYTECODE": "1", "NO_COLOR": "1"}


def _virtual_environment(root: Path) -> Path | None:
    places = [root / ".venv", root / "venv", *sorted(root.iterdir())]
    return next((place for place in places if os.path.isfile(place / "pyvenv.cfg")), None)


def without_secrets(command: Sequence[str]) -> tuple[str, ...]:
    """The command, redacted for display.

    It is also redacted whole, since only a flag may mark the next word as secret.
    """
    whole = redact(" ".join(command))
    return tuple(part if part in whole else REDACTED for part in map(redact, command))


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
