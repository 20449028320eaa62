"""Writing lessons to files. Only what an export wrote is ever replaced or removed. Every function here blocks."""

import os
import re
import tempfile
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
import yaml

from reflectd.config.errors import ReflectdError
from reflectd.config.files import write_atomically
from reflectd.config.replies.lessons import LessonJson
from reflectd.daemon.formats.text_file import located
from reflectd.daemon.import_export import entities
from reflectd.daemon.import_export.folders import ARCHIVE, DOCUMENTS
from reflectd.store.usage.strength_cache import LIVE

MAX_SLUG_CHARS = 50
_NEVER_FOLDED = 1 << 30  # a line width
_OWN_NAME = re.compile(rf"[a-z0-9-]+-([0-9a-f]{{32}})(?:\.md|{re.escape(entities.SIDECAR_SUFFIX)})")
# The keys of a lesson that reflect-kb would lose or change.
_OWN_KEYS = (
    *("id", "project", "project_id", "status", "created_at", "importance"),
    *("pinned", "dropped", "merged_into", "provenance", "stops", "only", "local"),
)


class _ExportedLine(msgspec.Struct):
    id: str
    title: str
    strength: float
    provenance: msgspec.Raw


def write_lines(path: Path, lessons: Iterable[bytes], force: bool) -> None:
    if path.exists() and not path.is_file():
        raise ReflectdError(f"{path} is not a file. Name a file, or use --format markdown for a folder.")
    if path.exists() and not force and _ids_in_lines(path) is None:
        raise ReflectdError(f"{path} exists and is not an export. Name another file, or add --force to replace it.")
    write_atomically(path, b"".join(lesson + b"\n" for lesson in lessons))


def exported_ids(path: Path) -> set[str]:
    """The lessons that an earlier export left there."""
    if path.is_dir():
        return {named[1] for each in _files_in(path) if (named := _OWN_NAME.fullmatch(each.name)) and _is_own(each)}
    return (path.is_file() and _ids_in_lines(path)) or set()


def _files_in(root: Path) -> Iterator[Path]:
    return (path for folder in (DOCUMENTS, ARCHIVE) for path in (root / folder).glob("*"))


def _ids_in_lines(path: Path) -> set[str] | None:
    """The ids in a JSONL export, or None if the file is not one."""
    try:
        with path.open("rb") as file:
            return {msgspec.json.decode(line, type=_ExportedLine).id for line in file if line.strip()}
    except (ValueError, RecursionError):
        return None


class NoteFolder:
    """A Markdown export, in reflect-kb's layout: live lessons in documents/, and the rest in archived/."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._written: set[Path] = set()
        self.failures: list[str] = []

    def create(self) -> None:
        if self._root.exists() and not self._root.is_dir():
            raise ReflectdError(f"{self._root} is a file, and Markdown is exported to a folder. Name a folder.")
        (self._root / DOCUMENTS).mkdir(parents=True, exist_ok=True)

    def write(self, lessons: Iterable[LessonJson]) -> None:
        for lesson in lessons:
            folder = self._root / (DOCUMENTS if lesson["status"] in LIVE else ARCHIVE)
            note = folder / f"{_slug(lesson['title'])}-{lesson['id']}.md"
            self._put(note, _note(lesson))
            self._put(note.with_suffix(entities.SIDECAR_SUFFIX), _sidecar(lesson))

    def remove_outdated(self) -> int:
        """Remove what earlier exports wrote and this one did not, and say how many notes that was."""
        outdated = [path for path in _files_in(self._root) if path not in self._written and _is_own(path)]
        for path in outdated:
            path.unlink()
        return sum(path.suffix == ".md" for path in outdated)

    def _put(self, path: Path, text: str) -> None:
        self._written.add(path)
        is_taken = path.exists() or path.is_symlink()
        if is_taken and not _is_own(path):
            self.failures.append(located(path, "No export wrote this file, so it was left as it is. Move it away."))
        elif not is_taken or path.read_bytes() != text.encode():
            _replace(path, text.encode())


def _replace(path: Path, data: bytes) -> None:
    """Like `write_atomically`, but without fsync: an export may be tens of thousands of files."""
    path.parent.mkdir(exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as file:
        try:
            file.write(data)
            file.flush()
            os.replace(file.name, path)
        except OSError:
            os.unlink(file.name)
            raise


def _is_own(path: Path) -> bool:
    named = _OWN_NAME.fullmatch(path.name)
    if not named or path.is_symlink() or not path.is_file():
        return False
    return re.search(rf"(?m)^{entities.OWN_KEY}:\s+id: \W?{named[1]}".encode(), path.read_bytes()) is not None


def _slug(title: str) -> str:
    letters = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    return "-".join(re.findall("[a-z0-9]+", letters))[:MAX_SLUG_CHARS].rstrip("-") or "lesson"


def _note(lesson: LessonJson) -> str:
    confidence = lesson["provenance"]["confidence"]
    front_matter: dict[str, object] = {
        "id": lesson["id"],
        "title": lesson["title"],
        "category": lesson["category"],
        "key_insight": lesson["title"],
        "created": lesson["created_at"][:10],
        "confidence": _tier(confidence),
        "tags": list(lesson["tags"]),
        "scope": lesson["project"] or "global",
        **({"superseded_by": lesson["superseded_by"]} if lesson["superseded_by"] else {}),
        entities.OWN_KEY: {key: lesson.get(key) for key in _OWN_KEYS},
    }
    return f"---\n{_yaml(front_matter)}---\n\n{lesson['body']}\n"


def _tier(confidence: float | None) -> str:
    if confidence is None:
        return "medium"
    return "high" if confidence >= 0.8 else "medium" if confidence >= 0.5 else "low"


def _sidecar(lesson: LessonJson) -> str:
    return _yaml(
        {
            "document_id": lesson["id"],
            "extracted_at": lesson["created_at"],
            "entities": list(map(entities.entity_item, lesson["entities"])),
            "relationships": list(map(entities.relation_item, lesson["relations"])),
            entities.OWN_KEY: {"id": lesson["id"]},
        }
    )


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    def quote_where_needed(self, text: str) -> yaml.ScalarNode:
        needs_escapes = "---" in text or not text.isprintable()
        return yaml.ScalarNode("tag:yaml.org,2002:str", text, style='"' if needs_escapes else None)


_Dumper.add_representer(str, _Dumper.quote_where_needed)


def _yaml(values: dict[str, object]) -> str:
    text = yaml.dump(values, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=_NEVER_FOLDED)
    # reflect-kb ends front matter at three hyphens, wherever they stand. Here that is only ever in double quotes.
    return text.replace("---", r"--\x2D")
