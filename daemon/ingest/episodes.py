"""Episodes: short, redacted digests of a conversation.

A digest is a run of entries. Each is a label on a line of its own, such as `[person]`, and then
its text with `| ` before every line. No content can start a line, so none can forge a label.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from reflectd.config.errors import ReflectdError
from reflectd.daemon.history.conversation import Role, Turn
from reflectd.daemon.rules.diagnoses import explains
from reflectd.daemon.rules.sentences import passages
from reflectd.daemon.text.shell import ERROR_LINE, failed, programs

DEFAULT_MAX_CHARS = 12_000
MIN_MAX_CHARS = 200

# The most that one piece of each kind may take of a digest.
PERSON_CHARS = 8_000
CONCLUSION_CHARS = 3_000
ASIDE_CHARS = 700
OUTPUT_CHARS = 600
COMMAND_CHARS = 300
# A success counts as a fix if one of this many latest failures ran the same program.
OPEN_FAILURES = 4

_MARGIN = "| "
_GAP = "[…]"


class Speaker(StrEnum):
    """Where text came from, most trusted first."""

    PERSON = "person"
    AGENT = "agent"
    TOOL = "tool"  # commands, their output, and what the person pasted or quoted


@dataclass(frozen=True, slots=True)
class Digest:
    text: str
    started_at: float
    ended_at: float


@dataclass(frozen=True, slots=True)
class _Entry:
    speaker: Speaker
    text: str
    at: float


def digest(turns: Iterable[Turn], max_chars: int = DEFAULT_MAX_CHARS) -> Iterator[Digest]:
    """Condense a conversation into digests of at most `max_chars`, holding one at a time."""
    if max_chars < MIN_MAX_CHARS:
        raise ReflectdError(
            f"An episode cannot fit in {max_chars} characters. Set transcript_max_chars to {MIN_MAX_CHARS} or more."
        )
    text, times = "", (0.0, 0.0)
    for entry in _entries(turns):
        for block in _blocks(entry, max_chars):
            if len(text) + len(block) > max_chars:
                yield Digest(text, *times)
                text = ""
            times = (min(times[0], entry.at), max(times[1], entry.at)) if text else (entry.at, entry.at)
            text += block
    if text:
        yield Digest(text, *times)


def speaker_of(digest_text: str, quote: str) -> Speaker | None:
    """The most trusted speaker with `quote` inside one entry, or None. Spacing is ignored."""
    wanted = _spaced(quote)
    parts = re.split(rf"(?m)^\[({'|'.join(Speaker)})\]$", digest_text)
    found = {label for label, text in zip(parts[1::2], parts[2::2], strict=True) if wanted in _spaced(text)}
    return next((speaker for speaker in Speaker if wanted and speaker in found), None)


def _spaced(text: str) -> str:
    return " ".join(word for word in text.split() if word != _MARGIN.strip())


def _blocks(entry: _Entry, max_chars: int) -> Iterator[str]:
    """Render an entry, under a repeated label if it is longer than a digest."""
    label = block = f"[{entry.speaker}]\n"
    width = max_chars - len(label) - len(_MARGIN) - 1
    for line in filter(str.strip, entry.text.splitlines()):
        for start in range(0, len(line), width):
            row = f"{_MARGIN}{line[start : start + width]}\n"
            if len(block) + len(row) > max_chars:
                yield block
                block = label
            block += row
    if block != label:
        yield block


def _entries(turns: Iterable[Turn]) -> Iterator[_Entry]:
    failures: deque[frozenset[str]] = deque(maxlen=OPEN_FAILURES)
    # The agent's words wait for the next turn, which tells a conclusion from a remark in passing.
    said: Turn | None = None
    for turn in turns:
        if said:
            yield from _agent_entries(said, concludes=turn.role in (Role.PERSON, Role.FEEDBACK))
            said = None
        if turn.role is Role.AGENT:
            said = turn
        elif turn.role is Role.COMMAND:
            yield from _command_entries(turn, failures)
        else:
            yield from _person_entries(turn)
    if said:
        yield from _agent_entries(said, concludes=True)


def _person_entries(turn: Turn) -> Iterator[_Entry]:
    for passage in passages(turn.redacted_text):
        if passage.own:
            yield _Entry(Speaker.PERSON, _ends(passage.text, PERSON_CHARS), turn.at)
        else:
            yield _Entry(Speaker.TOOL, _ends(passage.text, OUTPUT_CHARS), turn.at)


def _agent_entries(turn: Turn, *, concludes: bool) -> Iterator[_Entry]:
    if concludes:
        yield _Entry(Speaker.AGENT, _ends(turn.redacted_text, CONCLUSION_CHARS), turn.at)
    elif explains(turn.text):
        yield _Entry(Speaker.AGENT, _ends(turn.redacted_text, ASIDE_CHARS), turn.at)


def _command_entries(turn: Turn, failures: deque[frozenset[str]]) -> Iterator[_Entry]:
    if failed(turn):
        failures.append(programs(turn.text))
        status = f"failed with exit code {turn.exit_code}" if turn.exit_code else "failed"
        result = f"{status}\n{_errors(turn.redacted_output)}"
    elif failures and (ran := programs(turn.text)) and (fixed := [names for names in failures if names & ran]):
        for names in fixed:
            failures.remove(names)
        result = "succeeded"
    else:
        return
    yield _Entry(Speaker.TOOL, f"$ {_ends(turn.redacted_text, COMMAND_CHARS)}\n{result}", turn.at)


def _errors(output: str) -> str:
    if len(output) > OUTPUT_CHARS:
        output = "\n".join(filter(ERROR_LINE.search, output.splitlines())) or output
    return _ends(output, OUTPUT_CHARS)


def _ends(text: str, limit: int) -> str:
    """Keep the beginning and the end, where the subject and the outcome stand."""
    if len(text) <= limit:
        return text
    tail = limit // 3
    return f"{text[: limit - tail - len(_GAP)]}{_GAP}{text[-tail:]}"
