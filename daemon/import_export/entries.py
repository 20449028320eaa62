"""The result of reading the files of an import, before anything is stored."""

from dataclasses import dataclass, field
from pathlib import Path

from reflectd.daemon.formats.text_file import MAX_NOTE_BYTES, UTF_8, read_text_and_encoding
from reflectd.store.model.drafts import Draft
from reflectd.store.model.lesson_document import Mark

METHOD = "import"


@dataclass(frozen=True, slots=True)
class Entry:
    """One lesson as a file gives it."""

    draft: Draft  # without its project
    path: Path
    line: int | None = None
    id: str | None = None  # one of reflectd's
    names: tuple[str, ...] = ()  # what other entries may call it
    created: float | None = None
    project: str | None = None  # a name or a directory; "" is global, and None leaves it open
    project_id: str | None = None
    is_of_its_repository: bool = False  # belongs to the repository that holds its file, unless --project is given
    is_local: bool = False
    was_archived: bool = False
    mark: Mark = ""
    merged_into: str = ""
    superseded_by: str = ""

    @property
    def successor(self) -> str:
        return self.merged_into or self.superseded_by


@dataclass(slots=True)
class Batch:
    """The entries of one import, and what to tell the person about its files."""

    entries: list[Entry] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    unknown_keys: set[str] = field(default_factory=set)
    encodings: dict[Path, str] = field(default_factory=dict)  # of the files that are not UTF-8

    def read_text(self, path: Path, limit: int = MAX_NOTE_BYTES) -> str:
        text, encoding = read_text_and_encoding(path, limit)
        if encoding != UTF_8:
            self.encodings[path] = encoding
        return text
