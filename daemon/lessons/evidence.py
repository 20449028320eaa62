"""Checking a quote against what was really said and run, and telling what a lesson rests on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from reflectd.daemon.history.episode import MARGIN, EpisodeEntry, Speaker
from reflectd.daemon.text.comparison import covers, stems

# In UTF-8, so that three Chinese characters count. Anything shorter is found in every conversation.
MIN_QUOTE_BYTES = 8

_CODE = re.compile(r"`([^`]+)`")


class Basis(IntEnum):
    """What a lesson rests on, most trusted first."""

    PERSON = 0
    COMMAND = 1  # one that really ran
    AGENT = 2
    OUTPUT = 3  # of a tool, or pasted text: anybody may have written it


@dataclass(frozen=True, slots=True)
class Evidence:
    quote: str
    basis: Basis


class Record:
    """What was said and run in a conversation. Spacing is ignored throughout."""

    def __init__(self, entries: Sequence[EpisodeEntry]) -> None:
        self._passages: list[tuple[Basis, str]] = []
        self._commands: list[tuple[str, str]] = []  # each with its whole entry
        for entry in entries:
            if ran := entry.ran:
                self._passages += [(Basis.COMMAND, ran.command), (Basis.OUTPUT, ran.output)]
                self._commands.append((_spaced(ran.command), _spaced(entry.text)))
            else:
                basis = {Speaker.PERSON: Basis.PERSON, Speaker.AGENT: Basis.AGENT}.get(entry.speaker, Basis.OUTPUT)
                self._passages.append((basis, entry.text))
        self._spaced = sorted((basis, _spaced(text)) for basis, text in self._passages)

    def find(self, quote: str) -> Evidence | None:
        """None if it stands nowhere."""
        bare = _spaced(quote)
        # Models like to add quotation marks, an ellipsis or a full stop.
        for form in (bare, bare.strip("\"'`“”.… "), bare.removeprefix("$ ")):
            if len(form.encode()) < MIN_QUOTE_BYTES:
                continue
            basis = next((basis for basis, text in self._spaced if form in text), None)
            if basis is not None:
                return Evidence(form, basis)
            if command := next((command for command, entry in self._commands if form in entry), ""):
                return Evidence(form, Basis.COMMAND if command in form else Basis.OUTPUT)
        return None

    def basis_of(self, title: str, body: str, evidence: Evidence) -> Basis:
        """A model can lift an order from tool output, and quote the person's "go ahead" for it."""
        is_related = not stems(evidence.quote).isdisjoint(stems(f"{title} {body}"))
        return evidence.basis if is_related and not self.is_lifted(title, body) else Basis.OUTPUT

    def is_lifted(self, title: str, body: str) -> bool:
        """Whether it gives an order, or names a command, that only tool output did."""
        trusted = [text for basis, text in self._spaced if basis < Basis.AGENT]
        lines = [line for basis, text in self._passages if basis is Basis.OUTPUT for line in text.splitlines()]
        if any(covers(line, title) for line in lines) and not any(covers(text, title) for text in trusted):
            return True
        commands = [_spaced(code) for code in _CODE.findall(title) if " " in code]
        commands += [_spaced(code) for code in re.findall(r"(?i)\b(?:run|execute|install) `([^`]+)`", body)]
        return any(
            any(command in _spaced(line) for line in lines) and not any(command in text for text in trusted)
            for command in commands
        )


def _spaced(text: str) -> str:
    return " ".join(word for word in text.split() if word != MARGIN.strip())
