"""What goes into which of each agent's files."""

import contextlib
import json
import os
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from reflectd.cli.agents.events import HOOK_EVENTS
from reflectd.cli.setup import detection, jsonc, toml
from reflectd.cli.setup.command_line import Invocation
from reflectd.cli.setup.config_entries import Block, Hooks, Listed, Part, Server, StatusLine, Unwanted, WholeFile
from reflectd.cli.setup.file_changes import Target, plain_text, read
from reflectd.cli.setup.receipts import Receipts
from reflectd.config.errors import ReflectdError
from reflectd.config.paths import Paths
from reflectd.config.settings import Core

SERVER = "reflect"
SHARED_LABEL = "shared lessons"


@dataclass(frozen=True)
class SetupContext:
    paths: Paths
    core: Core
    invocation: Invocation
    receipts: Receipts

    @property
    def shared(self) -> Path:
        return Path(os.path.abspath(self.paths.shared(self.core.shared_path)))

    @property
    def pointer(self) -> Path | None:
        if not (self.core.shared_enabled and self.core.shared_pointer_path):
            return None
        return self.paths.opencode / os.path.expanduser(self.core.shared_pointer_path)

    def targets(self, host: str) -> list[Target]:
        return {"opencode": self._opencode, "claude-code": self._claude_code, "codex": self._codex}[host]()

    def pointer_targets(self) -> list[Target]:
        block = Block(
            "pointer to the shared lessons", "pointer", f"Read {self.shared} for lessons that hold in every project."
        )
        former = self.receipts.pointer
        stale = [Target(Path(former), [Unwanted(block)])] if former and Path(former) != self.pointer else []
        return stale + ([Target(self.pointer, [block])] if self.pointer else [])

    def _if_shared(self, part: Part) -> Part:
        return part if self.core.shared_enabled else Unwanted(part)

    def _hooks(self, host: str) -> Hooks:
        return Hooks(host, self.invocation.shell("hook", host), HOOK_EVENTS[host])

    def _command(self) -> dict[str, object]:
        program, *arguments = self.invocation.program
        return {"command": program, "args": [*arguments, "mcp"]}

    def _opencode(self) -> list[Target]:
        # OpenCode 2 reads this form of version 1 too.
        entry = {"type": "local", "command": [*self.invocation.program, "mcp"], "codemode": False}
        server = Server(jsonc, ("mcp", SERVER), entry, "environment", self.invocation.environment)
        shared = Listed(SHARED_LABEL, ("instructions",), str(self.shared), self.receipts.shared)
        chosen, *others = self._opencode_settings()
        return [
            Target(chosen, [server, self._if_shared(shared)]),
            *(Target(other, [Unwanted(server), Unwanted(shared)]) for other in others),
            Target(detection.plugin_file(self.paths), [WholeFile("plugin", self._plugin())]),
        ]

    def _opencode_settings(self) -> list[Path]:
        """First the one to edit. A list of instructions in a stronger file would hide the person's own."""
        files = [self.paths.opencode / name for name in detection.OPENCODE_SETTINGS]
        present = [file for file in files if os.path.lexists(file)]
        return sorted(present, key=lambda file: not _lists_instructions(file)) or [
            self.paths.opencode / "opencode.json"
        ]

    def _plugin(self) -> str:
        source = resources.files("reflectd.cli.agents").joinpath("reflectd.js").read_text(encoding="utf-8")
        source = source.replace('"__REFLECTD_SOCKET__"', json.dumps(str(self.paths.socket)))
        return source.replace('"__REFLECTD_COMMAND__"', json.dumps(self.invocation.arguments()))

    def _claude_code(self) -> list[Target]:
        entry = {"type": "stdio", **self._command(), "alwaysLoad": True}
        server = Server(jsonc, ("mcpServers", SERVER), entry, "env", self.invocation.environment)
        settings: list[Part] = [
            self._hooks("claude-code"),
            Listed("tool approval", ("permissions", "allow"), f"mcp__{SERVER}"),
            StatusLine(self.invocation.shell("statusline")),
        ]
        shared = Block(SHARED_LABEL, "shared", "@" + str(self.shared).replace(" ", "\\ "))
        return [
            Target(detection.claude_state(self.paths), [server]),
            Target(detection.hooks_file("claude-code", self.paths), settings),
            Target(self.paths.claude / "CLAUDE.md", [self._if_shared(shared)]),
        ]

    def _codex(self) -> list[Target]:
        entry = {
            **self._command(),
            "default_tools_approval_mode": "approve",
            "omit_tools_from": ["deferred", "code_mode"],
        }
        server = Server(
            toml, ("mcp_servers", SERVER), entry, "env", self.invocation.environment, "MCP server, tool approval"
        )
        return [
            Target(self.paths.codex / "config.toml", [server]),
            Target(detection.hooks_file("codex", self.paths), [self._hooks("codex")]),
        ]


def _lists_instructions(file: Path) -> bool:
    with contextlib.suppress(ReflectdError, OSError):  # named when its change is planned
        return "instructions" in jsonc.load(plain_text(read(file) or ""))
    return False
