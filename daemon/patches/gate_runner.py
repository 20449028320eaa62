"""Running the gate's command, or the probe that checks a merge, with the project's own tools and a time limit."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from reflectd.config.errors import ReflectdError
from reflectd.config.settings import Settings
from reflectd.daemon.runtime.subprocesses import Launcher
from reflectd.store.redaction import REDACTED, redact

KEPT_OUTPUT_BYTES = 32_000

# The output goes to a file, so that there may be any amount of it, and only the status comes back.
_REPORTING = 'log=$1; shift; (exec "$@") >"$log" 2>&1; echo $?'
_WITHHELD = ("GIT_", "REFLECT", "PYTHONHOME", "PYTHONPATH", "VIRTUAL_ENV")


@dataclass(frozen=True)
class CommandResult:
    status: int | None  # None if it was stopped
    output: str


class CommandRunner:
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
