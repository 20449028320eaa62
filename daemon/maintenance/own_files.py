"""The files that reflectd has made on this machine, for `uninstall --data`.

They are found by name, never by taking a whole directory: REFLECTD_HOME and `core.lessons_db` may lead to one that
holds the person's own files too. A new kind of file must be added here, or it is left behind.
"""

import glob
import os
from contextlib import closing
from pathlib import Path

import msgspec

from reflectd.config.embedding import model_directory
from reflectd.config.errors import ReflectdError
from reflectd.config.paths import Paths
from reflectd.config.settings import Core
from reflectd.daemon.maintenance.backups import automatic_backups
from reflectd.daemon.maintenance.recovery import set_aside_copies
from reflectd.store.backups import PARTIAL
from reflectd.store.db.database import Database
from reflectd.store.log.identity import Identity
from reflectd.sync.service import PEER_FILE

_SQLITE_SUFFIXES = ("", "-wal", "-shm", "-journal")
_PATCH_FOLDERS = ("scratch", "snapshots", "workspaces")


class _PeerFile(msgspec.Struct):
    addresses: dict[str, object] = {}  # has a key for each other member


def own_files(paths: Paths, core: Core) -> list[Path]:
    """Everything to delete. A directory in the list is reflectd's with all that it holds."""
    named = [
        *_database_files(paths.database()),
        *(_database_files(chosen) if _is_own_database(chosen := paths.database(core.lessons_db)) else []),
        *(paths.key, paths.key.with_suffix(".crt"), paths.data / PEER_FILE),
        *(paths.spending, paths.environment, paths.local_projects, paths.tokens),
        *automatic_backups(paths.backups),
        *paths.backups.glob(f".{'[0-9a-f]' * 16}{PARTIAL}*"),
        *(paths.log, *_beside(paths.log, "{}.[0-9]"), paths.startup_log),
        *(paths.state / "setup.json", paths.state / "autostart", paths.socket),
    ]
    # A directory with a file's name is someone else's, such as ~/.config/autostart.
    files = [path for path in named if os.path.lexists(path) and not path.is_dir()]
    folders = [*(paths.data / "patches" / name for name in _PATCH_FOLDERS), *_models(paths, core)]
    # What a kill leaves of `write_atomically`.
    unfinished = [each for path in named for each in _beside(path, ".{}." + "[a-z0-9_]" * 8)]
    # Whoever erases the others holds the lock meanwhile, which makes these two.
    locks = [paths.lock.with_suffix(".address"), paths.lock] if paths.data.is_dir() else []
    return list(dict.fromkeys([*files, *filter(Path.is_dir, folders), *unfinished, *locks]))


def own_directories(paths: Paths) -> list[Path]:
    """The directories that reflectd creates, children before parents. Remove them only when empty."""
    inner = [paths.backups, paths.data / "patches", paths.cache / "models", paths.log.parent, paths.state / "worker"]
    return [*inner, paths.socket.parent, *dict.fromkeys([paths.cache, paths.state, paths.data, paths.config])]


def paired_id(paths: Paths) -> str | None:
    """This device's id, if other machines trust it. Needs neither the daemon nor the database."""
    try:
        others = msgspec.json.decode((paths.data / PEER_FILE).read_bytes(), type=_PeerFile).addresses
        return Identity.load_or_create(paths.key).id.hex() if others and paths.key.exists() else None
    except (OSError, msgspec.DecodeError, ReflectdError):
        return None


def _beside(path: Path, pattern: str) -> list[Path]:
    return sorted(path.parent.glob(pattern.format(glob.escape(path.name))))


def _is_own_database(path: Path) -> bool:
    """Whether the file is reflectd's database. The setting may name another program's file by mistake."""
    try:
        with closing(Database.open_reader(path)) as database:
            return bool(database.connection.pragma("application_id"))
    except ReflectdError:
        return False


def _database_files(database: Path) -> list[Path]:
    copies = [Path(f"{database}{suffix}") for suffix in ("", ".refill", ".rescued", f".rescued{PARTIAL}")]
    # Behind a link, SQLite keeps its side files beside the real file.
    copies += [*set_aside_copies(database), *([Path(os.path.realpath(database))] if database.is_symlink() else [])]
    return [Path(f"{copy}{suffix}") for copy in copies for suffix in _SQLITE_SUFFIXES]


def _models(paths: Paths, core: Core) -> list[Path]:
    """The downloaded embedding models. Not `core.embed_model_dir`, which may hold the person's own files."""
    repositories = dict.fromkeys([core.embed_model_repo, Core().embed_model_repo])
    return [model_directory(paths, Core(embed_model_repo=each)) for each in repositories if each]
