"""Running a job now."""

import os
from collections.abc import Callable

import click

from reflectd.cli.client import call
from reflectd.cli.lesson_views import print_lessons
from reflectd.cli.options import json_option
from reflectd.cli.output import Json, counted, emit, plain, progress_bar, say, table, tilde, warn
from reflectd.config.errors import ReflectdError


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option("--dry-run", is_flag=True, help="Only list the conversations that are waiting.")
@json_option
def run(paths: tuple[str, ...], dry_run: bool, as_json: bool) -> None:
    """Learn from your agents' history, or from the history files given."""
    absolute = [os.path.abspath(path) for path in paths]
    if dry_run:
        emit(call("learning/waiting", paths=absolute), as_json, _print_waiting)
    else:
        finish(learn(absolute), as_json, print_learned)


@click.command()
@json_option
def lifecycle(as_json: bool) -> None:
    """Bring strengths up to today, seal finished days and purge."""
    finish(call("lifecycle/run"), as_json, _print_lifecycle)


def learn(paths: list[str]) -> Json:
    with progress_bar("Reading conversations") as advance:
        result: Json = call("learning/run", advance, paths=paths)
    return result


def finish(result: Json, as_json: bool, render: Callable[[Json], None]) -> None:
    """Print what a job got done, then fail if any of it failed."""
    if as_json or not result["failures"] or result["progressed"]:
        emit(result, as_json, render)
    if result["failures"]:
        for failure in result["failures"][:-1]:
            warn(failure)
        raise ReflectdError(result["failures"][-1])


def print_learned(result: Json) -> None:
    if not result["conversations"]:
        say("Nothing new to read. Looked in:")
        say("\n".join(f"  {plain(tilde(place))}" for place in result["places"]))
        return
    found = [f"{counted(result['learned'], 'new lesson')}"]
    found += [f"{result['proposed']:,} proposed"] if result["proposed"] else []
    found += [f"{result['reoccurrences']:,} seen again"] if result["reoccurrences"] else []
    say(f"Read {counted(result['conversations'], 'conversation')}: {', '.join(found)}.")
    if result["examples"]:
        say()
        print_lessons(result["examples"], "")
    if (more := result["learned"] - len(result["examples"])) > 0:
        say(f"… and {more:,} more: `reflectd list`.")
    if result["skipped_lines"]:
        say(f"Skipped {counted(result['skipped_lines'], 'unreadable line')}.")
    if result["waiting"]:
        say(f"Left for the next run: {counted(result['waiting'], 'conversation')}.")


def _print_waiting(waiting: list[Json]) -> None:
    if not waiting:
        say("No conversation is waiting.")
        return
    rows = ([each["host"], plain(each["project"]), f"{each['user_turns']:7}", plain(each["id"])] for each in waiting)
    table(["HOST", "PROJECT", "PROMPTS", "CONVERSATION"], rows)


def _print_lifecycle(result: Json) -> None:
    tiers = ", ".join(f"{count:,} {status}" for status, count in result["lessons"].items()) or "no lessons"
    say(f"Up to date: {tiers}. Sealed {counted(result['sealed'], 'record')}, purged {result['purged']:,}.")
