"""Condensing a conversation into episodes: short, redacted digests of its prompts, failures and conclusions."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from reflectd.config.errors import ReflectdError
from reflectd.daemon.history.conversation import Role, Turn
from reflectd.daemon.history.episode import CommandRun, EpisodeEntry, Speaker, elide_middle
from reflectd.daemon.rules.command_fixes import FailedAttempt, Step
from reflectd.daemon.rules.sentences import person_entries
from reflectd.daemon.text.failures import ERROR_LINE, output_lines
from reflectd.daemon.text.shell import invocations

DEFAULT_MAX_CHARS = 12_000
MIN_MAX_CHARS = 200

# The most that one piece of each kind may take of a digest.
CONCLUSION_CHARS = 3_000
OUTPUT_CHARS = 600
COMMAND_CHARS = 300
MAX_ERROR_LINES = 20
# How many successful commands are kept after a notable failure. One of them is usually the workaround.
SUCCESSES_KEPT = 2
SUCCESSES_LOOKED_AT = 4


@dataclass(frozen=True, slots=True)
class Digest:
    text: str
    started_at: float
    ended_at: float


def digest(steps: Iterable[Step], max_chars: int = DEFAULT_MAX_CHARS) -> Iterator[Digest]:
    """Condense a conversation into digests of at most `max_chars`, holding one at a time."""
    if max_chars < MIN_MAX_CHARS:
        raise ReflectdError(
            f"An episode cannot fit in {max_chars} characters. Set transcript_max_chars to {MIN_MAX_CHARS} or more."
        )
    text, times = "", (0.0, 0.0)
    for entry, at in _entries(steps):
        whole = entry.render()
        for block in [whole] if len(whole) <= max_chars else [part.render() for part in entry.split(max_chars)]:
            if len(text) + len(block) > max_chars:
                yield Digest(text, *times)
                text = ""
            times = (min(times[0], at), max(times[1], at)) if text else (at, at)
            text += block
    if text:
        yield Digest(text, *times)


def _entries(steps: Iterable[Step]) -> Iterator[tuple[EpisodeEntry, float]]:
    # The agent's words are kept only if they are its last before a prompt, or the end. Those are its conclusion.
    said: Turn | None = None
    wanted = looks = 0
    for step in steps:
        turn = step.turn
        if turn.role in (Role.PERSON, Role.FEEDBACK):
            yield from _conclusion(said)
            yield from ((entry, turn.at) for entry in person_entries(turn.redacted_text))
        elif step.failed:
            if step.failed.failure.is_notable:
                wanted, looks = SUCCESSES_KEPT, SUCCESSES_LOOKED_AT
            yield (
                CommandRun(
                    elide_middle(turn.redacted_text, COMMAND_CHARS), True, _errors(step.failed), turn.exit_code
                ).entry,
                turn.at,
            )
        elif turn.role is Role.COMMAND:
            if step.resolved or (wanted > 0 and looks > 0 and not all(c.only_reports for c in invocations(turn.text))):
                wanted -= 1
                yield CommandRun(elide_middle(turn.redacted_text, COMMAND_CHARS), False).entry, turn.at
            looks -= 1
        said = turn if turn.role is Role.AGENT else None
    yield from _conclusion(said)


def _conclusion(said: Turn | None) -> Iterator[tuple[EpisodeEntry, float]]:
    if said:
        yield EpisodeEntry(Speaker.AGENT, elide_middle(said.redacted_text, CONCLUSION_CHARS)), said.at


def _errors(attempt: FailedAttempt) -> str:
    """The lines of a failure's output that fit in an episode, always including the one that gives the cause."""
    lines, reason = output_lines(attempt.turn.redacted_output), attempt.failure.error
    if not reason:
        lines = list(filter(ERROR_LINE.search, attempt.turn.redacted_output.splitlines()))[:MAX_ERROR_LINES] or lines
    if sum(map(len, lines)) > OUTPUT_CHARS:
        lines = list(dict.fromkeys(line for line in lines if line == reason or ERROR_LINE.search(line))) or lines
    kept, room = [], OUTPUT_CHARS - len(reason)
    for line in lines:
        if line == reason or (room := room - len(line) - 1) >= 0:
            kept.append(line)
    return "\n".join(kept)
