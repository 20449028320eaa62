"""Listing and merging projects."""

import click

from reflectd.cli.client.rpc import call, current_directory
from reflectd.cli.options import json_option
from reflectd.cli.views.output import Json, emit, plain, say, styled, table


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def projects(context: click.Context, as_json: bool) -> None:
    """List the projects, or merge two."""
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


def _print_projects(found: list[Json]) -> None:
    if not found:
        say("No projects yet. They appear when `reflectd run` reads a conversation, or with `reflectd add`.")
        return
    rows = ([styled(project["id"], "cyan"), f"{project['lessons']:7}", plain(project["name"])] for project in found)
    table(["ID", "LESSONS", "NAME"], rows)
