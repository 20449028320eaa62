"""How much the lessons are used."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import click

from reflectd.cli.client.rpc import call
from reflectd.cli.options import json_option
from reflectd.cli.views.output import counted, emit, plain, say, table
from reflectd.config import routes

if TYPE_CHECKING:
    from reflectd.config.replies.usage import NamedTallyJson, StatsJson


_COLUMNS: dict[str, Literal["injections", "retrievals", "useful", "not_useful", "reoccurrences"]] = {
    "GIVEN": "injections",
    "READ": "retrievals",
    "USEFUL": "useful",
    "NOT USEFUL": "not_useful",
    "SEEN AGAIN": "reoccurrences",
}


@click.command()
@click.option(
    "--days", type=click.IntRange(1, 36_500), default=30, metavar="N", help="Count the last N days.  [default: 30]"
)
@json_option
def stats(days: int, as_json: bool) -> None:
    """Show how often agents get, read and rate lessons, by project and machine."""
    emit(call(routes.STATS_SHOW, days=days), as_json, _print_stats)


def _share(share: float | None) -> str:
    return "–" if share is None else f"{share:.0%}"


def _print_stats(found: StatsJson) -> None:
    matches = found["matches"]
    say(f"In the last {counted(found['days'], 'day')}, on all machines:")
    say(f"  {found['injections']:,} given to agents unasked, of which rated: {_share(found['injection_coverage'])}")
    say(f"  {found['retrievals']:,} read by agents, of which rated: {_share(found['coverage'])}")
    say(f"  {counted(found['verdicts'], 'verdict')}: {found['useful']:,} useful, {found['not_useful']:,} not useful")
    say(f"  {found['reoccurrences']:,} learned again from another conversation")
    say(f"  {counted(len(found['shared']), 'lesson')} given to every conversation")
    say("On this machine:")
    say(f"  {counted(matches['calls'], 'lookup')}, {matches['with_lessons']:,} with a lesson")
    say(f"  about {counted(found['tokens_injected'], 'token')} added to conversations")
    for title, rows in (("PROJECT", found["projects"]), ("DEVICE", found["devices"])):
        if rows:
            say()
            table([*_COLUMNS, "RATED", title], map(_row, rows))


def _row(row: NamedTallyJson) -> list[str]:
    counts = [f"{row[key]:{len(title)},}" for title, key in _COLUMNS.items()]
    return [*counts, f"{_share(row['coverage']):>6}", plain(row["name"] or "(none)")]
