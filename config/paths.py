"""Where reflectd keeps its files: XDG directories, or all in REFLECTD_HOME."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from reflectd.config import hosts, socket_path
from reflectd.config.errors import ReflectdError

# Each moves one agent's own folder.
HOST_VARIABLES = tuple(host.folder[0] for host in hosts.HOSTS.values() if not host.folder[0].startswith("XDG_"))
PLACE_VARIABLES = ("REFLECTD_HOME", "REFLECT_CONFIG", *HOST_VARIABLES)


def expand_home(path: str | Path, home: Path) -> Path:
    """Like `expanduser`, but for a given home directory."""
    parts = Path(path).parts
    return home.joinpath(*parts[1:]) if parts[:1] == ("~",) else Path(path)


def locate(place: hosts.Place, home: Path, environment: Mapping[str, str] = os.environ) -> Path:
    """The path of an agent's file or folder, which an environment variable may have moved."""
    variable, default, below = place
    given = environment.get(variable, "")
    # The XDG specification says to ignore a relative directory.
    if not given or (variable.startswith("XDG_") and not os.path.isabs(given)):
        return home / default / below
    return Path(os.path.abspath(expand_home(given, home)), below)


def named_places() -> dict[str, str]:
    """The `PLACE_VARIABLES` that are set, made absolute: the daemon and the agents work in other directories."""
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
        """A base directory of other programs."""
        return locate((variable, default, ""), self.home)

    @property
    def opencode(self) -> Path:
        """OpenCode's settings directory."""
        return locate(hosts.OPENCODE.folder, self.home)

    @property
    def claude(self) -> Path:
        return locate(hosts.CLAUDE_CODE.folder, self.home)

    @property
    def codex(self) -> Path:
        return locate(hosts.CODEX.folder, self.home)

    def folder(self, host: hosts.Host) -> Path:
        return locate(host.folder, self.home)

    def hooks_file(self, host: hosts.Host) -> Path:
        return self.folder(host) / host.hooks_file

    def shared_for_opencode(self, shared_path: str = "") -> Path:
        """`shared_path` is the setting; a relative one is in OpenCode's directory."""
        return self.opencode / os.path.expanduser(shared_path or "SHARED.md")

    def shared_files(self, shared_path: str = "") -> list[Path]:
        """The copies of the shared tier. OpenCode's directory gets none until OpenCode is set up.

        A copy stays in use once it exists, since an agent's settings may name it.
        """
        own, opencodes = self.data / "SHARED.md", self.shared_for_opencode(shared_path)
        if shared_path:
            return [opencodes]
        if not (opencodes.exists() or self.hooks_file(hosts.OPENCODE).exists()):
            return [own]
        return [own, opencodes] if own.exists() else [opencodes]

    def shared(self, shared_path: str = "") -> Path:
        """The copy of the shared tier for every agent but OpenCode."""
        return self.shared_files(shared_path)[0]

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
    def environment(self) -> Path:
        return self.data / "environment.json"

    @property
    def local_projects(self) -> Path:
        return self.data / "local-projects.json"

    @property
    def tokens(self) -> Path:
        return self.data / "tokens.env"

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
