"""How stops and repeated mistakes look at a terminal."""

from collections.abc import Sequence

from reflectd.cli.views.output import SHORT_ID, Json, counted, plain, relative, say, styled, table

LISTED = 10
WORST = 3


def pause_line(state: Json) -> str:
    until = f"It resumes {relative(state['until'])}, or with" if state["until"] else "To end that, run"
    return f"Paused: no reading, notes or stops. {until} `reflectd resume`."


def stops_line(counts: Json) -> str:
    if not counts["stopped"]:
        return "No command has been stopped"
    outcomes = f"{counts['heeded']:,} heeded, {counts['overridden']:,} run anyway"
    return f"{counted(counts['stopped'], 'command')} stopped: {outcomes}"


def _repeats_line(repeats: Sequence[Json]) -> str:
    times = sum(each["conversations"] - 1 for each in repeats)
    return (
        f"{counted(len(repeats), 'mistake')} {'was' if len(repeats) == 1 else 'were'} repeated {counted(times, 'time')}"
    )


def print_worst(repeats: Sequence[Json]) -> None:
    if repeats:
        say(
            "\n",
            styled(f"In your history, {_repeats_line(repeats)}.", bold=True),
            " The worst:" * (len(repeats) > WORST),
        )
        _print_repeats(repeats[:WORST])


def print_impact(impact: Json) -> None:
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


def _print_lessons(lessons: Sequence[Json], *counts: str) -> None:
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


def _print_repeats(repeats: Sequence[Json]) -> None:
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


def _print_rest(items: Sequence[Json]) -> None:
    if len(items) > LISTED:
        say(styled(f"… and {len(items) - LISTED:,} more; --json has them all.", dim=True))
