"""Deciding on proposals, suggested merges and clashing edits."""

import click

from reflectd.cli.client.rpc import call, current_directory
from reflectd.cli.options import json_option, project_option
from reflectd.cli.views.lessons import indented, print_clashes, print_summary, scope, short_id
from reflectd.cli.views.output import Json, counted, emit, plain, say, styled, tilde

_SUGGESTIONS = {
    "duplicate": ("may repeat", "merge it into that one"),
    "contradiction": ("may be outdated by", "let that one supersede it"),
    "superseded": ("was superseded by", "leave it so"),
}


@click.group(invoke_without_command=True)
@project_option
@json_option
@click.pass_context
def review(context: click.Context, project: str | None, as_json: bool) -> None:
    """Show what waits for your decision."""
    if context.invoked_subcommand is None:
        emit(call("review/queue", project=project, cwd=current_directory()), as_json, _print_queue)


def _print_queue(queue: list[Json]) -> None:
    for lesson in queue:
        say(short_id(lesson), "  ", styled(lesson["title"], bold=True), styled(f"  {scope(lesson)}", dim=True))
        if lesson["review"] == "clash":
            print_clashes(lesson)
        elif other := lesson["other"]:
            relation, effect = _SUGGESTIONS[lesson["review"]]
            say(" " * 10, styled(relation, "yellow"), " ", short_id(other), "  ", plain(other["title"]))
            apart = ", under {} and {} as they were said".format(*lesson["packages"]) if lesson["packages"] else ""
            say(" " * 10, styled(f"Accept to {effect}; reject to keep both{apart}.", dim=True))
        elif line := lesson["line"]:
            place = plain(f"{tilde(line['file'])}:{line['line']}")
            say(" " * 10, styled("is withheld, since it contradicts ", "yellow"), place, "  ", plain(line["text"]))
            say(" " * 10, styled("Accept to give it to agents all the same; reject to retire it.", dim=True))
        elif lesson["missing"]:
            say(" " * 10, styled("is withheld, since the checkout no longer has ", "yellow"), plain(lesson["missing"]))
            say(" " * 10, styled("Edit it, accept it to give it to agents all the same, or reject it.", dim=True))
        else:
            for text in filter(None, (lesson["body"], lesson["held"])):
                say(indented(text, 10))
        say()
    if queue:
        say(f"{counted(len(queue), 'lesson')} to review: `reflectd review accept ID...` or `reject ID...`.")
    else:
        say("Nothing waits for review.")


@review.command()
@click.argument("lessons", metavar="ID...", nargs=-1, required=True)
@click.option("--keep", type=int, metavar="N", help="For clashing edits, the version to keep.")
@json_option
def accept(lessons: tuple[str, ...], keep: int | None, as_json: bool) -> None:
    """Activate a proposal, carry out a suggestion, or settle a clash."""
    _report(call("review/decide", lessons=lessons, accept=True, keep=keep), as_json)


@review.command()
@click.argument("lessons", metavar="ID...", nargs=-1, required=True)
@click.option("--retire", is_flag=True, help="Retire the lesson even if a suggestion is or was about it.")
@json_option
def reject(lessons: tuple[str, ...], retire: bool, as_json: bool) -> None:
    """Turn down a suggestion, or else retire the lesson: learning it again does not bring it back."""
    _report(call("review/decide", lessons=lessons, accept=False, retire=retire), as_json)


def _report(decided: list[Json], as_json: bool) -> None:
    if as_json:
        emit(decided[0] if len(decided) == 1 else decided, True, say)
    else:
        for lesson in decided:
            print_summary(lesson)
