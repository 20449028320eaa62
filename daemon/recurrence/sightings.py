"""Finding sightings in a conversation's turns. This runs in the reading worker, and never touches the store."""

from collections.abc import Iterable, Iterator
from enum import StrEnum

import msgspec
from msgspec import Struct

from reflectd.daemon.history.conversation import Channel, Role, Turn
from reflectd.daemon.recurrence.failures import failure_detail
from reflectd.daemon.recurrence.scripts import sketch_of
from reflectd.daemon.rules.command_fixes import FailedAttempt, Step
from reflectd.daemon.rules.instructions import instructions
from reflectd.daemon.rules.requests import requests
from reflectd.store.local.sightings import NewSighting, hashed
from reflectd.store.model.ids import normalise


class Kind(StrEnum):
    PROMPT = "prompt"
    RULE = "rule"
    REQUEST = "request"
    FAILURE = "failure"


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
    if seen := failure_detail(attempt):
        yield _new(Kind.FAILURE, seen.signature, at, seen, rank=seen.rank)


def _new(kind: Kind, identity: str, at: float, detail: Struct, rank: float = 0) -> NewSighting:
    return NewSighting(kind, hashed(kind, identity), at, msgspec.json.encode(detail).decode(), rank)
