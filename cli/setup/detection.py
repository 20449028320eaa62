"""Which agents are on this machine. `status` imports this, so it stays light and parses nothing."""

import os
import re
from pathlib import Path

from reflectd.config.paths import Paths

NAMES = {"opencode": "OpenCode", "claude-code": "Claude Code", "codex": "Codex"}
_COMMANDS = {"opencode": "opencode", "claude-code": "claude", "codex": "codex"}

# In the order in which they override each other.
OPENCODE_SETTINGS = ("opencode.jsonc", "opencode.json", "config.json")


def claude_state(paths: Paths) -> Path:
    """The file that holds Claude Code's MCP servers."""
    return (paths.claude if os.environ.get("CLAUDE_CONFIG_DIR") else paths.home) / ".claude.json"


def plugin_file(paths: Paths) -> Path:
    return paths.opencode / "plugins" / "reflectd.js"


def hooks_file(host: str, paths: Paths) -> Path:
    return paths.codex / "hooks.json" if host == "codex" else paths.claude / "settings.json"


def _own_files(host: str, paths: Paths) -> list[Path]:
    if host == "codex":
        return [paths.codex]
    if host == "claude-code":
        return [paths.claude, claude_state(paths)]
    # Not the directory itself: reflectd keeps the shared tier there whether or not OpenCode is installed.
    history = paths.xdg("XDG_DATA_HOME", ".local/share") / "opencode"
    others = ("plugins", "plugin", "agents", "agent", "package.json")
    return [history, *(paths.opencode / name for name in (*OPENCODE_SETTINGS, *others))]


def _is_on_path(command: str) -> bool:
    places = (os.path.join(directory, command) for directory in os.get_exec_path())
    return any(os.path.isfile(place) and os.access(place, os.X_OK) for place in places)


def installed(paths: Paths) -> list[str]:
    return [host for host in NAMES if _is_on_path(_COMMANDS[host]) or any(map(os.path.exists, _own_files(host, paths)))]


def looks_wired(host: str, paths: Paths) -> bool:
    """A glance at the part that injects lessons. `doctor` checks all of the wiring."""
    if host == "opencode":
        return os.path.exists(plugin_file(paths))
    try:
        return bool(re.search(rf"reflectd\S* hook {host}".encode(), hooks_file(host, paths).read_bytes()))
    except OSError:
        return False


def unwired(paths: Paths) -> list[str]:
    return [host for host in installed(paths) if not looks_wired(host, paths)]


def named(hosts: list[str]) -> str:
    """As in "OpenCode, Claude Code and Codex"."""
    *first, last = (NAMES[host] for host in hosts)
    return f"{', '.join(first)} and {last}" if first else last
