"""Finding the files that may hold history. Only names and `stat` are used, so this is cheap to repeat."""

import os
import stat
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from reflectd.config.files import without_surrogates

TRANSCRIPT_SUFFIXES = (".jsonl", ".jsonl.zst")
# Never history, though some of them quote it.
SKIPPED_FOLDERS = (".git", "node_modules", "tool-results", "file-history")
SQLITE_SIDE_FILES = ("-wal", "-shm", "-journal")


@dataclass(frozen=True, slots=True)
class SourcePath:
    path: Path
    suffixes: tuple[str, ...] = ("",)  # of the files worth opening, if it is a folder
    given: bool = False  # named by the person, so it must exist and hold history


@dataclass(slots=True)
class Listing:
    """The files found, each with its `stamp_of`, and a message for each that could not be listed."""

    stamps: dict[str, str] = field(default_factory=dict)  # by path
    failures: list[str] = field(default_factory=list)


def home_of(environment: Mapping[str, str]) -> Path:
    return Path(environment.get("HOME") or Path.home())


def given_places(paths: Iterable[str | Path]) -> list[SourcePath]:
    return [SourcePath(Path(os.path.abspath(path)), given=True) for path in paths]


def list_files(place: SourcePath) -> Listing:
    listing = Listing()
    path = str(place.path)
    try:
        mode = os.stat(path).st_mode
        if stat.S_ISDIR(mode):
            _walk(path, place.suffixes, listing, set())
        elif stat.S_ISREG(mode):
            listing.stamps[path] = stamp_of(path)
    except (FileNotFoundError, NotADirectoryError):
        if place.given:
            listing.failures.append(f"{path} does not exist. Give a history file or a folder that holds some.")
    except OSError as error:
        listing.failures.append(unreadable(path, error))
    return listing


def stamp_of(path: str) -> str:
    """A text that changes whenever the history in `path` does."""
    status = os.stat(path)
    stamp = f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}"
    if path.endswith(TRANSCRIPT_SUFFIXES):
        return stamp
    # A database grows in its log, and an old OpenCode session in its folder of messages.
    companion = f"{path}-wal"
    if path.endswith(".json"):
        companion = os.path.join(os.path.dirname(path), "../../message", os.path.basename(path)[: -len(".json")])
    try:
        status = os.stat(companion)
    except OSError:
        return stamp
    return f"{stamp}:{status.st_size}:{status.st_mtime_ns}"


def unreadable(path: str, error: Exception | str) -> str:
    cause = error.strerror if isinstance(error, OSError) and error.strerror else error
    return f"Could not read {without_surrogates(path)}: {cause}. It will be tried again in the next run."


def _walk(folder: str, suffixes: tuple[str, ...], listing: Listing, linked: set[str]) -> None:
    with os.scandir(folder) as scan:
        found = {entry.name: entry for entry in scan}
    if "session" in found and "message" in found and "part" in found:  # OpenCode's old storage
        found = {"session": found["session"]}
    for name, entry in found.items():
        try:
            if entry.is_dir():
                if name not in SKIPPED_FOLDERS and _first_visit(entry, linked):
                    _walk(entry.path, suffixes, listing, linked)
            elif _is_candidate(name, suffixes, found) and entry.is_file():
                entry.path.encode()  # the store cannot hold a name that is not UTF-8
                listing.stamps[entry.path] = stamp_of(entry.path)
        except FileNotFoundError:
            continue  # hosts delete and archive files at any time
        except (OSError, UnicodeError) as error:
            listing.failures.append(unreadable(entry.path, error))


def _is_candidate(name: str, suffixes: tuple[str, ...], siblings: Mapping[str, object]) -> bool:
    if name.endswith(".zst") and name.removesuffix(".zst") in siblings:
        return False
    return name.endswith(suffixes) and not name.endswith(SQLITE_SIDE_FILES) and not name.startswith("._")


def _first_visit(entry: os.DirEntry[str], linked: set[str]) -> bool:
    """Follow a link to a folder once, and never to a folder above it."""
    if not entry.is_symlink():
        return True
    target = os.path.realpath(entry.path)
    if target in linked or Path(os.path.realpath(os.path.dirname(entry.path))).is_relative_to(target):
        return False
    linked.add(target)
    return True
