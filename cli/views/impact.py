"""How stops and repeated mistakes look at a terminal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from reflectd.cli.views.output import SHORT_ID, counted, plain, relative, say, styled, table

if TYPE_CHECKING:
    from reflectd.config.replies.status import PauseJson
    from reflectd.config.replies.usage import EffectJson, ImpactJson, RepeatJson, StopCountsJson


LISTED = 10
WORST = 3


def pause_line(state: PauseJson) -> str:
    until = f"It resumes {relative(state['until'])}, or with" if state["until"] else "To end that, run"
    return f"Paused: it reads no history, gives no lessons and stops no commands. {until} `reflectd resume`."


def stops_line(counts: StopCountsJson) -> str:
    if not counts["stopped"]:
        return "No command has been stopped"
    outcomes = f"{counts['heeded']:,} heeded, {counts['overridden']:,} run anyway"
    return f"{counted(counts['stopped'], 'command')} stopped: {outcomes}"


def _repeats_line(repeats: Sequence[RepeatJson]) -> str:
    times = sum(each["conversations"] - 1 for each in repeats)
    return (
        f"{counted(len(repeats), 'mistake')} {'was' if len(repeats) == 1 else 'were'} repeated {counted(times, 'time')}"
    )


def print_worst(repeats: Sequence[RepeatJson]) -> None:
    if repeats:
        say(
            "\n",
            styled(f"In your history, {_repeats_line(repeats)}.", bold=True),
            " The worst:" * (len(repeats) > WORST),
        )
        _print_repeats(repeats[:WORST])


def print_impact(impact: ImpactJson) -> None:
    period = f" in the last {counted(impact['days'], 'day')}" if impact["days"] else ""
    say(styled(stops_line(impact), bold=True), f", on this machine{period}.")
    if stopping := [each for each in impact["lessons"] if each["stopped"]]:
        _print_lessons(stopping, "stopped", "heeded")
    if recurring := sorted(
        (each for each in impact["lessons"] if each["recurred"]), key=lambda each: -each["recurred"]
    ):
        say("\n", styled("Made again in conversations that had the lesson", bold=True))
        _print_lessons(recurring, "delivered", "recurred")
        say("Clearer words may help (`reflectd edit ID`), and `reflectd show ID` says whether it stops a command.")
    if unlearned := [each for each in impact["repeats"] if not each["lesson"]]:
        say("\n", styled("Repeated, with no active lesson", bold=True))
        _print_repeats(unlearned)
        say("`reflectd review` has the proposals, and `reflectd add` writes a lesson.")
    if learned := [each for each in impact["repeats"] if each["lesson"]]:
        say("\n", styled("Repeated, and now a lesson", bold=True))
        _print_repeats(learned)
    say(
        f"\nIn all, {_repeats_line(impact['repeats'])}{period}."
        if impact["repeats"]
        else f"\nNo mistake was repeated{period}."
    )


def _print_lessons(
    lessons: Sequence[EffectJson], *counts: Literal["delivered", "stopped", "heeded", "recurred"]
) -> None:
    rows = (
        [
            styled(each["id"][:SHORT_ID], "cyan"),
            *(f"{each[count]:{len(count)},}" for count in counts),
            plain(each["title"]),
        ]
        for each in lessons[:LISTED]
    )
    table(["ID", *map(str.upper, counts), "LESSON"], rows)
    _print_rest(lessons)


def _print_repeats(repeats: Sequence[RepeatJson]) -> None:
    rows = (
        [
            styled((each["lesson"] or each["proposal"] or "")[:SHORT_ID], "cyan"),
            f"{each['conversations']:13,}",
            plain(each["what"]),
        ]
        for each in repeats[:LISTED]
    )
    table(["ID", "CONVERSATIONS", "LESSON"], rows)
    _print_rest(repeats)


def _print_rest(items: Sequence[object]) -> None:
    if len(items) > LISTED:
        say(styled(f"… and {len(items) - LISTED:,} more; --json has them all.", dim=True))
