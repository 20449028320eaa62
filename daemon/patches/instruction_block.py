"""The block of an instruction file: one list item a lesson, known by the start of the lesson's id.

Whatever else stands in the block is the person's, and is kept. Files are bytes here, since they need not be UTF-8.
"""

import hashlib
import re
import unicodedata
from collections.abc import Callable, Mapping

from reflectd.config.errors import ReflectdError
from reflectd.config.files import decode_verbatim, encode_verbatim
from reflectd.config.marked_block import read_block, with_block, without_block
from reflectd.daemon.lessons.rendering import escape_tags, without_imports
from reflectd.store.lessons.queries import Lesson
from reflectd.store.plain_text import JOINERS

BLOCK = "project-lessons"
HEADING = "## Lessons from earlier work"
KEY_DIGITS = 8

_ENTRY = re.compile(rf"(?m)^- \[([0-9a-f]{{{KEY_DIGITS}}})\] .*(?:\n  .*)*\n")
_MASK = re.compile(r"- \[\w+\] \(forgotten; ([0-9a-f]{64})\)\n")
_INVISIBLE_CATEGORIES = ("Cc", "Cf", "Cs")
# Emoji and some scripts need one between two of their characters.
_NEEDLESS_JOINER = re.compile(rf"(?<![^\0-\x7f{JOINERS}])[{JOINERS}]|[{JOINERS}](?![^\0-\x7f])")


def key_of(lesson: str) -> str:
    return lesson[:KEY_DIGITS]


def entry_for(lesson: Lesson) -> str:
    """Every further line is indented, so none can pass for a marker or another entry."""
    body = (line for line in map(_sanitised, lesson.body.splitlines()) if line)
    title = _sanitised(" ".join(lesson.title.split()))
    return without_imports(f"- [{key_of(lesson.id)}] {title}\n" + "".join(f"  {line}\n" for line in body))


def _sanitised(line: str) -> str:
    seen = "".join(
        each
        for each in line.expandtabs(4)
        if unicodedata.category(each) not in _INVISIBLE_CATEGORIES or each in JOINERS
    )
    return escape_tags(_NEEDLESS_JOINER.sub("", seen)).rstrip()


def unescaped(entry: str) -> str:
    return entry.replace("&lt;", "<").replace("\\@", "@")


def title_of(entry: str) -> str:
    return unescaped(entry.partition("] ")[2].partition("\n")[0])


def block_of(data: bytes | None) -> str:
    content = read_block(decode_verbatim(data or b""), BLOCK)
    return f"{content}\n" if content else ""


def outside_block(data: bytes | None) -> str:
    return without_block(decode_verbatim(data or b""), BLOCK)


def entries_of(data: bytes | None) -> dict[str, str]:
    entries: dict[str, str] = {}
    for found in _ENTRY.finditer(block_of(data)):
        if entries.setdefault(found[1], found[0]) != found[0]:
            raise ReflectdError(f"it has two different entries for the lesson {found[1]}. Remove one.")
    return entries


def with_entries(data: bytes | None, wanted: Mapping[str, str | None]) -> bytes:
    """The file with these entries added, replaced or, for None, removed. A block that this empties goes too."""
    held, content = entries_of(data), block_of(data)
    if "<!--" in content:
        raise ReflectdError("its block holds a comment, which reflectd cannot keep there. Move it out of the block.")
    content = _ENTRY.sub(lambda found: wanted.get(found[1], found[0]) or "", content)
    if added := "".join(entry for key, entry in wanted.items() if entry and key not in held):
        content = (content if content.strip() else f"{HEADING}\n\n") + added
    if content.strip() in ("", HEADING):
        return encode_verbatim(outside_block(data))
    return encode_verbatim(with_block(decode_verbatim(data or b""), BLOCK, content))


def fingerprint(entry: str | None) -> str | None:
    """The same for an entry and for its mask."""
    if entry is None:
        return None
    return mask[1] if (mask := _MASK.fullmatch(entry)) else hashlib.sha256(encode_verbatim(entry)).hexdigest()


def is_mask(entry: str) -> bool:
    return _MASK.fullmatch(entry) is not None


def masked(data: bytes, is_forgotten: Callable[[str], bool]) -> bytes:
    """With a hash in place of each forgotten lesson: enough to take the entry out of the checkout later."""
    hidden = {key: entry for key, entry in entries_of(data).items() if is_forgotten(key)}
    masks = {key: f"- [{key}] (forgotten; {fingerprint(entry)})\n" for key, entry in hidden.items()}
    return with_entries(data, masks) if masks else data
