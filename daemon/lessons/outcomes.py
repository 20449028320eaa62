"""Recording whether an agent heeded a stop or overrode it. These are local counts, never verdicts.

A hook and a transcript may both report the same commands. A report only moves a stop forward, from open to heeded to
overridden, so a repeat changes nothing.
"""

import re
from collections.abc import Collection, Sequence

from reflectd.daemon.lessons.triggers import CommandTrigger, command_triggers
from reflectd.daemon.lessons.verdicts import lesson_named
from reflectd.daemon.text.command_patterns import Call, calls_in
from reflectd.daemon.text.shell import TRIVIAL_PROGRAMS
from reflectd.store.lessons.queries import Lesson
from reflectd.store.local.stops import Attempt, Outcome, Stop
from reflectd.store.store import Store


def name_of(call: Call, calls: Sequence[Call]) -> str:
    """The name under which a stop is recorded. For a shell mistake, that of the line's last program."""
    return call.name or next((each.name for each in reversed(calls) if each.name), "")


def observe(store: Store, conversation: str, calls: Sequence[Call], only: Collection[str] | None = None) -> None:
    """Update the conversation's stops for a command that is about to run, or has run.

    `only` limits this to some lessons.
    """
    # An agent that has heeded a stop may still go back to the command.
    for stop in (each for each in store.stops.made_in(conversation) if each.outcome != Outcome.OVERRIDDEN):
        for lesson in store.lessons.many([stop.lesson]) if only is None or stop.lesson in only else ():
            trigger = next((each for each in command_triggers(lesson) if each.text == stop.trigger), None)
            if trigger and (outcome := _outcome(stop, lesson, trigger, calls)) and outcome != stop.outcome:
                with store.database.bookkeeping():
                    store.stops.settle(conversation, stop, outcome)


def _outcome(stop: Stop, lesson: Lesson, trigger: CommandTrigger, calls: Sequence[Call]) -> Outcome | None:
    if matching := list(filter(trigger.pattern.matches, calls)):
        # `npm view` after `npm install` breaks the rule too, but it is not going ahead with what was stopped.
        return Outcome.OVERRIDDEN if any(call.name in ("", stop.command) for call in matching) else None
    said = " ".join([lesson.title, lesson.body, *(each.replacement for each in lesson.content.triggers)])
    # In prose, "find" and "test" are only words.
    others = set(re.findall(r"[\w+-]+(?:\.\w+)*", said)) - TRIVIAL_PROGRAMS - {trigger.pattern.program}
    is_remedy = (
        call.name == stop.command or call.program in others or (" " in call.name and call.name in said)
        for call in calls
    )
    return Outcome.HEEDED if any(is_remedy) else None


def observe_transcript(store: Store, conversation: str, project: str, attempts: Sequence[Attempt]) -> None:
    """Record the stops that a transcript shows, and their outcomes."""
    stopped: set[str] = set()
    for attempt in attempts:
        calls = calls_in(attempt.command)
        if not attempt.stopped_for:
            observe(store, conversation, calls, stopped)
        for lesson in store.lessons.many(filter(None, (lesson_named(store, name) for name in attempt.stopped_for))):
            stopped.add(lesson.id)
            # Not by trigger, which may have been edited since the hook saw this stop.
            counted = {stop.command for stop in store.stops.made_in(conversation) if stop.lesson == lesson.id}
            for trigger in command_triggers(lesson) if attempt.is_new else ():
                if (call := next(filter(trigger.pattern.matches, calls), None)) and name_of(call, calls) not in counted:
                    stop = Stop(lesson.id, trigger.text, name_of(call, calls), min(attempt.at, store.clock()))
                    store.stops.add(conversation, project, stop)
