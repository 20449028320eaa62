"""Setting up Codex. Only the person can let it run hooks: setup never writes that trust."""

import contextlib
import hashlib
import json
import os
import re
from typing import Any

from reflectd.cli.setup import jsonc, toml
from reflectd.cli.setup.config_entries import Hook, Server, hooks_in, section
from reflectd.cli.setup.file_changes import Target, plain_text, read
from reflectd.cli.setup.hosts.context import SERVER, HostSetup, SetupContext
from reflectd.cli.views.output import tilde
from reflectd.config.errors import ReflectdError
from reflectd.config.files import encode_verbatim
from reflectd.config.hosts import CODEX
from reflectd.config.paths import Paths
from reflectd.config.tokens import TOKENS

ADVICE = "Codex skips hooks until you trust them: start `codex` and accept reflectd's when it asks, or type /hooks."


class CodexSetup(HostSetup):
    host = CODEX
    when_ready = "Set up, and its hooks are trusted."

    def targets(self, context: SetupContext) -> list[Target]:
        entry = {
            **context.mcp_command(),
            "default_tools_approval_mode": "approve",
            "omit_tools_from": ["deferred", "code_mode"],
            # Codex gives a server only the variables that are named.
            **({"env_vars": [*TOKENS, "REFLECT_PROJECT"]} if context.receipts.remote else {}),
        }
        server = Server(
            toml, ("mcp_servers", SERVER), entry, "env", context.invocation.environment, "MCP server, tool approval"
        )
        return [
            Target(context.paths.codex / "config.toml", [server]),
            Target(context.paths.hooks_file(self.host), [context.hooks(self.host)]),
        ]

    def left_to_person(self, paths: Paths) -> list[tuple[str, str]]:
        left = [] if is_trusted(paths) else [("Its hooks are not trusted yet.", ADVICE)]
        with contextlib.suppress(ReflectdError, OSError):  # named when its change is planned
            inline, file = _settings(paths), tilde(paths.codex / "config.toml")
            if hooks_in(inline):
                left.append(("Its hooks run twice.", f"Remove reflectd's hooks from {file}: hooks.json has them too."))
            elif any(isinstance(groups, list) and groups for groups in section(inline, ("hooks",)).values()):
                advice = f"Codex runs the hooks in both {file} and hooks.json, and warns of that when it starts."
                left.append(("Hooks are in two files.", f"{advice} To end the warning, move yours to hooks.json."))
        return left

    def left_after_removal(self, paths: Paths) -> list[str]:
        with contextlib.suppress(ReflectdError, OSError):
            if hooks_in(_settings(paths)):
                return [f"{tilde(paths.codex / 'config.toml')} has hooks that run reflectd. Remove them by hand."]
        return []


def _settings(paths: Paths) -> dict[str, Any]:
    return toml.load(plain_text(read(paths.codex / "config.toml") or ""))


def is_trusted(paths: Paths) -> bool:
    file = paths.hooks_file(CODEX)
    try:
        states = section(_settings(paths), ("hooks", "state"))
        hooks = hooks_in(jsonc.load(plain_text(read(file) or "")))
        names = (file, os.path.join(os.path.realpath(file.parent), file.name))
        return bool(hooks) and all(
            any(_allows(section(states, (f"{name}:{_position(hook)}",)), hook) for name in names) for hook in hooks
        )
    except (ReflectdError, OSError):
        return False


def _event(hook: Hook) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", hook.event).lower()


def _position(hook: Hook) -> str:
    return f"{_event(hook)}:{hook.group_index}:{hook.index}"


def _allows(state: dict[str, object], hook: Hook) -> bool:
    """Codex records a hash of each definition, so one that changed needs trusting again."""
    definition = hook.group | {"event_name": _event(hook), "hooks": [{"async": False} | hook.handler]}
    canonical = json.dumps(definition, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    digest = hashlib.sha256(encode_verbatim(canonical)).hexdigest()
    return state.get("trusted_hash") == f"sha256:{digest}" and state.get("enabled") is not False
