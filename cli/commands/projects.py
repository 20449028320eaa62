"""Listing projects, merging them, and keeping them on this machine."""

from collections.abc import Sequence

import click

from reflectd.cli.client.rpc import call, current_directory
from reflectd.cli.options import ANY_PATH, json_option, not_blank
from reflectd.cli.views.output import Json, counted, emit, plain, say, styled, table, tilde


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def projects(context: click.Context, as_json: bool) -> None:
    """List the projects, merge two, or keep one on this machine."""
    if context.invoked_subcommand is None:
        emit(call("projects/listing"), as_json, _print_projects)


@projects.command()
@click.argument("source", metavar="A")
@click.argument("target", metavar="B")
@json_option
def merge(source: str, target: str, as_json: bool) -> None:
    """Treat project A as project B, on every machine."""
    merged = call("projects/merge", source=source, target=target, cwd=current_directory())
    emit(merged, as_json, lambda project: _print_projects([project]))


@projects.command()
@click.argument("project", metavar="P", type=ANY_PATH, callback=not_blank)
@json_option
def local(project: str, as_json: bool) -> None:
    """Keep what is written in a project on this machine. It works here as before."""
    emit(call("projects/keep_local", project=project, cwd=current_directory()), as_json, _print_kept)


@projects.command()
@click.argument("project", metavar="P", type=ANY_PATH, callback=not_blank)
@click.option("--with-lessons", is_flag=True, help="Also share the lessons that were written while it was local.")
@json_option
def sync(project: str, with_lessons: bool, as_json: bool) -> None:
    """Share what is written in a local project from now on."""
    shared = call("projects/sync", project=project, with_lessons=with_lessons, cwd=current_directory())
    emit(shared, as_json, _print_shared)


def offer_local(found: Sequence[Json], ask: bool) -> None:
    """Say which projects a paired machine would get. Each has an id and a name."""
    if not found:
        return
    say("A machine that you pair gets the names and lessons of these projects:\n")
    for number, project in enumerate(found, 1):
        say(f"  {number:>3}  {plain(project['name'])}  ", styled(_whereabouts(project), dim=True))
    if not ask:
        say("\n`reflectd projects local P` keeps one on this machine.\n")
        return
    for project in choose(found, "\nKeep any on this machine? Give their numbers, or press Enter to share all"):
        _print_kept(call("projects/keep_local", project=project["id"], name=project["name"]))
    say()


def choose(found: Sequence[Json], question: str) -> list[Json]:
    """By their numbers in a list that was printed, or by their names."""

    def chosen(answer: str) -> list[Json]:
        picked = []
        for word in answer.replace(",", " ").split():
            if not (named := [each for number, each in enumerate(found, 1) if word in (str(number), each["name"])]):
                raise click.BadParameter(f"{word} is not in the list.")
            picked += named
        return picked

    picked: list[Json] = click.prompt(question, default="", show_default=False, value_proc=chosen)
    return picked


def _print_kept(project: Json) -> None:
    say(f"{plain(project['name'])} is local: nothing that is written in it leaves this machine.")
    if (shared := project["already_shared"])["name"]:
        lessons = f" and {counted(shared['lessons'], 'lesson')}" if shared["lessons"] else ""
        say(f"Your other machines already hold its name{lessons}, which they keep and pass on to any that you pair.")
        if lessons:
            say(f"`reflectd forget --project {project['id'][:8]}` erases its lessons everywhere, on this machine too.")


def _print_shared(project: Json) -> None:
    say(f"What is written in {plain(project['name'])} from now on goes to your other machines.")
    if project["shared_now"]:
        say(f"Shared {counted(project['shared_now'], 'earlier lesson')} too, under new ids.")
    if project["still_local"]:
        say(f"Still only here: {counted(project['still_local'], 'lesson')}. Add --with-lessons to share those too.")


def _whereabouts(project: Json) -> str:
    """What tells it from a namesake."""
    first, *others = [*map(tilde, project["directories"])] or [""]
    return "  ".join(filter(None, (project.get("remote"), first, f"(+{len(others)})" if others else "")))


def _print_projects(found: list[Json]) -> None:
    if not found:
        say("No projects yet. They appear when `reflectd run` reads a conversation, or with `reflectd add`.")
        return
    rows = (
        [
            styled(project["id"], "cyan"),
            f"{project['lessons']:7}",
            plain(project["name"]) + (styled(" (local)", "yellow") if project["local"] else ""),
            plain(_whereabouts(project)),
        ]
        for project in found
    )
    table(["ID", "LESSONS", "NAME", "WHERE"], rows)
