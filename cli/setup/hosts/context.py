"""What the setup of each agent is given, and what it must provide."""

import json
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from reflectd.cli.setup import jsonc
from reflectd.cli.setup.command_line import Invocation
from reflectd.cli.setup.config_entries import Block, Hooks, Part, Server, Unwanted, WholeFile, section
from reflectd.cli.setup.file_changes import Target, plain_text, read
from reflectd.cli.setup.receipts import Receipts
from reflectd.config.errors import ReflectdError
from reflectd.config.hosts import Host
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
    def has_shared_file(self) -> bool:
        """In a container, the opening notes bring the shared tier."""
        return self.core.shared_enabled and not self.receipts.remote

    @property
    def pointer(self) -> Path | None:
        if not (self.has_shared_file and self.core.shared_pointer_path):
            return None
        return self.paths.opencode / os.path.expanduser(self.core.shared_pointer_path)

    def pointer_targets(self) -> list[Target]:
        block = Block(
            "pointer to the shared lessons", "pointer", f"Read {self.shared} for lessons that hold in every project."
        )
        former = self.receipts.pointer
        stale = [Target(Path(former), [Unwanted(block)])] if former and Path(former) != self.pointer else []
        return stale + ([Target(self.pointer, [block])] if self.pointer else [])

    def if_shared(self, part: Part) -> Part:
        return part if self.has_shared_file else Unwanted(part)

    def hooks(self, host: Host) -> Hooks:
        return Hooks(self.invocation.shell("hook", host.id), host.hook_events)

    def mcp_command(self) -> dict[str, object]:
        program, *arguments = self.invocation.program
        return {"command": program, "args": [*arguments, "mcp"]}

    def mcp_server(self, **more: object) -> Server:
        """Under `mcpServers` in a JSON file, as most agents have it."""
        return Server(jsonc, ("mcpServers", SERVER), self.mcp_command() | more, "env", self.invocation.environment)

    def plugin(self, host: Host) -> WholeFile:
        remote = {"url": self.receipts.remote, "tokens": str(self.paths.tokens)} if self.receipts.remote else None
        return WholeFile("plugin", plugin_source(host, str(self.paths.socket), self.invocation.arguments(), remote))


def plugin_source(host: Host, socket: str, command: list[str], remote: dict[str, str] | None = None) -> str:
    """One file, because an agent loads each file in its folder as a plugin of its own."""
    folder = resources.files("reflectd.cli.agents")
    source = "\n".join(folder.joinpath(f"plugin_{part}.js").read_text(encoding="utf-8") for part in ("core", host.id))
    for name, value in {"HOST": host.id, "SOCKET": socket, "COMMAND": command, "REMOTE": remote}.items():
        source = source.replace(f'"__REFLECTD_{name}__"', json.dumps(value))
    return source


class HostSetup(ABC):
    host: Host
    when_ready = "Set up."

    @abstractmethod
    def targets(self, context: SetupContext) -> list[Target]:
        """What goes into which of its files."""

    def note_done(self, context: SetupContext, remove: bool) -> None:  # noqa: B027 (most have nothing to note)
        """Add to the receipts what a later setup or removal must know."""

    def left_to_person(self, paths: Paths) -> list[tuple[str, str]]:
        """Each thing that is still amiss after setup, with what the person must do about it."""
        return []

    def left_after_removal(self, paths: Paths) -> list[str]:
        """What still runs reflectd, in a place that setup does not write."""
        return []


def json_setting(file: Path, *keys: str) -> object:
    """None also if the file cannot be read, which is reported when its change is planned."""
    try:
        return section(jsonc.load(plain_text(read(file) or "")), keys[:-1]).get(keys[-1])
    except (ReflectdError, OSError):
        return None
