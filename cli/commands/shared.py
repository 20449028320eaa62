"""The shared tier: what every conversation gets."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from reflectd.cli.client.rpc import call
from reflectd.cli.options import json_option
from reflectd.cli.views.lessons import heading, print_summary, short_id
from reflectd.cli.views.output import emit, plain, say, styled, tilde
from reflectd.config import routes

if TYPE_CHECKING:
    from reflectd.config.replies.lessons import LessonJson, SharedTierJson


_CHANGES = {
    "pin": "Give a lesson a place, whatever its strength.",
    "unpin": "Let a pinned lesson compete again.",
    "drop": "Keep a lesson out, however strong it is.",
    "undrop": "Let a dropped lesson compete again.",
}


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def shared(context: click.Context, as_json: bool) -> None:
    """Show or steer the lessons that every conversation gets."""
    if context.invoked_subcommand is None:
        emit(call(routes.SHARED_SHOW), as_json, _print_tier)


@shared.command()
@click.argument("lesson", metavar="[ID]", required=False)
@json_option
def show(lesson: str | None, as_json: bool) -> None:
    """Show the members, why each is in, and who is next; or where one lesson stands."""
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
        say(f"No lesson is shared yet. One joins at strength {tier['strength_floor']:g}, once it was judged useful in")
        say(f"{tier['min_projects']} projects, or with `reflectd shared pin ID`.")
    _print_section("", [(each, each["reason"]) for each in tier["members"]])
    _print_section("Next", [(each, each["reason"]) for each in tier["next"]])
    _print_section("Dropped", [(each, None) for each in tier["dropped"]])


def _print_section(title: str, lessons: list[tuple[LessonJson, str | None]]) -> None:
    if title and lessons:
        heading(title)
    for lesson, reason in lessons:
        say(short_id(lesson), "  ", plain(lesson["title"]), "  ", styled(reason or "", dim=True))
