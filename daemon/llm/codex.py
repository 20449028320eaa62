"""Headless Codex as a model: no tools, hooks, MCP servers or transcript.

No single flag removes its tools. Features and MCP servers are switched off one by one, and the tools that come with a
model are taken out of a copy of its catalog. It retries without end, so it is stopped at its first failure.
"""

import json
import re
import tempfile
import tomllib
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from reflectd.config.paths import Paths
from reflectd.config.settings import Settings
from reflectd.daemon.llm.backend import LlmRequest, Reply
from reflectd.daemon.llm.errors import ModelUnavailable
from reflectd.daemon.llm.headless import PREAMBLE_TOKENS, HeadlessAgent, decoded, file_bytes, with_next_request
from reflectd.daemon.runtime.subprocesses import Launcher

T = TypeVar("T")

_ARGUMENTS = ("exec", "--json", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only")
_FEATURES = (
    *("hooks", "shell_tool", "unified_exec", "shell_snapshot", "multi_agent", "multi_agent_v2", "code_mode", "goals"),
    *("view_image", "apps", "plugins", "sleep_tool", "image_generation", "memories", "tool_suggest"),
)
_SETTINGS: dict[str, object] = {
    "approval_policy": "never",
    "web_search": "disabled",
    "agents.enabled": False,
    "tools.experimental_request_user_input.enabled": False,
    "tools.update_plan.enabled": False,
    "skills.include_instructions": False,
    "include_environment_context": False,
    "include_permissions_instructions": False,
    "project_doc_max_bytes": 0,
    "notify": [],  # the person's program would be given the text and the answer
    "otel.log_user_prompt": False,
}
_WITHOUT_TOOLS: dict[str, object] = {
    "tool_mode": "direct",
    "apply_patch_tool_type": None,
    "experimental_supported_tools": [],
    "supports_search_tool": False,
}
# In place of its own long instructions. It may send these twice, so the real ones go elsewhere.
_ROLE = "You have no tools. Answer in one message."
_HARMLESS_ITEMS = ("agent_message", "reasoning", "error")
# It tells of a call to a tool that it does not have only in its log, and asks the model again.
_UNKNOWN_TOOL = re.compile(r"tools::router.*unsupported")


class _OwnSettings(msgspec.Struct):
    mcp_servers: dict[str, Any] = {}
    model_providers: dict[str, Any] = {}


class _McpServer(msgspec.Struct):
    name: str


class _Catalog(msgspec.Struct):
    models: list[dict[str, Any]]


class _Item(msgspec.Struct, frozen=True):
    type: str = ""
    text: str = ""


class _Usage(msgspec.Struct, frozen=True):
    input_tokens: int = 0  # with the cached ones
    output_tokens: int = 0  # with the reasoning


class _Error(msgspec.Struct, frozen=True):
    message: str = ""


class _Event(msgspec.Struct):
    type: str
    item: _Item = _Item()
    usage: _Usage = _Usage()
    message: str = ""
    error: _Error = _Error()


class Codex(HeadlessAgent):
    def __init__(self, settings: Settings, paths: Paths, environment: Mapping[str, str]) -> None:
        super().__init__("codex", settings, paths, environment)
        self._folder = Path(environment.get("CODEX_HOME") or paths.home / ".codex")

    @property
    def added_tokens(self) -> int:
        """Includes the person's global instructions, which Codex sends with every request."""
        return PREAMBLE_TOKENS + file_bytes(self._folder / "AGENTS.md", self._folder / "AGENTS.override.md")

    def _variables(self, request: LlmRequest) -> dict[str, str]:
        return {"RUST_LOG": "error"}

    async def _missing_flags(self, launcher: Launcher) -> list[str]:
        needed = [*_ARGUMENTS, "--output-schema", "--config", "--model"]
        if missing := await self._unlisted(launcher, needed, "exec"):
            return missing
        printed = await launcher.output("features", "list", *_overrides(_SETTINGS))
        return re.findall(r"unknown configuration field `(.+?)`", printed)

    async def _run_request(self, launcher: Launcher, request: LlmRequest) -> Reply:
        settings = await self._isolation(launcher)
        catalog = await self._json_from(launcher, _Catalog, "debug", "models")
        with tempfile.TemporaryDirectory(prefix="reflectd-codex-") as folder:
            role, models, schema = (Path(folder, name) for name in ("role.md", "models.json", "schema.json"))
            role.write_text(_ROLE)
            models.write_text(json.dumps({"models": [model | _WITHOUT_TOOLS for model in catalog.models]}))
            schema.write_text(json.dumps(request.schema))
            settings |= {
                "model_instructions_file": str(role),
                "model_catalog_json": str(models),
                # Even without tools, it would read and send any skill that the text names as $name.
                "skills.config": [{"name": name, "enabled": False} for name in _skills_named(request.text)],
                "developer_instructions": request.instructions,
                # Nothing bounds its answer, and the person's own effort is chosen for harder work.
                "model_reasoning_effort": request.effort or "low",
            }
            model = ("--model", self._model.removeprefix("openai/")) if self._model else ()
            arguments = (*_ARGUMENTS, "--output-schema", str(schema), *model, *_overrides(settings), "-")
            async with launcher.running(arguments, self._prompt(request)) as lines:
                return await self._first_answer(lines, request)

    async def _isolation(self, launcher: Launcher) -> dict[str, object]:
        """Settings that switch off this installation's features and MCP servers.

        Codex rejects a feature that it lacks.
        """
        listed = re.findall(r"^\w+", await launcher.output("features", "list"), re.MULTILINE)
        settings = _SETTINGS | {f"features.{name}": False for name in _FEATURES if name in listed}
        own = self._own_settings()
        # Its list has the servers of every settings file, but making it contacts those that are still on.
        settings["mcp_servers"] = _each(own.mcp_servers, enabled=False)
        servers = await self._json_from(launcher, list[_McpServer], "mcp", "list", "--json", *_overrides(settings))
        settings["mcp_servers"] = _each((server.name for server in servers), enabled=False)
        settings["model_providers"] = _each(own.model_providers, request_max_retries=0, stream_max_retries=0)
        return settings

    def _own_settings(self) -> _OwnSettings:
        with suppress(OSError, ValueError):  # Codex itself will say what is wrong with the file
            return msgspec.convert(tomllib.loads((self._folder / "config.toml").read_text("utf-8")), _OwnSettings)
        return _OwnSettings()

    async def _json_from(self, launcher: Launcher, shape: type[T], *arguments: str) -> T:
        """Run a Codex subcommand, and decode the JSON that it prints among its warnings."""
        printed = await launcher.output(*arguments)
        if start := re.search(r"^[\[{]", printed, re.MULTILINE):
            with suppress(ValueError, RecursionError):
                return msgspec.convert(json.JSONDecoder().raw_decode(printed, start.start())[0], shape)
        words = self._words(re.sub(r"^WARNING.*", "", printed, flags=re.MULTILINE))
        raise ModelUnavailable(
            f"`codex {' '.join(arguments[:2])}` failed ({words}). Correct its settings, or update it."
        )

    async def _first_answer(self, lines: AsyncIterator[str], request: LlmRequest) -> Reply:
        text, last_output, has_begun = "", "", False
        async for line in lines:
            match decoded(line, _Event):
                case None if _UNKNOWN_TOOL.search(line):
                    raise self._tool_refused(with_next_request(0, request))
                case None:
                    last_output = line.strip() or last_output
                case _Event("turn.started"):
                    has_begun = True
                case _Event(_, item) if item.type and item.type not in _HARMLESS_ITEMS:
                    raise self._tool_refused(with_next_request(0, request))
                case _Event("item.completed", item) if item.type == "agent_message":
                    text = item.text
                case _Event("turn.completed", _, usage):
                    return Reply(text, max(usage.input_tokens + usage.output_tokens, 0) or None)
                case _Event("error", message=message) if "max_output_tokens" in message:
                    return Reply(text, with_next_request(0, request), is_cut_off=True)
                case _Event("error" | "turn.failed", message=message, error=error):
                    raise self._failure(message or error.message, request)
        raise self._failure(last_output, request, request.assumed_tokens if has_begun else 0)


def _skills_named(text: str) -> list[str]:
    return sorted(set(re.findall(r"\$([A-Za-z0-9_:-]+)", text)))


def _each(names: Iterable[str], **values: object) -> dict[str, object]:
    return dict.fromkeys(names, values)


def _overrides(settings: Mapping[str, object]) -> list[str]:
    return [part for key, value in settings.items() for part in ("--config", f"{key}={_toml(value)}")]


def _toml(value: object) -> str:
    """Tables are written inline, since a dotted key cannot hold a name that has a dot."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)
