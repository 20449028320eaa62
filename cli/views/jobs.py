"""How the result of a job looks at a terminal."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from reflectd.cli.views.lessons import print_lessons
from reflectd.cli.views.output import counted, emit, plain, say, table, tilde, warn
from reflectd.config.errors import ReflectdError

if TYPE_CHECKING:
    from reflectd.config.replies.jobs import JobJson, LearningJson, LifecycleJson, UnreadJson


BUDGET_SPENT = (
    "Today's model budget is spent. It starts again at 00:00 UTC, or raise model.daily_tokens and daily_calls."
)
REREAD = "`reflectd run --again` reads your history anew: this release learns more from it, and counts nothing twice."

Job = TypeVar("Job", bound="JobJson")


def finish(result: Job, as_json: bool, render: Callable[[Job], None]) -> None:
    """Print what a job got done, then fail if any of it failed."""
    if as_json or not result["failures"] or result["progressed"]:
        emit(result, as_json, render)
    if result["failures"]:
        for failure in result["failures"][:-1]:
            warn(failure)
        raise ReflectdError(result["failures"][-1])


def has_read(result: LearningJson) -> bool:
    """Whether it read anything. A job that raised has no figures."""
    return bool(result.get("conversations") or result.get("memory_files"))


def print_learned(result: LearningJson) -> None:
    _print_read(result)
    if result.get("reread_advised"):
        say(REREAD)


def _print_read(result: LearningJson) -> None:
    counts = {"conversation": result["conversations"], "memory file": result.get("memory_files")}
    read = [counted(count, noun) for noun, count in counts.items() if count]
    if not read:
        say("Nothing new to read. Looked in:")
        print_places(result)
        return
    _print_found(f"Read {' and '.join(read)}", result)
    if result.get("updated"):
        say(f"Updated {counted(result['updated'], 'lesson')} from edited memories.")
    if result["skipped_lines"]:
        say(f"Skipped {counted(result['skipped_lines'], 'unreadable line')}.")
    if result["waiting"]:
        say(f"Left for the next run: {counted(result['waiting'], 'conversation')}.")
    if (backlog := result.get("backlog")) and backlog["waiting"]:
        hours = f"during {plain(backlog['hours'])}, or " if "hours" in backlog else ""
        when = "in the background" if backlog["in_background"] else f"{hours}at the next `reflectd run`"
        say(f"The model reads {counted(backlog['waiting'], 'conversation')} {when}.")


def print_places(result: LearningJson) -> None:
    say("\n".join(f"  {plain(tilde(place))}" for place in result["places"]))


def _print_found(lead: str, result: LearningJson, noun: str = "new lesson") -> None:
    found = [counted(result["learned"], noun)]
    found += [f"{result['proposed']:,} proposed"] if result["proposed"] else []
    found += [f"{result['reoccurrences']:,} seen again"] if result["reoccurrences"] else []
    say(f"{lead}: {', '.join(found)}.")
    if result["examples"]:
        say()
        print_lessons(result["examples"], "")
    if (more := result["learned"] - len(result["examples"])) > 0:
        say(f"… and {more:,} more: `reflectd list`.")
    if refused := result.get("refused"):
        say(f"Refused: {', '.join(f'{count:,} {why}' for why, count in refused.items()).replace('_', ' ')}.")


def print_both(read: LearningJson, extracted: LearningJson) -> None:
    if has_read(read) or ("conversations" in read and not extracted.get("conversations")):
        print_learned(read)
    print_extracted(extracted)


def print_extracted(extracted: LearningJson) -> None:
    if extracted.get("conversations"):
        spent = f"{counted(extracted['conversations'], 'conversation')} for {counted(extracted['tokens'], 'token')}"
        _print_found(f"The model read {spent}", extracted)
    if extracted.get("dismissed"):
        say(f"It dismissed {counted(extracted['dismissed'], 'repeat')} as not worth keeping.")
    if extracted.get("waiting"):
        say(f"Waiting for the model: {counted(extracted['waiting'], 'conversation')}.")
    if extracted.get("stopped") == "budget":
        say(BUDGET_SPENT)
    if extracted.get("set_aside"):
        say(f"Set aside: {counted(extracted['set_aside'], 'conversation')}. `reflectd run --retry` tries again.")


def print_reflected(result: LearningJson) -> None:
    if result["stopped"] == "budget":
        say(BUDGET_SPENT)
    elif result["episodes"]:
        spent = f"{counted(result['episodes'], 'conversation excerpt')} for {counted(result['tokens'], 'token')}"
        _print_found(f"Reflected on {spent}", result, "new insight")
    else:
        say("There is nothing new to reflect on. `reflectd run` reads new history.")


def print_waiting(waiting: list[UnreadJson]) -> None:
    if not waiting:
        say("No conversation is waiting.")
        return
    rows = ([each["host"], plain(each["project"]), f"{each['user_turns']:7}", plain(each["id"])] for each in waiting)
    table(["AGENT", "PROJECT", "PROMPTS", "CONVERSATION"], rows)


def print_lifecycle(result: LifecycleJson) -> None:
    tiers = ", ".join(f"{count:,} {status}" for status, count in result["lessons"].items()) or "no lessons"
    say(f"Up to date: {tiers}.")
    say(f"Compacted {counted(result['sealed'], 'usage record')}.")
    say(f"Deleted {counted(result['purged'], 'lesson')} that had long been archived.")
