"""The shared tier: what every conversation gets."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from reflectd.cli.client.rpc import call
from reflectd.cli.options import json_option
from reflectd.cli.views.lessons import heading, print_summary, short_id
from reflectd.cli.views.output import counted, emit, plain, say, styled, tilde
from reflectd.config import routes

if TYPE_CHECKING:
    from reflectd.config.replies.lessons import LessonJson, SharedTierJson


_CHANGES = {
    "pin": "Put a lesson on the list, whatever its strength.",
    "unpin": "Undo `pin`, so that the lesson stays only if it qualifies.",
    "drop": "Keep a lesson off the list, however strong it is.",
    "undrop": "Undo `drop`, so that the lesson can qualify again.",
}


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def shared(context: click.Context, as_json: bool) -> None:
    """Show or choose the few lessons that every conversation starts with.

    This list is called the shared tier. A lesson joins it by proving useful in several projects, or when you pin it. It
    has nothing to do with which lessons are synced between machines.
    """
    if context.invoked_subcommand is None:
        emit(call(routes.SHARED_SHOW), as_json, _print_tier)


@shared.command()
@click.argument("lesson", metavar="[ID]", required=False)
@json_option
def show(lesson: str | None, as_json: bool) -> None:
    """Show the lessons on the list and why, and which are next. With ID, show that lesson only."""
    if lesson is None:
        emit(call(routes.SHARED_SHOW), as_json, _print_tier)
    else:
        emit(call(routes.SHARED_STANDING, lesson=lesson), as_json, lambda found: _print_marked(found, found["reason"]))


def _add_change(change: str, summary: str) -> None:
    @shared.command(change, help=summary)
    @click.argument("lesson", metavar="ID")
    @json_option
    def command(lesson: str, as_json: bool) -> None:
        emit(call(routes.SHARED_MARK, lesson=lesson, change=change), as_json, _print_marked)


for _change, _summary in _CHANGES.items():
    _add_change(_change, _summary)


def _print_marked(lesson: LessonJson, reason: str | None = None) -> None:
    print_summary(lesson)
    why = f": {reason}" if reason else ""
    say(f"It is {'in' if lesson['shared'] else 'not in'} the shared tier{why}.")


def _print_tier(tier: SharedTierJson) -> None:
    if not tier["enabled"]:
        say("The shared tier is off here, because core.shared_enabled is false.")
        return
    if tier["members"]:
        say(f"Every conversation gets these, from {plain(tilde(tier['path']))}:")
    else:
        strength, projects = f"{tier['strength_floor']:g}", counted(tier["min_projects"], "project")
        say(f"No lesson goes to every conversation yet. One qualifies at strength {strength}, once it has been")
        say(f"rated useful in {projects}. `reflectd shared pin ID` adds one now.")
    _print_section("", [(each, each["reason"]) for each in tier["members"]])
    _print_section("Next", [(each, each["reason"]) for each in tier["next"]])
    _print_section("Dropped", [(each, None) for each in tier["dropped"]])


def _print_section(title: str, lessons: list[tuple[LessonJson, str | None]]) -> None:
    if title and lessons:
        heading(title)
    for lesson, reason in lessons:
        say(short_id(lesson), "  ", plain(lesson["title"]), "  ", styled(reason or "", dim=True))
