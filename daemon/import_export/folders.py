"""Listing the files to import, and choosing the reader for each. Every function here blocks."""

import os
import re
from pathlib import Path

from reflectd.config.files import without_surrogates
from reflectd.daemon.formats.instruction_file import is_instruction_file
from reflectd.daemon.formats.json_values import looks_like_json
from reflectd.daemon.formats.text_file import MAX_NOTE_BYTES, BadInput, located
from reflectd.daemon.import_export.entries import Batch
from reflectd.daemon.import_export.instruction_rules import read_rules
from reflectd.daemon.import_export.lesson_json import read_lessons
from reflectd.daemon.import_export.markdown_notes import FolderDefaults, read_note

MAX_JSON_BYTES = 256 << 20
NOTE_SUFFIXES = (".md", ".markdown", ".mdc")
LINES_SUFFIXES = (".jsonl", ".ndjson")
ARCHIVE = "archived"
DOCUMENTS = "documents"

_NEVER_NOTES = ("nano_graphrag_cache", "node_modules", "__MACOSX")
# In reflect-kb's documents/, these hold copies of notes, and logs of sessions.
_NOT_DOCUMENTS = ("memories", "episodes")
_SHARD = re.compile(rf".*/shards/([^/]+)/(?:branches/([^/]+)/)?(?:{DOCUMENTS}|{ARCHIVE})/")
_SOLUTIONS = re.compile(r"(.+)/docs/solutions/(?:([^/]+)/)?")


def list_files(root: Path, batch: Batch) -> list[Path]:
    if not root.is_dir():
        return [root]
    found: list[Path] = []
    visited = set()

    def refuse(error: OSError) -> None:
        batch.failures.append(located(Path(error.filename), error))

    for name, folders, files in os.walk(root, onerror=refuse, followlinks=True):
        folder = Path(name)
        visited.add(folder.resolve())
        # Beside a memory folder, JSONL files are transcripts.
        suffixes = NOTE_SUFFIXES + (LINES_SUFFIXES if folder == root and "memory" not in folders else ())
        about_the_folder = "README.md" if DOCUMENTS in folders else None
        found += (
            folder / file
            for file in sorted(files)
            if file == ".cursorrules"
            or (file.lower().endswith(suffixes) and file[0] != "." and file != about_the_folder)
        )
        folders[:] = [
            child
            for child in sorted(folders)
            if _holds_notes(folder, child) and (folder / child).resolve() not in visited
        ]
    # Where a note is both current and archived, the current one is stored.
    return sorted(found, key=lambda path: _defaults_for(path, root).archived)


def _holds_notes(parent: Path, name: str) -> bool:
    if ".cursor" in (name, parent.name):
        return name in (".cursor", "rules")
    return not (name.startswith(".") or name in _NEVER_NOTES or (parent.name == DOCUMENTS and name in _NOT_DOCUMENTS))


def read_file(path: Path, root: Path, now: float, batch: Batch) -> None:
    suffix = path.suffix.lower()
    try:
        text = batch.read_text(path, MAX_NOTE_BYTES if suffix in NOTE_SUFFIXES else MAX_JSON_BYTES)
        if is_instruction_file(path):
            read_rules(path, text, batch)
        elif suffix in (*LINES_SUFFIXES, ".json") or looks_like_json(text):
            read_lessons(path, text, batch)
        elif suffix in (*NOTE_SUFFIXES, ".txt", ""):
            read_note(path, text, _defaults_for(path, root), now, batch)
        elif text.strip():
            raise BadInput("This is neither Markdown nor JSON. Give a .md or .jsonl file, or a folder of them.")
    except (BadInput, OSError) as error:
        batch.failures.append(located(path, error))


def _defaults_for(path: Path, root: Path) -> FolderDefaults:
    # A folder called "archived" further above what the person named is no part of it.
    archived = ARCHIVE in (path.parent.name, *path.relative_to(root.parent).parts[:-1])
    place = without_surrogates(path)
    if shard := _SHARD.match(place):
        return FolderDefaults(shard[1], branch=(shard[2] or "").replace("__", "/"), archived=archived)
    if solutions := _SOLUTIONS.match(place):
        return FolderDefaults(solutions[1], category=solutions[2] or "", archived=archived)
    return FolderDefaults(archived=archived)
