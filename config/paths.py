"""Where reflectd keeps its files: XDG directories, or all in REFLECTD_HOME."""

import os
from dataclasses import dataclass
from pathlib import Path

from reflectd.config import socket_path
from reflectd.config.errors import ReflectdError

PLACE_VARIABLES = ("REFLECTD_HOME", "REFLECT_CONFIG", "CLAUDE_CONFIG_DIR", "CODEX_HOME")


def named_places() -> dict[str, str]:
    """Those of the variables that are set, made absolute: the daemon and the agents work in other directories."""
    given = {name: value for name in PLACE_VARIABLES if (value := os.environ.get(name))}
    return {name: os.path.abspath(os.path.expanduser(value)) for name, value in given.items()}


@dataclass(frozen=True)
class Paths:
    home: Path  # the person's home directory, under which the agents keep their files
    config: Path
    data: Path
    state: Path
    cache: Path
    socket: Path

    @classmethod
    def from_environment(cls) -> "Paths":
        state, socket = Path(socket_path.state_directory()), Path(socket_path.socket_path())
        if socket_path.own_home():
            return cls(Path.home(), state, state, state, state / "cache", socket)
        config = Path(socket_path.xdg_directory("XDG_CONFIG_HOME", "~/.config"))
        data = Path(socket_path.xdg_directory("XDG_DATA_HOME", "~/.local/share"))
        cache = Path(socket_path.xdg_directory("XDG_CACHE_HOME", "~/.cache"))
        return cls(Path.home(), config, data, state, cache, socket)

    @property
    def settings(self) -> Path:
        return self.config / "reflectd.toml"

    def database(self, lessons_db: str = "") -> Path:
        """`lessons_db` is the setting; a relative one is in the data directory."""
        return self.data / os.path.expanduser(lessons_db or "reflectd.db")

    def xdg(self, variable: str, default: str) -> Path:
        """A base directory of other programs. The specification has a relative one ignored."""
        base = Path(os.environ.get(variable, ""))
        return base if base.is_absolute() else self.home / default

    @property
    def opencode(self) -> Path:
        """OpenCode's settings directory."""
        return self.xdg("XDG_CONFIG_HOME", ".config") / "opencode"

    @property
    def claude(self) -> Path:
        return Path(named_places().get("CLAUDE_CONFIG_DIR") or self.home / ".claude")

    @property
    def codex(self) -> Path:
        return Path(named_places().get("CODEX_HOME") or self.home / ".codex")

    def shared(self, shared_path: str = "") -> Path:
        """The shared tier's file. `shared_path` is the setting; a relative one is in OpenCode's directory."""
        return self.opencode / os.path.expanduser(shared_path or "SHARED.md")

    @property
    def key(self) -> Path:
        return self.data / "device.key"

    @property
    def backups(self) -> Path:
        return self.data / "backups"

    @property
    def spending(self) -> Path:
        return self.data / "spending.json"

    @property
    def lock(self) -> Path:
        return self.data / "daemon.lock"

    @property
    def log(self) -> Path:
        return self.state / "logs" / "daemon.log"

    @property
    def startup_log(self) -> Path:
        """What a daemon started in the background printed before its log was open."""
        return self.state / "logs" / "startup.log"


def make_private(directory: Path) -> None:
    """Create a directory that only this user can enter."""
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        if directory.lstat().st_uid != os.getuid():
            raise ReflectdError(f"{directory} belongs to another user. Remove it, or set REFLECTD_HOME.")
        directory.chmod(0o700)
    except OSError as error:
        raise ReflectdError(
            f"Cannot create {directory}: {error.strerror}. Make it writable, or set REFLECTD_HOME."
        ) from error
