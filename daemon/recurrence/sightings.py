"""What each kind of sighting holds, and finding them in a conversation's turns. This runs in the reading worker."""

import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from heapq import nsmallest

import msgspec
from msgspec import Struct

from reflectd.daemon.history.conversation import Channel, Role, Turn
from reflectd.daemon.history.episode import EpisodeEntry, Speaker
from reflectd.daemon.rules.command_fixes import FailedAttempt, Step
from reflectd.daemon.rules.instructions import EXPLICIT, Rule, instructions
from reflectd.daemon.rules.requests import requests
from reflectd.daemon.rules.sentences import person_entries, sentences
from reflectd.daemon.text.command_patterns import RESERVED_NAME, shell_mistakes
from reflectd.daemon.text.failures import Cause
from reflectd.daemon.text.safety import is_unsafe
from reflectd.daemon.text.shell import Invocation, invocations, spellings_of_options
from reflectd.daemon.text.vocabulary import shortened
from reflectd.store.local.sightings import NewSighting, hashed
from reflectd.store.model.ids import normalise
from reflectd.store.redaction import REDACTED

# People paste a paragraph of their own into one conversation after another, but seldom a longer text.
LONG_CHARS = 600
# A person may send a long prompt again after a false start, so it takes three copies, or two of a very long one.
VERY_LONG_CHARS = 1_200
PHRASE_WORDS = 4
KEYS = 10
MIN_SENTENCE_WORDS = 3

MAX_COMMAND_CHARS = 140
MAX_ERROR_CHARS = 160

# Other shell errors are typos, which no lesson prevents.
SHELL_TITLES = {
    "no matches found": "Quote globs or use find: in this shell, a glob that matches nothing fails the command",
    "read-only variable": "Never name a shell variable `status` or `path`: this shell reserves them",
    "=": "Quote a separator such as `===`: this shell takes a word that starts with = for a program's path",
    "bad substitution": "Write portable shell: this shell lacks bash's parameter expansions",
    "event not found": "Put `!` in single quotes: this shell expands it",
}
_SHELL_MISTAKES = {
    "no matches found": ("option-glob", "query-glob", "bracket-glob"),
    "read-only variable": (RESERVED_NAME,),
    "=": ("equals",),
}
_HOME = re.compile(r"/(?:home|Users)/[^/\s]+(?=/)")
_NUMBER = re.compile(r"\S*\d\S*")


class Kind(StrEnum):
    PROMPT = "prompt"
    RULE = "rule"
    REQUEST = "request"
    FAILURE = "failure"


class PromptSketch(Struct, frozen=True):
    """Hashes of a prompt: enough to recognise it again, without keeping its words."""

    phrases: list[int]  # the smallest hashes of its phrases, of which similar texts share most
    sentences: list[int]  # only for the single prompt of a run without a terminal
    needed: int  # another such prompt that shares this many sentences proves a script
    copies: int  # so do its phrases, if they occur in this many conversations
    entries: list[int]  # the hashes of its entries in the episode
    is_scripted: bool = False


class FailureDetail(Struct, frozen=True):
    """What a failure's sighting stores."""

    signature: str
    cause: Cause
    name: str
    subject: str
    command: str
    error: str
    retry: str  # what worked afterwards
    cure: str  # a title, if that plainly cured it
    slip: str = ""  # the name of the shell mistake, if it was one
    unless: str = ""  # the variables and options that the retry added

    @property
    def rank(self) -> int:
        """How useful its retry is: 0 for none, 1 for an unsafe one, 2 for a safe one, and 3 for a cure."""
        return 0 if not self.retry else 1 if is_unsafe(self.retry) else 2 + bool(self.cure)


def sightings(steps: Iterable[Step], only_prompt: Turn | None = None, start: str = "") -> Iterator[NewSighting]:
    """The sightings in these steps.

    `only_prompt` is the conversation's prompt, if it has just one. `start` is the directory in which it began.
    """
    for step in steps:
        if step.turn.role in (Role.PERSON, Role.FEEDBACK):
            yield from _of_prompt(step.turn, step.turn is only_prompt, start)
        for attempt in [step.failed] if step.failed else step.resolved:
            yield from _of_attempt(attempt, step.turn.at)


def _of_prompt(turn: Turn, is_only_prompt: bool, start: str) -> Iterator[NewSighting]:
    text = turn.redacted_text
    rules = instructions(text, is_correction=turn.role is Role.FEEDBACK)
    if sketch := sketch_of(text, rules, turn.channel if is_only_prompt else Channel.INTERFACE):
        yield _new(Kind.PROMPT, text, turn.at, sketch)
    for rule in rules:
        # Ranked by time, so the latest statement wins: the person may have said the opposite in between.
        placed = msgspec.structs.replace(rule, directory=turn.directory or start)
        yield _new(Kind.RULE, normalise(rule.title), turn.at, placed, rank=0 if rule.is_weak else turn.at)
    for request in requests(text):
        if not any(request.sentence in rule.quote for rule in rules):
            yield _new(Kind.REQUEST, " ".join(sorted(request.words)), turn.at, request)


def _of_attempt(attempt: FailedAttempt, at: float) -> Iterator[NewSighting]:
    if seen := _failure_detail(attempt):
        yield _new(Kind.FAILURE, seen.signature, at, seen, rank=seen.rank)


def sketch_of(text: str, rules: Sequence[Rule], channel: Channel) -> PromptSketch | None:
    """A prompt's sketch, or None if it counts as the person's however often it recurs.

    `channel` must be `INTERFACE` unless this is its conversation's only prompt.
    """
    is_one_shot = channel is not Channel.INTERFACE
    if len(text) < LONG_CHARS and not is_one_shot:
        return None
    own = [sentence.text for sentence in sentences(text)]
    # No script says "from now on", nor states rules without a task.
    sets_a_task = any(all(sentence not in rule.quote for rule in rules) for sentence in own)
    is_one_shot = is_one_shot and sets_a_task and all(rule.confidence < EXPLICIT for rule in rules)
    spoken = [_NUMBER.sub("0", sentence.casefold()).split() for sentence in own]
    said = [word for sentence in spoken for word in sentence] if sum(map(len, own)) >= LONG_CHARS else []
    phrases = {zlib.crc32(" ".join(said[at : at + PHRASE_WORDS]).encode()) for at in range(len(said))}
    whole = {hashed(*sentence) for sentence in spoken if is_one_shot and len(sentence) >= MIN_SENTENCE_WORDS}
    needed = 1 if channel is Channel.COMMAND_LINE else 2
    whole = whole if len(whole) >= needed else set()
    if not (phrases or whole):
        return None
    entries = [entry_key(entry) for entry in person_entries(text) if entry.speaker is Speaker.PERSON]
    return PromptSketch(
        nsmallest(KEYS, phrases), nsmallest(KEYS, whole), needed, 2 if len(text) >= VERY_LONG_CHARS else 3, entries
    )


def entry_key(entry: EpisodeEntry) -> int:
    return hashed(entry.render())


def _failure_detail(attempt: FailedAttempt) -> FailureDetail | None:
    """The detail to store for a failed command, or None if no lesson could come of it."""
    failure, retry = attempt.failure, attempt.retry
    is_typo = failure.cause is Cause.SHELL and failure.subject not in SHELL_TITLES
    if REDACTED in failure.call.name or not ((failure.is_notable and not is_typo) or (retry and retry.cure)):
        return None
    return FailureDetail(
        signature=failure.signature,
        cause=failure.cause,
        name=failure.call.name,
        subject=failure.subject,
        command=_shown(failure.call.text, MAX_COMMAND_CHARS),
        error=_shown(retry.error if retry and retry.cure else failure.error, MAX_ERROR_CHARS),
        # What is cut off a command may be what makes it unsafe.
        retry=_shown(retry.command, 10 * MAX_COMMAND_CHARS if is_unsafe(retry.command) else MAX_COMMAND_CHARS)
        if retry
        else "",
        cure=retry.cure if retry else "",
        slip=_shell_mistake(attempt),
        unless=_added(failure.call, retry.command) if retry else "",
    )


def _shell_mistake(attempt: FailedAttempt) -> str:
    possible = _SHELL_MISTAKES.get(attempt.failure.subject, ()) if attempt.failure.cause is Cause.SHELL else ()
    return next((name for name in possible if name in shell_mistakes(attempt.turn.text)), "")


def _added(failed: Invocation, retry: str) -> str:
    worked = next((call for call in invocations(retry) if call.name == failed.name), failed)
    variables = [f"{name}=" for name in worked.variables if name not in failed.variables]
    flags = [word.partition("=")[0] for word in worked.argv if re.fullmatch(r"--?[A-Za-z]\S*", word)]
    return " ".join([*variables, *(flag for flag in flags if flag not in spellings_of_options(failed.argv))])


def _shown(text: str, limit: int) -> str:
    plain = _HOME.sub("~", text).replace("\\\n", " ").replace("git -C . ", "git ").replace("`", "'")
    return shortened(" ".join(plain.split()), limit)


def _new(kind: Kind, identity: str, at: float, detail: Struct, rank: float = 0) -> NewSighting:
    return NewSighting(kind, hashed(kind, identity), at, msgspec.json.encode(detail).decode(), rank)
