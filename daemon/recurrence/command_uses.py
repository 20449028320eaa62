"""Extracting how each command fared, which decides whether triggers are armed. This runs in the reading worker."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from reflectd.daemon.history.conversation import Role
from reflectd.daemon.rules.command_fixes import Step
from reflectd.daemon.text.command_patterns import Call, calls_in
from reflectd.daemon.text.failures import Cause, Failure, stopping_lessons
from reflectd.daemon.text.shell import MAX_COMMAND_CHARS, TRIVIAL_PROGRAMS
from reflectd.store.local.command_uses import LATEST_USES, NewUse, token, tokens
from reflectd.store.local.stops import Attempt

# How many commands after a stop are examined for the agent's reaction.
COMMANDS_AFTER_STOP = 30


def may_hide_failure(command: str) -> bool:
    """Whether the command line can succeed although one of its parts failed."""
    return "||" in command or ("2>/dev/null" in command and any(sign in command for sign in ";|\n"))


def use_of(call: Call, failure: Failure | None, at: float, also: Collection[str] = ()) -> NewUse | None:
    """The record of one call's result. None if another part of the line failed, since this one may not have run."""
    if failure is None:
        return NewUse(token(call.program), tokens(call.stable_features.union(also)), at)
    if not (
        call.invocation.argv[1:] == failure.call.argv[1:] and call.invocation.program == failure.call.program
        if call.invocation
        else failure.cause is Cause.SHELL
    ):
        return None
    features = call.stable_features.union(also, {f"option {failure.subject}"} & call.features)
    return NewUse(token(call.program), tokens(features), at, token(failure.signature), failure.is_notable)


def command_uses(steps: Iterable[Step]) -> list[NewUse]:
    """The results of a conversation's commands, keeping only the latest few of each kind."""
    found: dict[str, list[NewUse]] = {}
    for step in steps:
        turn, failure = step.turn, step.failed.failure if step.failed else None
        if turn.role is not Role.COMMAND or (
            not failure and (turn.exit_code or turn.is_error or may_hide_failure(turn.text))
        ):
            continue
        # Trivial programs nearly always succeed, and would only fill the table.
        for call in (
            each for each in calls_in(turn.text[:MAX_COMMAND_CHARS]) if failure or each.program not in TRIVIAL_PROGRAMS
        ):
            if use := use_of(call, failure, turn.at):
                found.setdefault(use.features, []).append(use)
    return [use for uses in found.values() for use in uses[-LATEST_USES:]]


def attempts(steps: Sequence[tuple[Step, bool]]) -> Iterator[Attempt]:
    """The stopped commands, and those soon after them. Each step is paired with whether it is newly read."""
    left = 0
    for (turn, *_), is_new in steps:
        if turn.role is Role.COMMAND:
            lessons = stopping_lessons(turn)
            left = COMMANDS_AFTER_STOP if lessons else left - 1
            if left > 0:
                yield Attempt(turn.at, turn.redacted_text[:MAX_COMMAND_CHARS], lessons, is_new)
