"""Finding the conversation and the project that a memory file comes from. Every function here blocks.

Claude Code keeps a project's files in `projects/<key>`, where the key is the project's path with hyphens for all
but letters and digits.
"""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from reflectd.config.errors import ReflectdError
from reflectd.daemon.history.conversation import Conversation, placeholder_in
from reflectd.daemon.hosts import registry

FOLDER = "memory"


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
