"""Finding Claude Code's memory files. It blocks, but opens none of them, so it is cheap to repeat."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from reflectd.config.hosts import CLAUDE_CODE
from reflectd.config.paths import expand_home, locate
from reflectd.daemon.formats.text_file import BadInput, read_text
from reflectd.daemon.history.discovery import TRANSCRIPT_SUFFIXES, SourcePath, home_of, list_files
from reflectd.daemon.hosts.claude_code.memory_files import INDEX
from reflectd.daemon.hosts.claude_code.memory_origins import FOLDER, is_keyed

_HISTORY_SUFFIXES = (*TRANSCRIPT_SUFFIXES, ".json", ".db")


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
