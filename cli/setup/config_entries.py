"""The things that setup puts into a file. Each can add itself to a text, bring itself up to date, and leave.

`install` returns the very same text when all is as it should be, and `remove` when the part is not there.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from reflectd.cli.setup import jsonc
from reflectd.cli.setup.command_line import VARIABLES, runs_reflectd
from reflectd.cli.setup.jsonc import Keys
from reflectd.config import marked_block
from reflectd.config.errors import ReflectdError
from reflectd.config.hosts import HOSTS

# A hook gives up by itself much sooner. Codex allows no more than this at the end of a conversation.
HOOK_TIMEOUT_S = 3


class Part(Protocol):
    @property
    def label(self) -> str: ...
    def install(self, text: str) -> str: ...
    def remove(self, text: str) -> str: ...


class Syntax(Protocol):
    def load(self, text: str) -> dict[str, Any]: ...
    def put(self, text: str, keys: Keys, value: object) -> str: ...
    def remove(self, text: str, keys: Keys) -> str: ...


def section(document: Any, keys: Keys, kind: type = dict) -> Any:
    """The object or list at `keys`, or an empty one."""
    for depth, key in enumerate(keys, 1):
        expected = kind if depth == len(keys) else dict
        document = document.get(key, expected())
        if not isinstance(document, expected):
            shape = "a list" if expected is list else "a set of named values"
            raise ReflectdError(f"{'.'.join(map(str, keys[:depth]))} should be {shape}. Correct or remove it.")
    return document


def _updated(syntax: Syntax, text: str, keys: Keys, present: Mapping[str, Any], wanted: Mapping[str, Any]) -> str:
    """Key by key, so that whatever the person added stays."""
    for key, value in wanted.items():
        if present.get(key) != value:
            text = syntax.put(text, (*keys, key), value)
    return text


@dataclass(frozen=True)
class Server:
    syntax: Syntax
    keys: Keys
    entry: dict[str, Any]
    environment_key: str = "env"
    environment: dict[str, str] = field(default_factory=dict)
    label: str = "MCP server"

    def install(self, text: str) -> str:
        present = section(self.syntax.load(text), self.keys)
        if not present:
            variables = {self.environment_key: self.environment} if self.environment else {}
            return self.syntax.put(text, self.keys, self.entry | variables)
        if not self._is_ours(present):
            raise ReflectdError(f"{'.'.join(map(str, self.keys))} is another MCP server. Rename or remove it.")
        text = _updated(self.syntax, text, self.keys, present, self.entry)
        keys, variables = (*self.keys, self.environment_key), section(present, (self.environment_key,))
        if self.environment and not variables:
            return self.syntax.put(text, keys, self.environment)
        text = _updated(self.syntax, text, keys, variables, self.environment)
        for name in variables.keys() & set(VARIABLES) - self.environment.keys():
            text = self.syntax.remove(text, (*keys, name))
        return text

    def remove(self, text: str) -> str:
        is_there = self._is_ours(section(self.syntax.load(text), self.keys))
        return self.syntax.remove(text, self.keys) if is_there else text

    @staticmethod
    def _is_ours(entry: dict[str, Any]) -> bool:
        command = entry.get("command")
        words = command if isinstance(command, list) else [command, *section(entry, ("args",), list)]
        return runs_reflectd(words, "mcp")


@dataclass(frozen=True)
class Listed:
    """A string in a JSON list, in place of the one that an earlier setup listed."""

    label: str
    keys: Keys
    item: str
    former: str = ""

    def install(self, text: str) -> str:
        items = section(jsonc.load(text), self.keys, list)
        if self.item in items:
            return text
        index = items.index(self.former) if self.former and self.former in items else len(items)
        return jsonc.put(text, (*self.keys, index), self.item)

    def remove(self, text: str) -> str:
        for index, item in reversed(list(enumerate(section(jsonc.load(text), self.keys, list)))):
            if item and item in (self.item, self.former):
                text = jsonc.remove(text, (*self.keys, index))
        return text


@dataclass(frozen=True)
class Hook:
    """One of reflectd's hooks, where it stands in a file."""

    event: str
    group_index: int
    index: int
    group: dict[str, Any]

    @property
    def handler(self) -> dict[str, Any]:
        handler: dict[str, Any] = self.group["hooks"][self.index]
        return handler

    @property
    def keys(self) -> Keys:
        return ("hooks", self.event, self.group_index, "hooks", self.index)


def hooks_in(settings: dict[str, Any]) -> list[Hook]:
    """Also those for another host, since Codex and Gemini CLI copy Claude Code's hooks."""
    return [
        Hook(event, group_index, index, group)
        for event, groups in section(settings, ("hooks",)).items()
        if isinstance(groups, list)
        for group_index, group in enumerate(groups)
        if isinstance(group, dict) and isinstance(group.get("hooks"), list)
        for index, handler in enumerate(group["hooks"])
        if isinstance(handler, dict) and any(runs_reflectd(handler.get("command"), "hook", host) for host in HOSTS)
    ]


@dataclass(frozen=True)
class Hooks:
    """Updated in place and added last, because Codex ties its trust in each hook to the hook's position."""

    command: str
    events: Mapping[str, str | None]  # with the matcher of each
    timeout: int = HOOK_TIMEOUT_S
    label: str = "hooks"

    def install(self, text: str) -> str:
        handler = {"type": "command", "command": self.command, "timeout": self.timeout}
        missing = dict(self.events)
        for hook in reversed(hooks_in(jsonc.load(text))):
            if hook.event in missing and hook.group.get("matcher") == missing[hook.event]:
                del missing[hook.event]
                text = _updated(jsonc, text, hook.keys, hook.handler, handler)
            else:
                text = self._without(text, hook)
        for event, matcher in missing.items():
            count = len(section(jsonc.load(text), ("hooks", event), list))
            group = ({"matcher": matcher} if matcher is not None else {}) | {"hooks": [handler]}
            text = jsonc.put(text, ("hooks", event, count), group)
        return text

    def remove(self, text: str) -> str:
        for hook in reversed(hooks_in(jsonc.load(text))):
            text = self._without(text, hook)
        return text

    @staticmethod
    def _without(text: str, hook: Hook) -> str:
        is_alone = len(jsonc.load(text)["hooks"][hook.event][hook.group_index]["hooks"]) == 1
        return jsonc.remove(text, hook.keys[:3] if is_alone else hook.keys)


@dataclass(frozen=True)
class StatusLine:
    """Claude Code has room for one, so the person's own is never replaced."""

    command: str
    label: str = "status line"

    def install(self, text: str) -> str:
        present, wanted = jsonc.load(text).get("statusLine"), {"type": "command", "command": self.command}
        if present is None:
            return jsonc.put(text, ("statusLine",), wanted)
        return _updated(jsonc, text, ("statusLine",), present, wanted) if self._is_ours(present) else text

    def remove(self, text: str) -> str:
        return jsonc.remove(text, ("statusLine",)) if self._is_ours(jsonc.load(text).get("statusLine")) else text

    @staticmethod
    def _is_ours(line: object) -> bool:
        return isinstance(line, dict) and runs_reflectd(line.get("command"), "statusline")


@dataclass(frozen=True)
class Block:
    label: str
    name: str
    content: str

    def install(self, text: str) -> str:
        return marked_block.with_block(text, self.name, self.content)

    def remove(self, text: str) -> str:
        return marked_block.without_block(text, self.name)


@dataclass(frozen=True)
class WholeFile:
    label: str
    content: str

    def install(self, text: str) -> str:
        return self.content

    def remove(self, text: str) -> str:
        return ""


@dataclass(frozen=True)
class Unwanted:
    """A part that an earlier setup may have left, and that has no place here now."""

    part: Part

    @property
    def label(self) -> str:
        return f"no {self.part.label}"

    def install(self, text: str) -> str:
        return self.part.remove(text)

    remove = install
