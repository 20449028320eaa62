"""Consolidating now."""

import click

from reflectd.cli.client import call
from reflectd.cli.job_views import BUDGET_SPENT, finish
from reflectd.cli.options import json_option
from reflectd.cli.output import Json, counted, progress_bar, say


@click.command()
@json_option
def consolidate(as_json: bool) -> None:
    """Merge duplicates and retire outdated lessons."""
    with progress_bar("Comparing lessons") as advance:
        result = call("consolidation/run", advance)
    finish(result, as_json, _print_result)


def _print_result(result: Json) -> None:
    compared = counted(result["compared"], "new or edited lesson")
    say(f"Compared {compared}: {result['merged']:,} merged, {result['superseded']:,} superseded.")
    if result["merged"] or result["superseded"]:
        say("`reflectd list --all` shows them, and `reflectd restore ID` undoes one.")
    if result["suggested"]:
        say(f"For you to decide, in `reflectd review`: {counted(result['suggested'], 'pair')}.")
    if result["waiting"]:
        say(f"The model has yet to see {counted(result['waiting'], 'lesson')}; the next run goes on with them.")
    if result["outcome"] == "waiting":
        say(BUDGET_SPENT)
