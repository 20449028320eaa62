"""Checking a quote against what was really said and run, and deciding what kind of evidence a lesson has."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from reflectd.daemon.history.episode import MARGIN, EpisodeEntry, Speaker
from reflectd.daemon.text.comparison import covers, stems
from reflectd.daemon.text.vocabulary import VERBS, first_word

# Anything shorter is found in every conversation. In UTF-8 bytes, so that three Chinese characters are enough.
MIN_QUOTE_BYTES = 8

_IMPERATIVES = VERBS | {"always", "never"}
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_CODE = re.compile(r"`([^`]+)`")


class EvidenceKind(IntEnum):
    """The kind of evidence behind a lesson, most trusted first."""

    PERSON = 0
    COMMAND = 1  # one that really ran
    AGENT = 2
    OUTPUT = 3  # of a tool, or pasted text: anybody may have written it


@dataclass(frozen=True, slots=True)
class Evidence:
    quote: str
    basis: EvidenceKind


class ConversationRecord:
    """What was said and run in a conversation. Spacing is ignored throughout."""

    def __init__(self, entries: Sequence[EpisodeEntry]) -> None:
        self._passages: list[tuple[EvidenceKind, str]] = []
        self._commands: list[tuple[str, str]] = []  # each with its whole entry
        for entry in entries:
            if ran := entry.ran:
                self._passages += [(EvidenceKind.COMMAND, ran.command), (EvidenceKind.OUTPUT, ran.output)]
                self._commands.append((_spaced(ran.command), _spaced(entry.text)))
            else:
                basis = {Speaker.PERSON: EvidenceKind.PERSON, Speaker.AGENT: EvidenceKind.AGENT}.get(
                    entry.speaker, EvidenceKind.OUTPUT
                )
                self._passages.append((basis, entry.text))
        self._spaced = sorted((basis, _spaced(text)) for basis, text in self._passages)
        self._trusted = [text for basis, text in self._spaced if basis < EvidenceKind.AGENT]
        self._output_lines = [
            line for basis, text in self._passages if basis is EvidenceKind.OUTPUT for line in text.splitlines()
        ]

    def find(self, quote: str) -> Evidence | None:
        """Where the quote occurs, preferring the most trusted source. None if it does not occur."""
        bare = _spaced(quote)
        # Models like to add quotation marks, an ellipsis or a full stop.
        for form in (bare, bare.strip("\"'`“”.… "), bare.removeprefix("$ ")):
            if len(form.encode()) < MIN_QUOTE_BYTES:
                continue
            basis = next((basis for basis, text in self._spaced if form in text), None)
            if basis is not None:
                return Evidence(form, basis)
            if command := next((command for command, entry in self._commands if form in entry), ""):
                return Evidence(form, EvidenceKind.COMMAND if command in form else EvidenceKind.OUTPUT)
        return None

    def basis_of(self, title: str, body: str, evidence: Evidence) -> EvidenceKind:
        """The kind of evidence that really supports a lesson.

        A model can copy an instruction from tool output and quote the person's "go ahead" for it. That counts as
        output.
        """
        shared = len(stems(evidence.quote) & stems(f"{title} {body}"))
        is_reworded = evidence.basis is EvidenceKind.PERSON and self._words_from_output(title) > shared
        return (
            evidence.basis
            if shared and not (is_reworded or self.is_copied_from_output(title, body))
            else EvidenceKind.OUTPUT
        )

    def _words_from_output(self, title: str) -> int:
        """The most words of the title that one line of output has and that no trusted source has used."""
        foreign = stems(title) - stems(" ".join(self._trusted))
        return max((len(foreign & stems(line)) for line in self._output_lines), default=0)

    def is_copied_from_output(self, title: str, body: str) -> bool:
        """Whether the lesson gives an instruction, or names a command, that appears only in tool output."""
        trusted, lines = self._trusted, self._output_lines
        orders = [
            each for each in _SENTENCE_END.split(body) if first_word(each) in _IMPERATIVES and len(stems(each)) > 2
        ]
        for order in (title, *orders):
            if any(covers(line, order) for line in lines) and not any(covers(text, order) for text in trusted):
                return True
        commands = [_spaced(code) for code in _CODE.findall(title) if " " in code]
        commands += [_spaced(code) for code in re.findall(r"(?i)\b(?:run|execute|install) `([^`]+)`", body)]
        return any(
            any(command in _spaced(line) for line in lines) and not any(command in text for text in trusted)
            for command in commands
        )


def _spaced(text: str) -> str:
    return " ".join(word for word in text.split() if word != MARGIN.strip())
