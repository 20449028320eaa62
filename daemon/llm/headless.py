"""The base class for using a coding agent as a model: finding its program, and running it outside any project."""

import asyncio
import os
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from reflectd.config.paths import Paths, make_private
from reflectd.config.settings import Settings
from reflectd.daemon.llm.backend import LlmRequest, Reply, is_overflow_error, likely_tokens, quoted
from reflectd.daemon.llm.errors import BadAnswer, ContextOverflow, ModelError, ModelUnavailable
from reflectd.daemon.runtime.subprocesses import MAX_OUTPUT_BYTES, Launcher, TooMuchOutput

T = TypeVar("T")

PREAMBLE_TOKENS = 3000  # for what an agent says about itself and its surroundings
HELP_S = 20

_UNKNOWN_FLAG = re.compile("unknown (option|configuration field)|unexpected argument")


class HeadlessAgent(ABC):
    assumed_context_tokens = 64_000  # at least: a coding agent's own work needs as much

    def __init__(self, command: str, settings: Settings, paths: Paths, environment: Mapping[str, str]) -> None:
        self._command = os.path.expanduser(command)
        self._core = settings.core
        self._model = settings.model.name or settings.core.worker_model
        self._paths = paths
        named = map(os.path.expanduser, (*settings.core.path_extra, *settings.model.agent_path))
        folders = [*named, environment.get("PATH", os.defpath)]
        self._environment = {**environment, "PATH": os.pathsep.join(folders), "REFLECTD_WORKER": "1"}
        self.name = f"{self._model} through {settings.model.agent}" if self._model else settings.model.agent

    @property
    def added_tokens(self) -> int:
        return PREAMBLE_TOKENS

    async def check_available(self) -> str | None:
        try:
            launcher = Launcher(self._program(), self._directory(), self._environment)
            async with asyncio.timeout(HELP_S):
                missing = await self._missing_flags(launcher)
        except ModelUnavailable as error:
            return str(error)
        except (TimeoutError, TooMuchOutput):
            return f"{self._command} did not finish printing its help in {HELP_S} s. Check that it runs."
        except OSError as error:
            return f"Cannot run {self._command}: {error.strerror}. Install it again."
        return f"This version of {launcher.program} has no {', '.join(missing)}. Update it." if missing else None

    def directories(self) -> tuple[str, ...] | None:
        """The PATH entries that hold the program and its interpreter, in order. None if it is not installed."""
        path = self._environment["PATH"]
        if not (program := shutil.which(self._command, path=path)):
            return None
        first_line = b""
        with suppress(OSError), open(program, "rb") as file:
            first_line = file.readline(200)
        needed = [self._command]
        if first_line.startswith(b"#!"):
            # A package manager's wrapper is a shell script, which in turn runs node.
            needed += ["node", *re.findall(r"\benv +(?:-S +)?(\S+)", os.fsdecode(first_line))]
        folders = {os.path.dirname(shutil.which(name, path=path) or "") for name in needed}
        return tuple(dict.fromkeys(each for each in map(os.path.normpath, path.split(os.pathsep)) if each in folders))

    async def context_tokens(self) -> None:
        return None

    async def reply(self, request: LlmRequest) -> Reply:
        launcher = Launcher(self._program(), self._directory(), self._environment | self._variables(request))
        try:
            return await self._run_request(launcher, request)
        except OSError as error:
            raise ModelUnavailable(f"Cannot run {launcher.program}: {error.strerror}. Install it again.") from None
        except TooMuchOutput:
            raise BadAnswer(f"{self.name} printed over {MAX_OUTPUT_BYTES >> 20} MiB.", request.assumed_tokens) from None

    @abstractmethod
    def _variables(self, request: LlmRequest) -> dict[str, str]:
        """The environment variables to add for one call."""

    @abstractmethod
    async def _run_request(self, launcher: Launcher, request: LlmRequest) -> Reply:
        """Run the agent once, and read its answer."""

    @abstractmethod
    async def _missing_flags(self, launcher: Launcher) -> list[str]:
        """The flags that a call needs and that the installed version does not have."""

    async def _unlisted(self, launcher: Launcher, arguments: Iterable[str], *subcommand: str) -> list[str]:
        """The flags among these arguments that the program's help does not name."""
        printed = await launcher.output(*subcommand, "--help")
        if not (listed := re.findall(r"--[\w-]+", printed)):
            raise self._does_not_run(printed)
        return [each for each in arguments if each.startswith("--") and each not in listed]

    def _program(self) -> str:
        if found := shutil.which(self._command, path=self._environment["PATH"]):
            return os.path.abspath(found)
        raise ModelUnavailable(
            f"The daemon cannot find {self._command}. "
            "Run `reflectd setup model` where it is on PATH, or add its directory to core.path_extra."
        )

    def _directory(self) -> Path:
        if not self._core.workdir:
            make_private(self._paths.state / "worker")
            return self._paths.state / "worker"
        directory = self._paths.home / os.path.expanduser(self._core.workdir)
        if not os.path.isdir(directory):
            raise ModelUnavailable(f"core.workdir, {directory}, is not a directory. Create it, or remove the setting.")
        return directory

    def _prompt(self, request: LlmRequest) -> str:
        # A prompt that began with a slash would be taken for one of the agent's commands.
        return f"Input:\n{request.text}"

    def _failure(self, error_message: str, request: LlmRequest, tokens: int = 0) -> ModelError:
        if is_overflow_error(error_message):
            return ContextOverflow(f"The text is too long for {self.name}. Lower core.transcript_max_chars.", tokens)
        words = self._words(error_message, request.text)
        if _UNKNOWN_FLAG.search(error_message):
            return ModelUnavailable(f"{self.name} failed ({words}). Update it, or else reflectd.", tokens)
        return ModelUnavailable(f"{self.name} failed ({words}). Check that it is logged in and answers.", tokens)

    def _words(self, error_message: str, text: str = "") -> str:
        for name, value in self._environment.items():
            if value and name.endswith(("_KEY", "_TOKEN")):
                error_message = error_message.replace(value, "[key]")
        return quoted(error_message, text) or "it gave no reason"

    def _does_not_run(self, printed: str) -> ModelUnavailable:
        return ModelUnavailable(f"{self._command} does not run ({self._words(printed)}). Install it again.")

    def _tool_refused(self, tokens: int) -> BadAnswer:
        return BadAnswer(f"{self.name} asked for a tool, which was refused, instead of answering.", tokens)


def decoded(line: str, shape: type[T]) -> T | None:
    """One line of output as an event, or None. Agents mix their events with log lines."""
    try:
        return msgspec.json.decode(line, type=shape)
    except (msgspec.DecodeError, RecursionError):
        return None


def file_bytes(*files: Path) -> int:
    total = 0
    for file in files:
        with suppress(OSError):
            total += file.stat().st_size
    return total


def with_next_request(tokens: int, request: LlmRequest) -> int:
    """The tokens to count for an agent that was stopped mid-run. Its next request may already have been sent."""
    return (tokens or request.assumed_tokens) + likely_tokens(request.instructions, request.text)
