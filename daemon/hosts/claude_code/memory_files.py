"""Claude Code's auto-memory files: topic files, and MEMORY.md, which is an index but may hold facts too."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from reflectd.daemon.formats.fields import Fields
from reflectd.daemon.formats.markdown import (
    BULLET,
    HEADING,
    MAX_DERIVED_TITLE_CHARS,
    split_title,
    spoken,
    without_asides,
)
from reflectd.store.model.drafts import Draft

INDEX = "MEMORY.md"
METHOD = "memory"
PERSONAL = "user"
KINDS = (PERSONAL, "feedback", "project", "reference")

_FENCE = re.compile(r"\s*(?:```|~~~)")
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


def is_index(path: Path) -> bool:
    return path.stem + path.suffix.lower() == INDEX


def is_memory(path: Path, fields: Fields) -> bool:
    if fields.raw("title"):
        return False
    return is_index(path) or _kind(fields) in KINDS or path.with_name(INDEX).exists()


def read_memory(path: Path, fields: Fields, body: str) -> MemoryFile:
    body = without_asides(body)
    if is_index(path):
        return MemoryFile(list(_facts(path, body)))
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


def _facts(path: Path, text: str) -> Iterator[Draft]:
    for heading, lines in _blocks(text):
        kept = [line for line in lines if not _is_index_line(path, line)]
        only_led_to_links = len(kept) == 1 < len(lines) and kept[0].endswith(":")
        if _is_index_line(path, lines[0]) or only_led_to_links:
            continue
        title, body = split_title("\n".join(kept).strip())
        if title or (heading and re.search(r"\w", body)):
            yield _draft(title or heading, body, PERSONAL if _PERSONAL_HEADING.match(heading) else "")


def _is_index_line(path: Path, line: str) -> bool:
    line = " ".join(line.split())
    named = _NAMED_FILE.match(line)
    return bool(_INDEX_LINE.match(line) or (named and path.with_name(named[1]).exists()))


def _blocks(text: str) -> list[tuple[str, list[str]]]:
    """Each bullet or paragraph under its heading, with what is indented under it or introduced by it."""
    blocks: list[tuple[str, list[str]]] = []
    block: list[str] = []
    heading, fenced, after_gap = "", False, False
    for line in text.split("\n"):
        if not fenced and (found := HEADING.match(line)):
            heading, block = " ".join(found["hashed"].split()), []
        elif fenced or line.strip():
            if not block or not (fenced or _continues(block[0], line, after_gap)):
                blocks.append((heading, block := []))
            block.append(line.rstrip())
            fenced ^= bool(_FENCE.match(line))
        after_gap = not line.strip()
    return blocks


def _continues(first: str, line: str, after_gap: bool) -> bool:
    if line[0].isspace() or _FENCE.match(line):
        return True
    if BULLET.match(line):
        return first.endswith(":") and not BULLET.match(first)
    return not after_gap
