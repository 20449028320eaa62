"""Listing projects, merging them, and keeping them on this machine."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import click

from reflectd.cli.client.rpc import call, current_directory
from reflectd.cli.options import ANY_PATH, json_option, not_blank
from reflectd.cli.views.output import counted, emit, plain, say, styled, table, tilde
from reflectd.config import routes
from reflectd.config.errors import ReflectdError

if TYPE_CHECKING:
    from reflectd.config.replies.jobs import UnreadJson
    from reflectd.config.replies.projects import LocalProjectJson, ProjectJson, SyncedProjectJson


class ProjectChoice(NamedTuple):
    """A line of a numbered list from which the person picks projects."""

    id: str
    name: str
    detail: str  # what tells it from another of the same name


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def projects(context: click.Context, as_json: bool) -> None:
    """List the projects, merge two, or keep one on this machine."""
    if context.invoked_subcommand is None:
        emit(call(routes.PROJECTS_LISTING), as_json, _print_projects)


@projects.command()
@click.argument("source", metavar="A")
@click.argument("target", metavar="B")
@json_option
def merge(source: str, target: str, as_json: bool) -> None:
    """Treat project A as project B, on every machine."""
    merged = call(routes.PROJECTS_MERGE, source=source, target=target, cwd=current_directory())
    emit(merged, as_json, lambda project: _print_projects([project]))


@projects.command()
@click.argument("project", metavar="P", type=ANY_PATH, callback=not_blank)
@json_option
def local(project: str, as_json: bool) -> None:
    """Stop syncing a project, so that its new lessons stay on this machine."""
    emit(call(routes.PROJECTS_KEEP_LOCAL, project=project, cwd=current_directory()), as_json, _print_kept)


@projects.command()
@click.argument("project", metavar="P", type=ANY_PATH, callback=not_blank)
@click.option("--with-lessons", is_flag=True, help="Also share the lessons that were written while it was local.")
@json_option
def sync(project: str, with_lessons: bool, as_json: bool) -> None:
    """Sync a local project with your other machines from now on."""
    shared = call(routes.PROJECTS_SYNC, project=project, with_lessons=with_lessons, cwd=current_directory())
    emit(shared, as_json, _print_shared)


def unread_projects(waiting: Sequence[UnreadJson]) -> list[ProjectChoice]:
    """The projects of these conversations, those with the most first."""
    counts, last = Counter(each["project_id"] for each in waiting), {each["project_id"]: each for each in waiting}
    return [
        ProjectChoice(key, last[key]["project"], f"{counted(count, 'conversation')}  {tilde(last[key]['directory'])}")
        for key, count in counts.most_common()
    ]


def projects_to_share() -> list[ProjectChoice]:
    """Includes those whose history has not been read yet, as on a machine that has just been set up."""
    try:
        unread = unread_projects(call(routes.LEARNING_WAITING))
    except ReflectdError:  # `run` reports a source that cannot be read
        unread = []
    held = call(routes.PROJECTS_LISTING)
    known = {name for each in held for name in (each["id"], *each["aliases"])}
    shared = [ProjectChoice(each["id"], each["name"], _location(each)) for each in held if not each["local"]]
    return [*shared, *(each for each in unread if each.id not in known)]


def offer_local(found: Sequence[ProjectChoice], ask: bool) -> None:
    if not found:
        return
    say("A machine that you pair gets the names and lessons of these projects:\n")
    print_numbered(found)
    if ask:
        keep_chosen(choose(found, "\nKeep any on this machine? Give their numbers, or press Enter to share all"))
    else:
        say("\n`reflectd projects local P` keeps one on this machine.")


def print_numbered(found: Sequence[ProjectChoice]) -> None:
    for number, project in enumerate(found, 1):
        say(f"  {number:>3}  {plain(project.name)}  ", styled(project.detail, dim=True))


def keep_chosen(chosen: Sequence[ProjectChoice]) -> None:
    for project in chosen:
        _print_kept(call(routes.PROJECTS_KEEP_LOCAL, project=project.id, name=project.name))
    say()


def choose(found: Sequence[ProjectChoice], question: str) -> list[ProjectChoice]:
    """Ask for projects by their numbers in the printed list, or by their names."""

    def chosen(answer: str) -> list[ProjectChoice]:
        picked = []
        for word in answer.replace(",", " ").split():
            if not (named := [each for number, each in enumerate(found, 1) if word in (str(number), each.name)]):
                raise click.BadParameter(f"{word} is not in the list.")
            picked += named
        return picked

    picked: list[ProjectChoice] = click.prompt(question, default="", show_default=False, value_proc=chosen)
    return picked


def _print_kept(project: LocalProjectJson) -> None:
    say(f"{plain(project['name'])} is local: nothing that is written in it leaves this machine.")
    if project["inside"]:
        say(f"So are the projects inside it: {plain(', '.join(project['inside']))}.")
    if names := [lesson[:8] for lesson in project["global_lessons"]]:
        say(f"So are these global lessons with evidence from it, until `reflectd edit ID --share`: {' '.join(names)}.")
    if (shared := project["already_shared"])["name"]:
        lessons = f" and {counted(shared['lessons'], 'lesson')}" if shared["lessons"] else ""
        say(f"Your other machines already hold its name{lessons}, which they keep and pass on to any that you pair.")
        if lessons:
            say(f"`reflectd forget --project {project['id'][:8]}` erases its lessons everywhere, on this machine too.")


def _print_shared(project: SyncedProjectJson) -> None:
    say(f"What is written in {plain(project['name'])} from now on goes to your other machines.")
    if project["shared_now"]:
        say(f"Shared {counted(project['shared_now'], 'earlier lesson')} too, under new ids.")
    if project["still_local"]:
        say(f"Still only here: {counted(project['still_local'], 'lesson')}. Add --with-lessons to share those too.")


def _location(project: ProjectJson) -> str:
    """Its remote and its first directory."""
    first, *others = [*map(tilde, project["directories"])] or [""]
    return "  ".join(filter(None, (project["remote"], first, f"(+{len(others)})" if others else "")))


def _print_projects(found: list[ProjectJson]) -> None:
    if not found:
        say("No projects yet. They appear when `reflectd run` reads a conversation, or with `reflectd add`.")
        return
    rows = (
        [
            styled(project["id"], "cyan"),
            f"{project['lessons']:7}",
            plain(project["name"]) + (styled(" (local)", "yellow") if project["local"] else ""),
            plain(_location(project)),
        ]
        for project in found
    )
    table(["ID", "LESSONS", "NAME", "WHERE"], rows)
