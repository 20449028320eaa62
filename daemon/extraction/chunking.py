"""Cutting an episode down for a model: into parts, to a size, or to its essentials. Speakers' labels are kept."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from reflectd.config.settings import Depth
from reflectd.daemon.history.episode import MARGIN, CommandRun, EpisodeEntry, Speaker, elide_middle, parse
from reflectd.daemon.text.failures import Cause, diagnose

# When an episode is condensed, one long entry must leave room for others.
MAX_ENTRY_SHARE = 1 / 3
# The last part may be this much longer, since a scrap is not worth a call.
SLACK = 1.2

# The limits at the "brief" depth.
PERSON_CHARS = 450
MIN_PERSON_BYTES = 8  # "yes", "go on"
COMMAND_CHARS = 130
SUCCESSES = 2  # after a failure
FAULTS_IN_CODE = 1  # kept for each episode: most are work in progress, but a check that always fails is a lesson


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
    """An episode cut to `limit` characters, keeping the person's words first, then the agent's, then the tools'."""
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


def at_depth(entries: Iterable[EpisodeEntry], depth: Depth) -> list[EpisodeEntry]:
    """The entries to show for the `model.depth` setting."""
    return list(entries if depth == "full" else dict.fromkeys(_brief(entries)))


def _brief(entries: Iterable[EpisodeEntry]) -> Iterator[EpisodeEntry]:
    """The person's words, and each distinct failure with what worked next."""
    seen: set[str] = set()
    successes, faults = 0, FAULTS_IN_CODE
    for entry in entries:
        if entry.speaker is Speaker.PERSON and len(entry.text.encode()) >= MIN_PERSON_BYTES:
            yield EpisodeEntry(Speaker.PERSON, elide_middle(entry.text, PERSON_CHARS))
        elif (ran := entry.ran) and not ran.has_failed:
            if (successes := successes - 1) >= 0:
                yield CommandRun(elide_middle(ran.command, COMMAND_CHARS), False).entry
        elif ran and (failure := diagnose(ran.command, ran.output)) and failure.cause is not Cause.ANSWER:
            key = failure.signature if failure.is_notable else failure.call.name
            if key not in seen and (failure.is_notable or (faults := faults - 1) >= 0):
                seen.add(key)
                command = ran.command if len(ran.command) <= COMMAND_CHARS else failure.call.text
                yield CommandRun(elide_middle(command, COMMAND_CHARS), True, failure.error).entry
                successes = SUCCESSES if failure.is_notable else 0
