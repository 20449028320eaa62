"""Running a job now."""

import os
from collections.abc import Callable

import click

from reflectd.cli.client import call
from reflectd.cli.lesson_views import print_lessons
from reflectd.cli.options import ANY_PATH, json_option
from reflectd.cli.output import Json, counted, emit, plain, progress_bar, say, table, tilde, warn
from reflectd.config.errors import ReflectdError

_GRAVEST_FIRST = ("failed", "waiting", "ok", "nothing")
BUDGET_SPENT = (
    "Today's model budget is spent. It starts again at 00:00 UTC, or raise model.daily_tokens and daily_calls."
)


@click.command()
@click.argument("paths", metavar="[PATH]...", type=ANY_PATH, nargs=-1)
@click.option("--dry-run", is_flag=True, help="Only list the conversations that are waiting.")
@click.option("--retry", is_flag=True, help="Also give the model the conversations that were set aside.")
@json_option
def run(paths: tuple[str, ...], dry_run: bool, retry: bool, as_json: bool) -> None:
    """Learn from your agents' history, or from the history files given."""
    absolute = [os.path.abspath(path) for path in paths]
    if dry_run:
        emit(call("learning/waiting", paths=absolute), as_json, _print_waiting)
        return
    read = _read(absolute)
    with progress_bar("Asking the model") as advance:
        extracted = call("learning/extract", advance, paths=absolute, retry=retry)
    if extracted is None:
        finish(read, as_json, print_learned)
    else:
        finish(_combined(read, extracted), as_json, lambda _: _print_both(read, extracted))


@click.command()
@click.option("--window", type=click.IntRange(min=1), metavar="N", help="How many episodes to read.  [default: 10]")
@json_option
def reflect(window: int | None, as_json: bool) -> None:
    """Ask the model for patterns across the latest episodes."""
    finish(call("learning/reflect", window=window), as_json, _print_reflected)


@click.command()
@json_option
def lifecycle(as_json: bool) -> None:
    """Bring strengths up to today, seal finished days and purge."""
    finish(call("lifecycle/run"), as_json, _print_lifecycle)


def learn(paths: list[str]) -> Json:
    """Wait for the rules only, and leave the model to work in the background."""
    return _read(paths) | {"backlog": call("learning/extract_later")}


def _read(paths: list[str]) -> Json:
    with progress_bar("Reading conversations") as advance:
        result: Json = call("learning/run", advance, paths=paths)
    return result


def _combined(read: Json, extracted: Json) -> Json:
    """The totals of both jobs, with the model's own figures under `model`."""
    return read | {
        **{key: read.get(key, 0) + extracted.get(key, 0) for key in ("learned", "proposed", "reoccurrences")},
        **{key: read[key] + extracted[key] for key in ("examples", "failures")},
        "outcome": min(read["outcome"], extracted["outcome"], key=_GRAVEST_FIRST.index),
        "progressed": read["progressed"] or extracted["progressed"] or bool(extracted.get("episodes")),
        "model": extracted,
    }


def finish(result: Json, as_json: bool, render: Callable[[Json], None]) -> None:
    """Print what a job got done, then fail if any of it failed."""
    if as_json or not result["failures"] or result["progressed"]:
        emit(result, as_json, render)
    if result["failures"]:
        for failure in result["failures"][:-1]:
            warn(failure)
        raise ReflectdError(result["failures"][-1])


def print_learned(result: Json) -> None:
    counts = {"conversation": result["conversations"], "memory file": result.get("memory_files")}
    read = [counted(count, noun) for noun, count in counts.items() if count]
    if not read:
        say("Nothing new to read. Looked in:")
        say("\n".join(f"  {plain(tilde(place))}" for place in result["places"]))
        return
    _print_found(f"Read {' and '.join(read)}", result)
    if result.get("updated"):
        say(f"Updated {counted(result['updated'], 'lesson')} from edited memories.")
    if result["skipped_lines"]:
        say(f"Skipped {counted(result['skipped_lines'], 'unreadable line')}.")
    if result["waiting"]:
        say(f"Left for the next run: {counted(result['waiting'], 'conversation')}.")
    if (backlog := result.get("backlog")) and backlog["waiting"]:
        when = "in the background" if backlog["in_background"] else "at the next `reflectd run`"
        say(f"The model reads {counted(backlog['waiting'], 'conversation')} {when}.")


def _print_found(lead: str, result: Json, noun: str = "new lesson") -> None:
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


def _print_both(read: Json, extracted: Json) -> None:
    """A job that broke has no figures."""
    has_read = read.get("conversations") or read.get("memory_files")
    if has_read or ("conversations" in read and not extracted.get("conversations")):
        print_learned(read)
    if extracted.get("conversations"):
        spent = f"{counted(extracted['conversations'], 'conversation')} for {counted(extracted['tokens'], 'token')}"
        _print_found(f"The model read {spent}", extracted)
    if extracted.get("waiting"):
        say(f"Waiting for the model: {counted(extracted['waiting'], 'conversation')}.")
    if extracted.get("stopped") == "budget":
        say(BUDGET_SPENT)
    if extracted.get("set_aside"):
        say(f"Set aside: {counted(extracted['set_aside'], 'conversation')}. `reflectd run --retry` tries again.")


def _print_reflected(result: Json) -> None:
    if result["stopped"] == "budget":
        say(BUDGET_SPENT)
    elif result["episodes"]:
        spent = f"{counted(result['episodes'], 'episode')} for {counted(result['tokens'], 'token')}"
        _print_found(f"Reflected on {spent}", result, "new insight")
    else:
        say("No episode is waiting for reflection. `reflectd run` reads new history.")


def _print_waiting(waiting: list[Json]) -> None:
    if not waiting:
        say("No conversation is waiting.")
        return
    rows = ([each["host"], plain(each["project"]), f"{each['user_turns']:7}", plain(each["id"])] for each in waiting)
    table(["HOST", "PROJECT", "PROMPTS", "CONVERSATION"], rows)


def _print_lifecycle(result: Json) -> None:
    tiers = ", ".join(f"{count:,} {status}" for status, count in result["lessons"].items()) or "no lessons"
    say(f"Up to date: {tiers}. Sealed {counted(result['sealed'], 'record')}, purged {result['purged']:,}.")
