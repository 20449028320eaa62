"""Finding Claude Code's memory files, and the conversation and project that each comes from. Every function blocks.

Claude Code keeps a project's files in `projects/<key>`, where the key is the project's path with hyphens for all
but letters and digits.
"""

import glob
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from reflectd.config.errors import ReflectdError
from reflectd.config.hosts import CLAUDE_CODE
from reflectd.config.paths import expand_home, locate
from reflectd.daemon.formats.text_file import BadInput, read_text
from reflectd.daemon.history.conversation import Conversation, placeholder_in
from reflectd.daemon.history.discovery import TRANSCRIPT_SUFFIXES, SourcePath, home_of, list_files
from reflectd.daemon.hosts import registry
from reflectd.daemon.hosts.claude_code.memory_files import INDEX

_HISTORY_SUFFIXES = (*TRANSCRIPT_SUFFIXES, ".json", ".db")

FOLDER = "memory"


@dataclass(frozen=True, slots=True)
class MemoryPlace:
    """A memory file, and what is known of the project that it belongs to."""

    path: Path
    stamp: str
    folder: Path
    transcripts: Path  # Claude Code's `projects` folder
    directory: str = ""  # of the project whose settings name the folder


def usual_memories(environment: Mapping[str, str], directories: Iterable[str]) -> list[MemoryPlace]:
    """The memories in the default folders, and in those that the settings of these working directories name."""
    home, claude = home_of(environment), _claude_folder(environment)
    owners = dict.fromkeys(sorted((claude / "projects").glob(f"*/{FOLDER}")), "")
    settings = {Path(directory, ".claude", "settings.local.json"): directory for directory in directories}
    for file, directory in (settings | {claude / "settings.json": ""}).items():
        if moved := _moved_folder(file, home):
            owners[moved] = directory
    return [
        MemoryPlace(path, stamp, folder, claude / "projects", directory)
        for folder, directory in owners.items()
        for path, stamp in _notes(folder).items()
    ]


def given_memories(environment: Mapping[str, str], given: str) -> list[MemoryPlace]:
    """The memories under a path that the person named."""
    usual = _claude_folder(environment) / "projects"
    return [
        MemoryPlace(path, stamp, folder, folder.parent.parent if is_keyed(folder) else usual)
        for path, stamp in _notes(Path(given)).items()
        if (folder := _memory_folder(path))
    ]


def holds_only_memories(given: str) -> bool:
    if not any(map(_memory_folder, _notes(Path(given)))):
        return False
    return not any(path.endswith(_HISTORY_SUFFIXES) for path in list_files(SourcePath(Path(given))).stamps)


def _claude_folder(environment: Mapping[str, str]) -> Path:
    return locate(CLAUDE_CODE.folder, home_of(environment), environment)


def _notes(place: Path) -> dict[Path, str]:
    stamps = list_files(SourcePath(place, (".md",))).stamps
    return {Path(path): stamp for path, stamp in sorted(stamps.items()) if path.endswith(".md")}


def _memory_folder(note: Path) -> Path | None:
    if os.path.exists(note.with_name(INDEX)) or (note.parent.name == FOLDER and note.parent.parent.name == ".claude"):
        return note.parent
    return next(filter(is_keyed, note.parents), None)


def _moved_folder(settings: Path, home: Path) -> Path | None:
    try:
        values = json.loads(read_text(settings))
    except (OSError, ValueError, RecursionError, BadInput):
        return None  # Claude Code cannot use them either
    named = values.get("autoMemoryDirectory") if isinstance(values, dict) else None
    if not isinstance(named, str) or "\0" in named:
        return None
    folder = expand_home(named, home)
    # Never a folder so wide that every Markdown file of the person's would be learned.
    return folder if folder.is_absolute() and not home.is_relative_to(folder) else None


def is_keyed(folder: Path) -> bool:
    """Whether it is `projects/<key>/memory`, and so belongs to one project."""
    return folder.name == FOLDER and folder.parent.name.startswith("-")


def conversation_named(name: str, projects: Path) -> Conversation | None:
    """The conversation with this id, in any project."""
    return (
        next(_conversations(projects.glob(f"*/{glob.escape(name)}.jsonl")), None)
        if name.replace("-", "").isalnum()
        else None
    )


def conversation_beside(folder: Path, known_directories: Iterable[str]) -> Conversation | None:
    """A conversation in the memory folder's project, or a stand-in for one if the transcripts have been deleted."""
    if folder.name != FOLDER:
        return None
    if folder.parent.name == ".claude":  # kept in a repository
        return placeholder_in(str(folder.parent.parent))
    key = folder.parent.name
    if found := next(_conversations(sorted(folder.parent.glob("*.jsonl"))), None):
        return found
    directory = next((known for known in known_directories if key_of(known) == key), None) or _search(Path("/"), key)
    return placeholder_in(directory) if directory else None


def _conversations(transcripts: Iterable[Path]) -> Iterator[Conversation]:
    for transcript in filter(Path.is_file, transcripts):
        with suppress(ReflectdError):  # the reader of history reports it
            yield from (found for found in registry.survey(str(transcript)) or () if found.directory)


def key_of(directory: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", "-", directory)


def _search(folder: Path, key: str) -> str | None:
    """A key cannot be turned back into a path, but the directories that exist can be tried against it."""
    with suppress(OSError):
        for child in (str(folder / name) for name in sorted(os.listdir(folder))):
            if key_of(child) == key and os.path.isdir(child):
                return child
            if key.startswith(f"{key_of(child)}-") and (found := _search(Path(child), key)):
                return found
    return None
