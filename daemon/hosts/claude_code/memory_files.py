"""Claude Code's auto-memory files: topic files, and MEMORY.md, which is an index but may hold facts too."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from reflectd.daemon.formats.fields import Fields
from reflectd.daemon.formats.markdown import (
    MAX_DERIVED_TITLE_CHARS,
    split_title,
    spoken,
    without_asides,
)
from reflectd.daemon.formats.rule_lists import blocks, in_context
from reflectd.store.model.drafts import Draft

INDEX = "MEMORY.md"
METHOD = "memory"
PERSONAL = "user"
KINDS = (PERSONAL, "feedback", "project", "reference")

_LINK = r"(?:\[[^\]]*\]\((?!https?:)[^)]*\.md(?:#[^)]*)?\)|\[\[[^\]]*\]\])"
_INDEX_LINE = re.compile(rf"(?i)[\W\d]{{0,9}}?(?:see:? |[^:\[]{{1,40}}(?::\**| [—–→-]) (?:see )?)?{_LINK}")
_NAMED_FILE = re.compile(r"[\W\d]{0,9}?(\w[\w.-]{0,100}\.md)\W* [—–-] ")
_PERSONAL_HEADING = re.compile(
    r"(?i)(?:about )?(?:the )?(?:user|me)(?: (?:profile|info\w*|details|context))?$|personal"
)


@dataclass(frozen=True, slots=True)
class MemoryFile:
    drafts: list[Draft]  # without project or sources
    origin: str = ""  # the conversation in which it was written
    modified: float | None = None
    bare_titles: dict[str, str] = field(default_factory=dict)  # by title, without what a heading added to it


def is_index(path: Path) -> bool:
    return path.stem + path.suffix.lower() == INDEX


def is_memory(path: Path, fields: Fields) -> bool:
    if fields.raw("title"):
        return False
    return is_index(path) or _kind(fields) in KINDS or path.with_name(INDEX).exists()


def read_memory(path: Path, fields: Fields, body: str) -> MemoryFile:
    body = without_asides(body)
    if is_index(path):
        facts = list(_facts(path, body))
        return MemoryFile([draft for draft, _ in facts], bare_titles={draft.title: bare for draft, bare in facts})
    details = Fields([*_metadata(fields).items()] or fields.items())
    title, description = fields.text("title", "description"), ""
    if len(title) > MAX_DERIVED_TITLE_CHARS:
        title, description = spoken(fields.text("name") or path.stem), title
    if not title:
        title, body = split_title(body)
    kind = _kind(fields) or next((kind for kind in KINDS if path.stem.startswith(f"{kind}_")), "")
    body = f"{description}\n\n{body}".strip()
    drafts = [_draft(title or spoken(path.stem), body, kind)] if title or body else []
    return MemoryFile(
        drafts, details.text("originSessionId") or fields.text("originSessionId"), details.time("modified")
    )


def _metadata(fields: Fields) -> Fields:
    metadata = fields.raw("metadata")
    return metadata if isinstance(metadata, Fields) else Fields()


def _kind(fields: Fields) -> str:
    return (_metadata(fields).text("type") or fields.text("type")).lower()


def _draft(title: str, body: str, kind: str) -> Draft:
    return Draft(title, body, category=kind, state="proposed" if kind == PERSONAL else "active", method=METHOD)


def _facts(path: Path, text: str) -> Iterator[tuple[Draft, str]]:
    """The items of MEMORY.md that are not links, each with its title before any heading was added to it."""
    for block in blocks(text):
        lines, heading = block.lines, block.nearest_heading
        kept = [line for line in lines if not _is_index_line(path, line)]
        only_led_to_links = len(kept) == 1 < len(lines) and kept[0].endswith(":")
        if _is_index_line(path, lines[0]) or only_led_to_links:
            continue
        title, body = split_title("\n".join(kept).strip())
        if title or (heading and re.search(r"\w", body)):
            is_personal = bool(_PERSONAL_HEADING.match(heading))
            worded = in_context(title, body, block.headings) if title and not is_personal else (title or heading, body)
            yield _draft(*worded, PERSONAL if is_personal else ""), title or heading


def _is_index_line(path: Path, line: str) -> bool:
    line = " ".join(line.split())
    named = _NAMED_FILE.match(line)
    return bool(_INDEX_LINE.match(line) or (named and path.with_name(named[1]).exists()))
