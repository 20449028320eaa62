"""Deciding whether a trigger is armed, that is, whether the guard stops the commands that it matches.

This depends on where the trigger came from and on how the command has fared. A wrong stop costs more than a missed one.
"""

from dataclasses import dataclass

from reflectd.daemon.lessons.triggers import CommandTrigger, Origin
from reflectd.store.days import day_of
from reflectd.store.lessons.queries import Lesson
from reflectd.store.local.command_uses import LATEST_USES, CommandUse, CommandUses, token
from reflectd.store.log.projects import Projects
from reflectd.store.store import Store

CONVERSATIONS = 2
LAPSE_DAYS = 30
MAX_OVERRIDES = 2


@dataclass(frozen=True)
class ArmingStatus:
    is_armed: bool
    reason: str


def arming_status(store: Store, trigger: CommandTrigger, lesson: Lesson, project: str | None) -> ArmingStatus:
    """Whether the trigger is armed, and why. `project` is the one in which the command would run."""
    if trigger.origin is Origin.GIVEN:
        return ArmingStatus(True, "you set it")
    if trigger.origin is Origin.STATED:
        if store.stops.counts(lesson.id, trigger.text).overridden >= MAX_OVERRIDES:
            return ArmingStatus(False, "agents went ahead twice; `reflectd edit --stops` arms it for good")
        return ArmingStatus(True, "your rule names it")
    uses = uses_of(store.command_uses, store.projects, trigger, project)
    failures = [use for use in uses if _failed_as_predicted(use, trigger)]
    is_learned = trigger.origin is Origin.LEARNED
    elsewhere = store.lessons.conversation_count(lesson.survivor) if is_learned else 0
    if max(elsewhere, len({use.conversation for use in failures})) < CONVERSATIONS:
        return ArmingStatus(False, "it has not failed in two conversations")
    if not all(_failed_as_predicted(use, trigger) for use in uses[:LATEST_USES]):
        return ArmingStatus(False, "one of its last three uses here did not fail in that way")
    last = max(day_of(failures[0].at) if failures else 0, store.lessons.last_learned(lesson.survivor) * is_learned)
    if store.usage.working_days_after(store.projects.spellings(project) if project else [""], last) >= LAPSE_DAYS:
        return ArmingStatus(False, f"it has not failed for {LAPSE_DAYS} working days")
    return ArmingStatus(True, "it keeps failing")


def uses_of(
    command_uses: CommandUses, projects: Projects, trigger: CommandTrigger, project: str | None
) -> list[CommandUse]:
    """The recorded runs on this machine of commands that match the trigger, newest first."""
    wanted, spellings = trigger.pattern, projects.spellings(project) if project else [""]
    return command_uses.latest(spellings, wanted.program, wanted.required, wanted.excluded)


def _failed_as_predicted(use: CommandUse, trigger: CommandTrigger) -> bool:
    """Whether this run failed in the way that the trigger predicts."""
    return use.failure == token(trigger.signature) if trigger.signature else use.is_notable
