"""What an agent did after it was stopped. These are local counts, never verdicts.

A hook and a transcript may both report the same steps. Each report only moves a stop on, from open to heeded to
overridden, so a repeat changes nothing.
"""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from reflectd.daemon.lessons.triggers import CommandTrigger, command_triggers
from reflectd.daemon.lessons.verdicts import lesson_named
from reflectd.daemon.text.command_patterns import Call, calls_in
from reflectd.daemon.text.shell import BROWSING
from reflectd.store.lessons.queries import Lesson
from reflectd.store.local.stops import Outcome, Stop
from reflectd.store.store import Store


class Attempt(NamedTuple):
    """A command of a transcript, from a stop onwards."""

    at: float
    command: str
    stopped_for: Sequence[str]  # the lessons that the stop named
    is_new: bool  # not a copy of what has been read before, as in a fork


def program_of(call: Call, calls: Sequence[Call]) -> str:
    """For a slip in the shell, the line's last program stands in."""
    return call.program or next((each.program for each in reversed(calls) if each.program), "")


def observe(store: Store, conversation: str, calls: Sequence[Call], only: Collection[str] | None = None) -> None:
    """A command is about to run, or has."""
    for stop in store.stops.open_in(conversation):
        for lesson in store.lessons.many([stop.lesson]) if only is None or stop.lesson in only else ():
            trigger = next((each for each in command_triggers(lesson) if each.text == stop.trigger), None)
            if trigger and (outcome := _outcome(stop, lesson, trigger, calls)) and outcome != stop.outcome:
                with store.database.bookkeeping():
                    store.stops.settle(conversation, stop, outcome)


def _outcome(stop: Stop, lesson: Lesson, trigger: CommandTrigger, calls: Sequence[Call]) -> Outcome | None:
    if any(map(trigger.pattern.matches, calls)):
        return Outcome.OVERRIDDEN
    said = " ".join([lesson.title, lesson.body, *(each.replacement for each in lesson.content.triggers)])
    # In prose, "find" and "test" are only words.
    named = set(re.findall(r"[\w+-]+(?:\.\w+)*", said)) - BROWSING
    return Outcome.HEEDED if any(call.program in (stop.program, *named) for call in calls if call.program) else None


def observe_transcript(store: Store, conversation: str, project: str, attempts: Sequence[Attempt]) -> None:
    stopped: set[str] = set()
    for attempt in attempts:
        calls = calls_in(attempt.command)
        if not attempt.stopped_for:
            observe(store, conversation, calls, stopped)
        for lesson in store.lessons.many(filter(None, (lesson_named(store, name) for name in attempt.stopped_for))):
            stopped.add(lesson.id)
            for trigger in command_triggers(lesson) if attempt.is_new else ():
                if call := next(filter(trigger.pattern.matches, calls), None):
                    stop = Stop(lesson.id, trigger.text, program_of(call, calls), min(attempt.at, store.clock()))
                    store.stops.add(conversation, project, stop)
