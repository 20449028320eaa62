"""Erasing, saving and restoring."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import click

from reflectd.cli.client.rpc import call, current_directory
from reflectd.cli.options import ANY_PATH, json_option, yes_option
from reflectd.cli.views.lessons import print_lessons
from reflectd.cli.views.output import SHORT_ID, confirm, counted, emit, is_interactive, plain, say, warn
from reflectd.config import routes
from reflectd.config.errors import ReflectdError

if TYPE_CHECKING:
    from reflectd.config.replies.data import BackupJson, ForgottenJson, LossesJson, RestoredJson


@click.command()
@click.argument("lessons", metavar="[ID]...", nargs=-1)
@click.option("--project", metavar="P", help="Forget every lesson of this project.")
@yes_option
@json_option
def forget(lessons: tuple[str, ...], project: str | None, yes: bool, as_json: bool) -> None:
    """Delete lessons permanently, from every paired machine.

    To stop giving agents a lesson without deleting it, use `reflectd review reject ID`.
    """
    if bool(lessons) == bool(project):
        raise click.UsageError("Give a lesson's id or --project, but not both.")
    targets = call(routes.DATA_DOOMED, lessons=lessons, project=project, cwd=current_directory())
    if is_interactive() and not (yes or as_json):
        print_lessons(targets, "The project has no lessons.")
    # A script that names each lesson has said what it means. A whole project needs --yes.
    if project or is_interactive():
        confirm(f"Erase {counted(len(targets), 'lesson')} from every machine? This cannot be undone.", yes)
    result = call(
        routes.DATA_FORGET, lessons=[each["id"] for each in targets], project=project, cwd=current_directory()
    )
    emit(result, as_json, _print_forgotten)
    if not result["scrubbed"]:
        warn("The text is still in a file that is in use or cannot be written. The daemon keeps trying to erase it.")
    for copy in result["damaged_copies"]:
        warn(f"The damaged database that was set aside as {copy} may still hold the text. Delete it.")


def _print_forgotten(result: ForgottenJson) -> None:
    say(f"Forgot {counted(len(result['forgotten']), 'lesson')}. Paired machines erase theirs when they next sync.")
    if renamed := result["renamed"]:
        say(f"Kept {counted(len(renamed), 'other lesson')} under new ids, since their imported ids began alike.")


@click.command()
@click.argument("words", metavar="[restore] FILE", type=ANY_PATH, nargs=-1, required=True)
@click.option("--force", is_flag=True, help="Overwrite a backup even if it holds data that this machine lacks.")
@click.option("--only-add", is_flag=True, help="Restore without erasing any lesson or changing the policy.")
@yes_option
@json_option
def backup(words: tuple[str, ...], force: bool, only_add: bool, yes: bool, as_json: bool) -> None:
    """Save all lessons and their history to FILE, or restore them from it.

    Restoring adds what is missing here. It does not undo later changes or bring back what you deleted with `forget`. If
    it would delete a lesson or change the policy, it says so and asks first.
    """
    match words:
        case ["restore", file]:
            if not (only_add or yes):
                _confirm_losses(call(routes.DATA_LOSSES, file=os.path.abspath(file)))
            result = call(routes.DATA_RESTORE, file=os.path.abspath(file), only_add=only_add)
            emit(result, as_json, _print_restored)
            if result["unreadable"]:
                raise ReflectdError(f"Parts of {file} are damaged and were left out. Restore another backup as well.")
        case [file] if file != "restore":
            emit(call(routes.DATA_BACKUP, file=os.path.abspath(file), force=force), as_json, _print_saved)
        case _:
            raise click.UsageError("Give `backup FILE` or `backup restore FILE`.")


def _confirm_losses(losses: LossesJson) -> None:
    for line in (lines := _losses(losses, "Restoring erases", "Restoring changes")):
        warn(line)
    if lines:
        confirm("That holds on every paired machine, and --only-add would leave it out. Restore all the same?", False)


def _losses(losses: LossesJson, erases: str, changes: str) -> list[str]:
    return [
        *(f"{erases} {each['id'][:SHORT_ID]}, “{each['title']}”." for each in losses["erased"]),
        *(
            f"{changes} {key} from {_value(values['from'])} to {_value(values['to'])}."
            for key, values in losses["policy"].items()
        ),
    ]


def _value(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:g}"


def _print_saved(result: BackupJson) -> None:
    say(f"Saved {counted(result['records'], 'record')} to {plain(result['file'])}.")


def _print_restored(result: RestoredJson) -> None:
    say(f"Added {counted(result['added'], 'record')}; {result['known']:,} were here already or have been erased.")
    for line in _losses(result, "Erased", "Changed"):
        say(plain(line))
