"""Headless Claude Code as a model: no tools, hooks, instruction files or transcript."""

from collections.abc import Mapping

import msgspec

from reflectd.config.paths import Paths
from reflectd.config.settings import Settings
from reflectd.daemon.models.backend import Question, Reply
from reflectd.daemon.models.children import Launcher
from reflectd.daemon.models.headless import Headless

_ARGUMENTS = (
    *("-p", "--tools", "", "--strict-mcp-config", "--no-session-persistence", "--safe-mode"),
    *("--max-turns", "1", "--output-format", "json"),
)


class _Usage(msgspec.Struct, frozen=True):
    input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0
    output_tokens: int = 0


class _Result(msgspec.Struct):
    type: str
    subtype: str = ""
    is_error: bool = False
    result: str = ""
    stop_reason: str | None = None
    usage: _Usage = _Usage()


class Claude(Headless):
    def __init__(self, settings: Settings, paths: Paths, environment: Mapping[str, str]) -> None:
        super().__init__("claude", settings, paths, environment)

    def _variables(self, question: Question) -> dict[str, str]:
        return {
            "CLAUDECODE": "",  # inherited if a hook started the daemon; some versions then refuse to run
            # Even without tools, it would read and send any file that the text names as @path.
            "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(question.max_answer_tokens),
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "MAX_THINKING_TOKENS": "0",
        }

    async def _converse(self, launcher: Launcher, question: Question) -> Reply:
        model = ("--model", self._model.removeprefix("anthropic/")) if self._model else ()
        arguments = (*_ARGUMENTS, *model, f"--system-prompt={question.instructions}")
        last_words = ""
        async with launcher.running(arguments, self._prompt(question)) as lines:
            async for line in lines:
                if result := _result(line):
                    return self._reply(result, question)
                last_words = line.strip() or last_words
        raise self._failure(last_words, question)

    def _reply(self, result: _Result, question: Question) -> Reply:
        tokens = max(sum(msgspec.structs.astuple(result.usage)), 0)
        if result.stop_reason == "tool_use":
            raise self._tool_refused(tokens)
        if result.is_error:
            raise self._failure(result.result or result.subtype, question, tokens)
        return Reply(result.result, tokens or None, result.stop_reason == "max_tokens")


def _result(line: str) -> _Result | None:
    try:
        event = msgspec.json.decode(line, type=_Result)
    except (msgspec.DecodeError, RecursionError):
        return None
    return event if event.type == "result" else None
