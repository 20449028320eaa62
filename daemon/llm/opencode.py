"""Headless OpenCode 1 or 2 as a model.

Left alone, it retries a failing provider and answers a refused tool with another request, both without end.
So its events are read as they come, and it is stopped after the first step.
"""

import asyncio
import json
import re
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from reflectd.config.paths import Paths
from reflectd.config.settings import Settings
from reflectd.daemon.llm.backend import LlmRequest, Reply
from reflectd.daemon.llm.errors import ModelUnavailable
from reflectd.daemon.llm.headless import PREAMBLE_TOKENS, HeadlessAgent, decoded, file_bytes, with_next_request
from reflectd.daemon.runtime.subprocesses import Launcher

DELETE_S = 30

_CONFIG = "OPENCODE_CONFIG_CONTENT"
_VERSION_1_ARGUMENTS = ("--pure", "--print-logs", "--log-level", "ERROR")
_VERSION = re.compile(r"^(?:opencode )?v?(\d+)\.\d+\.\d+", re.MULTILINE)
# Version 1 tells of a failure that it means to retry only in its log.
_STREAM_ERROR = re.compile(r'message="stream error".*? error[.\w]*="?(.*?)"?$')


class _Cache(msgspec.Struct, frozen=True):
    read: int = 0
    write: int = 0


class _Tokens(msgspec.Struct, frozen=True):
    input: int = 0
    output: int = 0
    reasoning: int = 0
    cache: _Cache = _Cache()

    @property
    def total(self) -> int:
        return max(self.input + self.output + self.reasoning + self.cache.read + self.cache.write, 0)


class _Part(msgspec.Struct, frozen=True):
    text: str = ""
    reason: str = ""
    tokens: _Tokens = _Tokens()


class _Error(msgspec.Struct, frozen=True):
    name: str = ""
    message: str = ""  # version 2
    data: dict[str, Any] = {}  # version 1


class _Event(msgspec.Struct):
    type: str
    part: _Part = _Part()
    error: _Error = _Error()


class OpenCode(HeadlessAgent):
    def __init__(self, settings: Settings, paths: Paths, environment: Mapping[str, str]) -> None:
        super().__init__(settings.core.opencode_bin, settings, paths, environment)

    @property
    def added_tokens(self) -> int:
        """Includes the person's global instructions, which OpenCode sends with every request."""
        shared = self._paths.shared(self._core.shared_path)
        return PREAMBLE_TOKENS + file_bytes(self._paths.opencode / "AGENTS.md", shared)

    def _variables(self, request: LlmRequest) -> dict[str, str]:
        # The last rule that matches wins. "**" is a new key, so it also follows those of an agent of the same name.
        permission = {"*": "deny", "**": "deny"}
        agent = {"mode": "primary", "disable": False, "prompt": request.instructions, "permission": permission}
        config = self._inherited_config() | {
            "agent": {self._core.worker_agent: agent | {"steps": 2}},
            "compaction": {"auto": False},
            "share": "disabled",
            "snapshot": False,
        }
        return {
            _CONFIG: json.dumps(config),
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_CLAUDE_CODE": "1",
            "OPENCODE_EXPERIMENTAL_OUTPUT_TOKEN_MAX": str(request.max_answer_tokens),
            **({} if self._core.workdir else {"OPENCODE_DISABLE_PROJECT_CONFIG": "1"}),
        }

    def _inherited_config(self) -> dict[str, Any]:
        try:
            return msgspec.json.decode(self._environment.get(_CONFIG) or "{}", type=dict[str, Any])
        except msgspec.DecodeError:
            raise ModelUnavailable(f"The daemon's {_CONFIG} is not a JSON object. Correct or unset it.") from None

    async def _missing_flags(self, launcher: Launcher) -> list[str]:
        own = ("--standalone", "--session") if await self._major_version(launcher) >= 2 else _VERSION_1_ARGUMENTS
        return await self._unlisted(launcher, ("--agent", "--title", "--format", "--model", *own), "run")

    async def _major_version(self, launcher: Launcher) -> int:
        printed = await launcher.output("--version")  # each time, since it updates itself
        if not (version := _VERSION.search(printed)):
            raise self._does_not_run(printed)
        return int(version[1])

    async def _run_request(self, launcher: Launcher, request: LlmRequest) -> Reply:
        arguments = ["run", "--agent", self._core.worker_agent, "--title", "reflectd", "--format", "json"]
        arguments += ["--model", self._model] if self._model else []
        if await self._major_version(launcher) >= 2:
            return await self._in_temporary_session(launcher, arguments, request)
        in_memory = Launcher(launcher.program, launcher.directory, {**launcher.environment, "OPENCODE_DB": ":memory:"})
        return await self._run(in_memory, [*arguments, *_VERSION_1_ARGUMENTS], request)

    async def _in_temporary_session(self, launcher: Launcher, arguments: list[str], request: LlmRequest) -> Reply:
        """Run in a session that is deleted afterwards. Version 2 needs its real database, which holds the logins."""
        session = f"ses_{secrets.token_hex(13)}"
        try:
            return await self._run(launcher, [*arguments, "--standalone", "--session", session], request)
        finally:
            task = asyncio.current_task()
            if not (task and task.cancelling()):  # a session that stays is known by its agent, and never read
                with suppress(TimeoutError):
                    async with asyncio.timeout(DELETE_S):
                        await launcher.output("session", "delete", "--standalone", session)

    async def _run(self, launcher: Launcher, arguments: list[str], request: LlmRequest) -> Reply:
        async with launcher.running(arguments, self._prompt(request)) as lines:
            return await self._first_step(lines, request)

    async def _first_step(self, lines: AsyncIterator[str], request: LlmRequest) -> Reply:
        text, last_output, has_begun = "", "", False
        async for line in lines:
            match decoded(line, _Event):
                case None if failure := _STREAM_ERROR.search(line):
                    raise self._failure(failure[1], request)
                case None:
                    last_output = line.strip() or last_output
                case _Event("step_start") if has_begun:
                    raise self._failure("its provider gave no answer", request)
                case _Event("step_start"):
                    has_begun = True
                case _Event("text", part):
                    text += part.text
                case _Event("step_finish", part) if part.reason == "tool-calls":
                    raise self._tool_refused(with_next_request(part.tokens.total, request))
                case _Event("step_finish", part) if part.reason == "length":
                    tokens = with_next_request(part.tokens.total, request)
                    return Reply(text, tokens, is_cut_off=True, has_reasoned=part.tokens.reasoning > 0)
                case _Event("step_finish", part):
                    return Reply(text, part.tokens.total or None)
                case _Event("error", _, error):
                    raise self._failure(f"{error.name} {error.message} {error.data.get('message', '')}", request)
        if not text:
            raise self._failure(last_output, request, request.assumed_tokens if has_begun else 0)
        return Reply(text, None)
