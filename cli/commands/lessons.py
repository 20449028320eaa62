"""Reading and writing single lessons."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import click

from reflectd.cli.client.rpc import call, current_directory
from reflectd.cli.options import FREE_TEXT, json_option, not_blank, project_option, refuse_both
from reflectd.cli.views.lessons import lesson_row, print_lesson, print_lessons, print_rows, print_summary
from reflectd.cli.views.output import SHORT_ID, emit, is_interactive, json_list, say, warn
from reflectd.config import routes
from reflectd.config.errors import ReflectdError
from reflectd.config.scope_words import SYSTEMS

if TYPE_CHECKING:
    from reflectd.config.replies.lessons import LessonJson


MAX_LIMIT = 10_000

_STOPS = "Stop an agent once when it is about to run a command that starts with COMMAND. May be repeated."


def _scope_options(command: Callable[..., None]) -> Callable[..., None]:
    options = (
        ("--only-machine", "machine", "NAME", "Apply it only on the machine called NAME."),
        ("--only-os", "os", "|".join(SYSTEMS), "Apply it only on that operating system."),
        ("--only-path", "path", "DIR", "Apply it only under DIR, relative to the top of the repository."),
    )
    for flag, name, metavar, text in reversed(options):
        command = click.option(flag, name, metavar=metavar, help=f'{text} "" removes the limit.')(command)
    return command


def _scope(given: dict[str, str | None]) -> dict[str, str]:
    if machine := given["machine"]:
        state = call(routes.STATUS_SHOW)
        names = [state["device"]["name"], *(peer["name"] for peer in state["peers"])]
        if machine.casefold() not in map(str.casefold, names):
            warn(f"No machine is called {machine}, so no agent gets this lesson yet. There are: {', '.join(names)}.")
    return {part: value for part, value in given.items() if value is not None}


@click.command()
@click.argument("title")
@click.option("--body", default="", help="The reason or the details.")
@project_option
@click.option("--global", "everywhere", is_flag=True, help="Apply it in every project.")
@click.option("--tag", "tags", multiple=True, help="A tag. May be repeated.")
@click.option("--stops", metavar="COMMAND", multiple=True, help=_STOPS)
@_scope_options
@json_option
def add(
    title: str,
    body: str,
    project: str | None,
    everywhere: bool,
    tags: tuple[str, ...],
    stops: tuple[str, ...],
    as_json: bool,
    **only: str | None,
) -> None:
    """Write a lesson yourself.

    It belongs to the repository that you are in, unless you give --project or --global. Unlike a learned lesson, it
    does not weaken when it goes unused.
    """
    refuse_both(project, everywhere)
    added = call(
        routes.LESSONS_ADD,
        title=title,
        body=body,
        tags=tags,
        stops=stops,
        only=_scope(only),
        project=project,
        everywhere=everywhere,
        cwd=current_directory(),
    )
    is_new = added.pop("is_new")
    emit(added, as_json, print_summary)
    if not (is_new or as_json):
        say("That lesson was here already.")
    if added["local"] and everywhere and not as_json:
        name = added["id"][:SHORT_ID]
        say(
            f"It was written in a local project, so it stays on this machine. `reflectd edit {name} --share` shares it."
        )


@click.command("list")
@click.option("--all", "every_status", is_flag=True, help="Include proposed, archived and retired lessons.")
@project_option
@click.option("--global", "everywhere", is_flag=True, help="Only the lessons that apply in every project.")
@json_option
def list_lessons(every_status: bool, project: str | None, everywhere: bool, as_json: bool) -> None:
    """List lessons, strongest first.

    A lesson's strength runs from 0 to 100. It rises when the lesson proves useful, and falls when it is unhelpful or
    goes unused.
    """
    refuse_both(project, everywhere)

    def fetch(on_part: Callable[[list[LessonJson]], None]) -> None:
        cwd = current_directory()
        call(
            routes.LESSONS_LISTING,
            None,
            on_part,
            project=project,
            every_status=every_status,
            only_global=everywhere,
            cwd=cwd,
        )

    if as_json:
        with json_list() as print_part:
            fetch(print_part)
        return
    rows: list[list[str]] = []
    fetch(lambda part: rows.extend(map(lesson_row, part)))
    hint = "No lessons here yet. `reflectd run` learns from your agents' history, and `reflectd add` writes one."
    print_rows(rows, when_empty=hint)


@click.command(context_settings=FREE_TEXT)
@click.argument("text", nargs=-1, required=True)
@click.option(
    "--limit", type=click.IntRange(1, MAX_LIMIT), default=10, metavar="N", help="Show at most N lessons.  [default: 10]"
)
@project_option
@json_option
def search(text: tuple[str, ...], limit: int, project: str | None, as_json: bool) -> None:
    """Search the lessons of all projects, with the current project's first."""
    lessons = call(routes.LESSONS_SEARCH, text=" ".join(text), limit=limit, project=project, cwd=current_directory())
    emit(lessons, as_json, partial(print_lessons, when_empty="No lesson matches."))


@click.command()
@click.argument("lesson", metavar="ID")
@click.option("--history", is_flag=True, help="Include every edit, use and verdict.")
@json_option
def show(lesson: str, history: bool, as_json: bool) -> None:
    """Show a lesson, where it came from, and why it has its strength."""
    emit(call(routes.LESSONS_SHOW, lesson=lesson, history=history, cwd=current_directory()), as_json, print_lesson)


@click.command()
@click.argument("lesson", metavar="ID")
@click.option("--title", help="The new title.")
@click.option("--body", help="The new body.")
@click.option("--tag", "tags", multiple=True, help="Replace its tags. May be repeated.")
@click.option("--project", metavar="P", callback=not_blank, help="Move it to this project.")
@click.option("--global", "everywhere", is_flag=True, help="Apply it in every project.")
@click.option("--stops", metavar="COMMAND", multiple=True, help=f'{_STOPS} Replaces the earlier ones; "" removes them.')
@_scope_options
@click.option("--share", is_flag=True, help="Give your other machines a copy of a lesson that is kept on this one.")
@json_option
def edit(
    lesson: str,
    title: str | None,
    body: str | None,
    tags: tuple[str, ...],
    project: str | None,
    everywhere: bool,
    stops: tuple[str, ...],
    share: bool,
    as_json: bool,
    **only: str | None,
) -> None:
    """Change a lesson. With no option, opens $EDITOR."""
    refuse_both(project, everywhere)
    scope = _scope(only)
    if title is None and body is None and not (tags or project or everywhere or stops or scope or share):
        title, body = _in_editor(call(routes.LESSONS_SHOW, lesson=lesson))
    edited = call(
        routes.LESSONS_EDIT,
        lesson=lesson,
        title=title,
        body=body,
        tags=tags or None,
        stops=stops or None,
        only=scope,
        share=share,
        project=project,
        everywhere=everywhere,
        cwd=current_directory(),
    )
    emit(edited, as_json, print_summary)
    if edited["copy_of"] and not as_json:
        others = "keep the original as it was" if edited["local"] else "get this copy"
        say(f"This is a copy of {edited['copy_of'][:SHORT_ID]}, with a new id. Your other machines {others}.")


def _in_editor(lesson: LessonJson) -> tuple[str | None, str | None]:
    """The first line is the title. Only what the person changed is written, so a peer's edit meanwhile survives."""
    if not (is_interactive() or os.environ.get("VISUAL") or os.environ.get("EDITOR")):
        raise ReflectdError("There is no terminal to open an editor in. Give --title or --body.")
    text = click.edit(f"{lesson['title']}\n\n{lesson['body']}\n", extension=".md", require_save=False)
    title, _, body = (part.strip() for part in (text or "").strip().partition("\n"))
    return (None if title == lesson["title"] else title), (None if body == lesson["body"] else body)


@click.command()
@click.argument("lesson", metavar="ID")
@click.argument("verdict", type=click.Choice(["useful", "not-useful"]))
@click.option("--session", metavar="S", help="The conversation's id. Without one, a verdict counts once a day.")
@project_option
@json_option
def rate(lesson: str, verdict: str, session: str | None, project: str | None, as_json: bool) -> None:
    """Say whether a lesson was useful, which raises or lowers its strength."""
    useful = verdict == "useful"
    rated = call(
        routes.LESSONS_RATE, lesson=lesson, useful=useful, session=session, project=project, cwd=current_directory()
    )
    emit(rated, as_json, print_summary)
    if not (as_json or rated["recorded"]):
        say(f"That verdict was already counted {'for this conversation' if session else 'today'}.")


@click.command()
@click.argument("lesson", metavar="ID")
@json_option
def restore(lesson: str, as_json: bool) -> None:
    """Bring back a lesson that was archived, rejected, merged or replaced."""
    restored = call(routes.LESSONS_RESTORE, lesson=lesson)
    emit(restored, as_json, print_summary)
    if restored["status"] == "archived":
        raise ReflectdError(
            "It is still archived, because today's not-useful verdicts count after a restore. "
            f"Restore it tomorrow (UTC), or run `reflectd shared pin {restored['id'][:SHORT_ID]}`."
        )
