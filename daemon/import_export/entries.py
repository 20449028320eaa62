"""What reading files gives: lessons that are not stored yet, and what was wrong."""

from dataclasses import dataclass, field
from pathlib import Path

from reflectd.store.model.drafts import Draft
from reflectd.store.model.lesson_document import Mark

METHOD = "import"


@dataclass(frozen=True, slots=True)
class Entry:
    draft: Draft  # without its project
    path: Path
    line: int | None = None
    id: str | None = None  # one of reflectd's
    names: tuple[str, ...] = ()  # what other entries may call it
    created: float | None = None
    project: str | None = None  # a name or a directory; "" is global, and None leaves it open
    project_id: str | None = None
    is_of_its_repository: bool = False  # the one that its file stands in, unless a project is named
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
    entries: list[Entry] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    unknown_keys: set[str] = field(default_factory=set)
