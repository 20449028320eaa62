"""Headless Claude Code as a model: no tools, hooks, instruction files or transcript.

It asks again by itself after a cut-off answer, so its events are read as they come, and it is stopped there.
"""

from collections.abc import Mapping

import msgspec

from reflectd.config.paths import Paths
from reflectd.config.settings import Settings
from reflectd.daemon.llm.backend import LlmRequest, Reply
from reflectd.daemon.llm.headless import HeadlessAgent, decoded, with_next_request
from reflectd.daemon.runtime.subprocesses import Launcher

_ARGUMENTS = (
    *("-p", "--tools", "", "--strict-mcp-config", "--no-session-persistence", "--safe-mode"),
    *("--max-turns", "1", "--output-format", "stream-json", "--verbose", "--include-partial-messages"),
)


class _Usage(msgspec.Struct, frozen=True):
    input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0
    output_tokens: int = 0

    @property
    def total(self) -> int:
        return max(sum(msgspec.structs.astuple(self)), 0)


class _Delta(msgspec.Struct, frozen=True):
    stop_reason: str | None = None


class _ProviderEvent(msgspec.Struct, frozen=True):
    delta: _Delta = _Delta()
    usage: _Usage = _Usage()


class _Event(msgspec.Struct):
    type: str
    event: _ProviderEvent = _ProviderEvent()
    # The rest is in the last one, of type "result".
    subtype: str = ""
    is_error: bool = False
    result: str = ""
    stop_reason: str | None = None
    usage: _Usage = _Usage()


class Claude(HeadlessAgent):
    def __init__(self, settings: Settings, paths: Paths, environment: Mapping[str, str]) -> None:
        super().__init__("claude", settings, paths, environment)

    def _variables(self, request: LlmRequest) -> dict[str, str]:
        return {
            "CLAUDECODE": "",  # inherited if a hook started the daemon; some versions then refuse to run
            # Even without tools, it would read and send any file that the text names as @path.
            "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(request.max_answer_tokens),
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "MAX_THINKING_TOKENS": "0",
        }

    async def _missing_flags(self, launcher: Launcher) -> list[str]:
        needed = [*_ARGUMENTS, "--model", "--system-prompt"]
        needed.remove("--max-turns")  # which it has, but leaves out of its help
        return await self._unlisted(launcher, needed)

    async def _run_request(self, launcher: Launcher, request: LlmRequest) -> Reply:
        model = ("--model", self._model.removeprefix("anthropic/")) if self._model else ()
        arguments = (*_ARGUMENTS, *model, f"--system-prompt={request.instructions}")
        last_output = ""
        async with launcher.running(arguments, self._prompt(request)) as lines:
            async for line in lines:
                if (event := decoded(line, _Event)) is None:
                    last_output = line.strip() or last_output
                elif event.type == "result":
                    return self._reply(event, request)
                elif event.event.delta.stop_reason == "max_tokens":
                    return Reply("", with_next_request(event.event.usage.total, request), is_cut_off=True)
        raise self._failure(last_output, request)

    def _reply(self, result: _Event, request: LlmRequest) -> Reply:
        if result.stop_reason == "tool_use":
            raise self._tool_refused(result.usage.total)
        if result.is_error:
            raise self._failure(result.result or result.subtype, request, result.usage.total)
        return Reply(result.result, result.usage.total or None)
