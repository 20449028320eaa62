"""Bringing lessons in from files, and taking them out."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import click

from reflectd.cli.client.rpc import call, current_directory
from reflectd.cli.options import ANY_PATH, json_option, not_blank, project_option
from reflectd.cli.views.output import counted, emit, plain, progress_bar, say, warn
from reflectd.config import routes
from reflectd.config.errors import ReflectdError

if TYPE_CHECKING:
    from reflectd.config.replies.data import ExportJson, ImportJson


SHOWN_FAILURES = 50
SHOWN_KEYS = 10


@click.command("import")
@click.argument("path", type=ANY_PATH)
@click.option(
    "--project",
    metavar="P",
    callback=not_blank,
    help="The project for lessons that name none. Without it, they apply in every project.",
)
@json_option
def import_lessons(path: str, project: str | None, as_json: bool) -> None:
    """Add lessons from JSONL, Markdown notes, reflect-kb or Claude Code memories.

    PATH is a file or a folder. Importing it again changes nothing, and undoes no later edit.
    """
    if not os.path.exists(path):
        raise ReflectdError(f"{path} does not exist. Give a JSONL file, a Markdown note or a folder of notes.")
    with progress_bar("Importing") as advance:
        result = call(routes.EXCHANGE_BRING, advance, path=_absolute(path), project=project, cwd=current_directory())
    emit(result, as_json, _print_imported)
    if result["unknown_keys"]:
        warn(
            f"These keys are no part of a lesson, and were left out: {', '.join(result['unknown_keys'][:SHOWN_KEYS])}."
        )
    _warn_of_encodings(result.get("encodings", {}))  # a daemon of an earlier release names none
    _fail_on(result["failures"])


def _warn_of_encodings(encodings: dict[str, str]) -> None:
    for encoding in sorted(set(encodings.values())):
        first, *others = (path for path, name in encodings.items() if name == encoding)
        files = f"{first} and {counted(len(others), 'other file')}" if others else first
        warn(f"Read {files} as {encoding}. If letters came out wrong, save as UTF-8 and import again.")


@click.command()
@click.argument("path", type=ANY_PATH)
@click.option("--format", "form", type=click.Choice(["jsonl", "markdown"]), help="By default, markdown for a folder.")
@click.option("--force", is_flag=True, help="Overwrite a file that is not an export, or that holds other lessons.")
@project_option
@json_option
def export(path: str, form: str | None, force: bool, project: str | None, as_json: bool) -> None:
    """Write every lesson, or one project's, to a JSONL file, or to a folder of Markdown notes."""
    form = form or ("markdown" if os.path.isdir(path) or path.endswith("/") else "jsonl")
    with progress_bar("Exporting") as advance:
        result = call(
            routes.EXCHANGE_TAKE,
            advance,
            path=_absolute(path),
            form=form,
            force=force,
            project=project,
            cwd=current_directory(),
        )
    emit(result, as_json, _print_exported)
    _fail_on(result["failures"])


def _absolute(path: str) -> str:
    # The daemon opens the file, and would take these for its own.
    if path == "-" or path.startswith(("/dev/std", "/dev/fd/", "/proc/self/")):
        raise click.UsageError("Give a file or a folder, not a pipe. `reflectd list --all --json` prints every lesson.")
    return os.path.abspath(path)


def _fail_on(failures: list[str]) -> None:
    if len(failures) == 1:
        raise ReflectdError(failures[0])
    for failure in failures[:SHOWN_FAILURES]:
        warn(failure)
    if failures:
        hint = " --json lists them all." if len(failures) > SHOWN_FAILURES else ""
        raise ReflectdError(f"{len(failures):,} files or lines were left out. Correct them and run this again.{hint}")


def _print_imported(result: ImportJson) -> None:
    waiting = f", of which {result['not_live']:,} not live (`reflectd list --all`)" if result["not_live"] else ""
    say(f"Imported {counted(result['imported'], 'lesson')}{waiting}.")
    if archived := result["were_archived"]:
        say(f"Archived before, and active again: {archived:,}. An export holds no verdicts; `reflectd backup` does.")
    if result["known"]:
        differing = f" Kept this machine's different text for {result['differing']:,}." if result["differing"] else ""
        say(f"Already here: {result['known']:,}.{differing}")
    if result["forgotten"]:
        say(f"Skipped {counted(result['forgotten'], 'lesson')} that had been forgotten.")


def _print_exported(result: ExportJson) -> None:
    removed = f" Removed {counted(result['removed'], 'outdated note')}." if result["removed"] else ""
    say(f"Exported {counted(result['exported'], 'lesson')} to {plain(result['path'])}.{removed}")
    if local := result["local"]:
        say(f"That includes {counted(local, 'local lesson')}, which would otherwise stay on this machine.")
