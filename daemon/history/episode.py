"""The text format of an episode: a sequence of entries, and how to render and parse it.

An entry is a label on a line of its own, such as `[person]`, followed by its text with `| ` before every line. Content
never starts a line, so it cannot forge a label.
"""

import re
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

MARGIN = "| "
GAP = "[…]"


class Speaker(StrEnum):
    PERSON = "person"
    AGENT = "agent"
    TOOL = "tool"  # commands, their output, and what the person pasted or quoted


_LABEL = re.compile(rf"(?m)^\[({'|'.join(Speaker)})\]\n")
_COMMAND = re.compile(r"\$ (.*?)\n(succeeded|failed(?: with exit code -?\d+)?)(?:\n(.*)|\Z)", re.DOTALL)


class CommandRun(NamedTuple):
    """A command that the agent ran, and its result."""

    command: str
    has_failed: bool
    output: str = ""
    exit_code: int | None = None

    @property
    def entry(self) -> "EpisodeEntry":
        status = f"failed with exit code {self.exit_code}" if self.exit_code else "failed"
        result = f"{status}\n{self.output}" if self.has_failed else "succeeded"
        return EpisodeEntry(Speaker.TOOL, f"$ {self.command}\n{result}")


class EpisodeEntry(NamedTuple):
    """One labelled passage of an episode."""

    speaker: Speaker
    text: str

    @classmethod
    def pasted(cls, text: str) -> "EpisodeEntry":
        """An entry for pasted text. A leading `$ ` is indented, so that it is not mistaken for a command that ran."""
        return cls(Speaker.TOOL, re.sub(r"\A\s*(?=\$ )", " ", text))

    @property
    def ran(self) -> CommandRun | None:
        """The command that this entry records, if it records one."""
        found = _COMMAND.fullmatch(self.text) if self.speaker is Speaker.TOOL else None
        return CommandRun(found[1], found[2] != "succeeded", found[3] or "") if found else None

    @property
    def lines(self) -> list[str]:
        return list(filter(str.strip, self.text.splitlines()))

    def render(self) -> str:
        return f"[{self.speaker}]\n" + "".join(f"{MARGIN}{line}\n" for line in self.lines) if self.lines else ""

    def split(self, max_chars: int) -> list["EpisodeEntry"]:
        """Entries that each render to at most `max_chars`."""
        room = max_chars - len(f"[{self.speaker}]\n")
        width = room - len(MARGIN) - 1
        parts: list[list[str]] = []
        left = 0
        for row in (line[start : start + width] for line in self.lines for start in range(0, len(line), width)):
            if (size := len(MARGIN) + len(row) + 1) > left:
                parts.append([])
                left = room
            parts[-1].append(row)
            left -= size
        first, *rest = ["\n".join(part) for part in parts] or [""]
        later = self.pasted if self.speaker is Speaker.TOOL else lambda text: EpisodeEntry(self.speaker, text)
        return [EpisodeEntry(self.speaker, first), *map(later, rest)]


def render(entries: Iterable[EpisodeEntry]) -> str:
    return "".join(entry.render() for entry in entries)


def parse(text: str) -> list[EpisodeEntry]:
    pieces = _LABEL.split(text)
    return [
        EpisodeEntry(Speaker(label), "\n".join(line.removeprefix(MARGIN) for line in lines.splitlines()))
        for label, lines in zip(pieces[1::2], pieces[2::2], strict=True)
    ]


def elide_middle(text: str, limit: int) -> str:
    """Cut the middle out of a long text. The subject and the outcome are usually at its start and its end."""
    if len(text) <= limit:
        return text
    tail = limit // 3
    return f"{text[: limit - tail - len(GAP)]}{GAP}{text[-tail:]}"
