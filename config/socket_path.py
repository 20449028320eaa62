"""Where the daemon's socket is.

Hooks run on every prompt and import this module, so it imports nothing but `os`.
"""

import os

# sockaddr_un holds 104 bytes on macOS and 108 on Linux.
MAX_SOCKET_PATH = 100
MAX_REQUEST_BYTES = 4 << 20


def own_home() -> str | None:
    """The directory that REFLECTD_HOME puts all of reflectd's files in, if it is set."""
    home = os.environ.get("REFLECTD_HOME")
    return os.path.abspath(os.path.expanduser(home)) if home else None


def xdg_directory(variable: str, default: str) -> str:
    base = os.environ.get(variable, "")
    return os.path.join(base if os.path.isabs(base) else os.path.expanduser(default), "reflectd")


def state_directory() -> str:
    # Not XDG_RUNTIME_DIR: Codex hides it from MCP servers, and it vanishes at logout.
    return own_home() or xdg_directory("XDG_STATE_HOME", "~/.local/state")


def socket_path() -> str:
    path = os.path.join(state_directory(), "run", "daemon.sock")
    if len(os.fsencode(path)) <= MAX_SOCKET_PATH:
        return path
    import hashlib

    name = hashlib.sha256(os.fsencode(path)).hexdigest()[:16]
    return f"/tmp/reflectd-{os.getuid()}-{name}/daemon.sock"
