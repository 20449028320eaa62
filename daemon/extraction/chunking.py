"""Cutting an episode down for a model: into parts, to a size, or to its essentials. Speakers' labels are kept."""

from typing import NamedTuple

from reflectd.daemon.history.episode import MARGIN, EpisodeEntry, Speaker, parse

# When an episode is condensed, one long entry must leave room for others.
MAX_ENTRY_SHARE = 1 / 3
# The last part may be this much longer, since a scrap is not worth a call.
SLACK = 1.2


class Part(NamedTuple):
    text: str
    end: int  # where the next one starts


def part(text: str, start: int, limit: int) -> Part:
    """About `limit` characters from `start`, ending with an entry, or else a line, a sentence or a word."""
    end = len(text) if start + limit * SLACK >= len(text) else _cut(text, start + limit // 2, start + limit)
    starts_line = start == 0 or text[start - 1] == "\n"
    if starts_line and not text.startswith(MARGIN, start):
        return Part(text[start:end], end)
    label = "".join(f"[{entry.speaker}]\n" for entry in parse(text[:start])[-1:])
    # The space keeps a line of output from passing for a command.
    return Part(f"{label}{MARGIN} {text[start:end].removeprefix(MARGIN if starts_line else '')}", end)


def _cut(text: str, earliest: int, latest: int) -> int:
    for mark in ("\n[", "\n", ". ", " "):
        if (found := text.rfind(mark, earliest, latest)) >= 0:
            return found + 1
    return latest


def condensed(text: str, limit: int) -> str:
    """As much as fits, in its own order: the person's words first, then the agent's, then the tools'."""
    if len(text) <= limit:
        return text
    found = parse(text)
    kept: dict[int, str] = {}
    room = limit
    for number in sorted(range(len(found)), key=lambda number: list(Speaker).index(found[number].speaker)):
        block = EpisodeEntry(found[number].speaker, found[number].text[: int(limit * MAX_ENTRY_SHARE)]).render()
        if len(block) <= room:
            kept[number] = block
            room -= len(block)
    return "".join(kept[number] for number in sorted(kept))
