"""Erasing, saving and restoring."""

import os

import click

from reflectd.cli.client.rpc import call, current_directory
from reflectd.cli.options import ANY_PATH, json_option, yes_option
from reflectd.cli.views.lessons import print_lessons
from reflectd.cli.views.output import Json, confirm, counted, emit, is_interactive, plain, say, warn
from reflectd.config.errors import ReflectdError


@click.command()
@click.argument("lessons", metavar="[ID]...", nargs=-1)
@click.option("--project", metavar="P", help="Forget every lesson of this project.")
@yes_option
@json_option
def forget(lessons: tuple[str, ...], project: str | None, yes: bool, as_json: bool) -> None:
    """Erase lessons from every machine, for good."""
    if bool(lessons) == bool(project):
        raise click.UsageError("Give a lesson's id or --project, but not both.")
    doomed = call("data/doomed", lessons=lessons, project=project, cwd=current_directory())
    if is_interactive() and not (yes or as_json):
        print_lessons(doomed, "The project has no lessons.")
    # A script that names each lesson has said what it means. A whole project needs --yes.
    if project or is_interactive():
        confirm(f"Erase {counted(len(doomed), 'lesson')} from every machine? This cannot be undone.", yes)
    result = call("data/forget", lessons=[each["id"] for each in doomed], project=project, cwd=current_directory())
    emit(result, as_json, _print_forgotten)
    if not result["scrubbed"]:
        warn("The text is still in a file that is in use or cannot be written. The daemon keeps trying to erase it.")
    for copy in result["damaged_copies"]:
        warn(f"The damaged database that was set aside as {copy} may still hold the text. Delete it.")


def _print_forgotten(result: Json) -> None:
    say(f"Forgot {counted(len(result['forgotten']), 'lesson')}. Paired machines erase theirs when they next sync.")


@click.command()
@click.argument("words", metavar="[restore] FILE", type=ANY_PATH, nargs=-1, required=True)
@json_option
@click.option("--yes", "-y", is_flag=True, hidden=True, expose_value=False)
def backup(words: tuple[str, ...], as_json: bool) -> None:
    """Save all lessons and events to FILE, or add those of FILE back.

    Restoring only adds: it undoes no later change and no `forget`, and the device keeps its key.
    """
    match words:
        case ["restore", file]:
            result = call("data/restore", file=os.path.abspath(file))
            emit(result, as_json, _print_restored)
            if result["unreadable"]:
                raise ReflectdError(f"Parts of {file} are damaged and were left out. Restore another backup as well.")
        case [file] if file != "restore":
            emit(call("data/backup", file=os.path.abspath(file)), as_json, _print_saved)
        case _:
            raise click.UsageError("Give `backup FILE` or `backup restore FILE`.")


def _print_saved(result: Json) -> None:
    say(f"Saved {counted(result['records'], 'record')} to {plain(result['file'])}.")


def _print_restored(result: Json) -> None:
    say(f"Added {counted(result['added'], 'record')}; {result['known']:,} were here already or have been erased.")
