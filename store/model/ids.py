"""Ids that two devices derive alike without talking to each other.

A lesson's id is 128 bits of a hash of its project and first text, with the generation added to the last 16.
All generations therefore share their first 112 bits, which are called the family.
"""

import hashlib
import re
import unicodedata

FAMILY_DIGITS = 28
_GENERATIONS = 1 << 16
_LESSON_ID = re.compile(r"[0-9a-f]{32}")
_PROJECT_ID = re.compile(r"[0-9a-f]{16}")
# Where case changes the meaning: inline code, a flag, a lone letter, a path, a variable or a name in a program.
_CODE = re.compile(
    r"(`[^`]+`|(?<![\w-])--?\w\S*|(?<!\S)(?![AaIi]\b)[A-Za-z](?![\w'’])|(?<!\S)(?=\S*?(?:[_/=$%]|\w\.\w|[a-z][A-Z]))\S+)"
)


def normalise(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _hash(domain: str, *parts: str) -> str:
    message = "\0".join((f"reflectd/{domain}", *parts))
    return hashlib.sha256(message.encode(errors="replace")).hexdigest()


def meaning_of(text: str) -> str:
    """Like `normalise`, but code keeps its case, so that `git branch -d` is not `git branch -D`."""
    parts = _CODE.split(" ".join(unicodedata.normalize("NFKC", text).split()))
    return "".join(part if place % 2 else part.casefold() for place, part in enumerate(parts))


def lesson_id(project: str | None, title: str, body: str, collisions: int = 0) -> str:
    """The id of the first generation, after passing over so many ids that lessons with other text hold."""
    if not collisions:
        return _hash("lesson", project or "", normalise(title), normalise(body))[:32]
    return _hash("lesson", project or "", meaning_of(title), meaning_of(body), str(collisions))[:32]


def adopted_id(foreign: str) -> str:
    """For another program's id, which may begin as its neighbours do and would then be taken for their generation."""
    return _hash("adopted", foreign)[:32]


def is_lesson_id(text: object) -> bool:
    return isinstance(text, str) and _LESSON_ID.fullmatch(text) is not None


def is_project_id(text: object) -> bool:
    return isinstance(text, str) and _PROJECT_ID.fullmatch(text) is not None


def family(lesson: str) -> str:
    return lesson[:FAMILY_DIGITS]


def family_range(lesson: str) -> tuple[str, str]:
    """The lowest and highest id of the lesson's family."""
    return family(lesson) + "0000", family(lesson) + "ffff"


def next_generation(lesson: str) -> str:
    return f"{family(lesson)}{(int(lesson[FAMILY_DIGITS:], 16) + 1) % _GENERATIONS:04x}"


def text_key(*parts: str) -> str:
    """Equal for texts that differ only in case, spacing or Unicode form."""
    return _hash("text", *map(normalise, parts))[:16]


def conversation_key(conversation: str) -> bytes:
    return bytes.fromhex(_hash("conversation", conversation)[:16])
