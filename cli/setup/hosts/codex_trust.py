"""Whether the person has let Codex run reflectd's hooks. Only they can: setup never writes that trust."""

import hashlib
import json
import os
import re

from reflectd.cli.setup import detection, toml
from reflectd.cli.setup.config_entries import Hook, hooks_in, section
from reflectd.cli.setup.file_changes import plain_text, read
from reflectd.config.errors import ReflectdError
from reflectd.config.paths import Paths

ADVICE = "Codex skips hooks until you trust them: start `codex` and accept reflectd's when it asks, or type /hooks."


def is_trusted(paths: Paths) -> bool:
    file = detection.hooks_file("codex", paths)
    try:
        states = section(toml.load(plain_text(read(paths.codex / "config.toml") or "")), ("hooks", "state"))
        hooks = hooks_in(plain_text(read(file) or ""), "codex")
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
    digest = hashlib.sha256(canonical.encode(errors="surrogateescape")).hexdigest()
    return state.get("trusted_hash") == f"sha256:{digest}" and state.get("enabled") is not False
