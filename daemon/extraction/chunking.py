"""Pieces of an episode, for a model that cannot take all of it. Each keeps its speakers' labels."""

import re
from typing import NamedTuple

from reflectd.daemon.ingest.episodes import Speaker

MARGIN = "| "
# When an episode is condensed, one long entry must leave room for others.
MAX_ENTRY_SHARE = 1 / 3
# The last part may be this much longer, since a scrap is not worth a call.
SLACK = 1.2

_LABEL = re.compile(rf"(?m)^\[({'|'.join(Speaker)})\]\n")


class Entry(NamedTuple):
    speaker: Speaker
    lines: str  # with their margins

    @property
    def words(self) -> str:
        return " ".join(line.removeprefix(MARGIN) for line in self.lines.splitlines())


class Part(NamedTuple):
    text: str
    end: int  # where the next one starts


def entries(text: str) -> list[Entry]:
    pieces = _LABEL.split(text)
    return [Entry(Speaker(label), lines) for label, lines in zip(pieces[1::2], pieces[2::2], strict=True)]


def part(text: str, start: int, limit: int) -> Part:
    """About `limit` characters from `start`, ending with an entry, or else a line, a sentence or a word."""
    end = len(text) if start + limit * SLACK >= len(text) else _cut(text, start + limit // 2, start + limit)
    starts_line = start == 0 or text[start - 1] == "\n"
    if starts_line and _LABEL.match(text, start):
        return Part(text[start:end], end)
    label = "".join([found[0] for found in _LABEL.finditer(text, 0, start)][-1:])
    return Part(f"{label}{'' if starts_line else MARGIN}{text[start:end]}", end)


def _cut(text: str, earliest: int, latest: int) -> int:
    for mark in ("\n[", "\n", ". ", " "):
        if (found := text.rfind(mark, earliest, latest)) >= 0:
            return found + 1
    return latest


def condensed(text: str, limit: int) -> str:
    """As much as fits, in its own order: the person's words first, then the agent's, then the tools'."""
    if len(text) <= limit:
        return text
    found = entries(text)
    kept: dict[int, str] = {}
    room = limit
    for number in sorted(range(len(found)), key=lambda number: list(Speaker).index(found[number].speaker)):
        speaker, lines = found[number]
        block = f"[{speaker}]\n{lines[: int(limit * MAX_ENTRY_SHARE)].rstrip()}\n"
        if len(block) <= room:
            kept[number] = block
            room -= len(block)
    return "".join(kept[number] for number in sorted(kept))
