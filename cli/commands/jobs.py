"""Running a job now."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import click

from reflectd.cli.client.rpc import call
from reflectd.cli.options import ANY_PATH, json_option
from reflectd.cli.views.jobs import (
    BUDGET_SPENT,
    finish,
    print_both,
    print_learned,
    print_lifecycle,
    print_reflected,
    print_waiting,
)
from reflectd.cli.views.output import counted, emit, progress_bar, say
from reflectd.config import routes

if TYPE_CHECKING:
    from reflectd.config.replies.jobs import ConsolidationJson, LearningJson


_WORST_FIRST = ("failed", "waiting", "ok", "nothing")


@click.command()
@click.argument("paths", metavar="[PATH]...", type=ANY_PATH, nargs=-1)
@click.option("--dry-run", is_flag=True, help="Only list the conversations that are waiting.")
@click.option("--retry", is_flag=True, help="Retry the conversations on which the language model kept failing.")
@click.option("--again", is_flag=True, help="Read all history again. No conversation counts twice.")
@json_option
def run(paths: tuple[str, ...], dry_run: bool, retry: bool, again: bool, as_json: bool) -> None:
    """Learn from new conversations now, or from the history files that you name.

    reflectd also does this by itself in the background. `learn` is another name for this command.
    """
    absolute = [os.path.abspath(path) for path in paths]
    if dry_run and again:
        raise click.UsageError("Give --dry-run or --again, not both.")
    if dry_run:
        emit(call(routes.LEARNING_WAITING, paths=absolute), as_json, print_waiting)
        return
    read = _read(absolute, again)
    extracted = ask_model(absolute, retry)
    if extracted is None:
        finish(read, as_json, print_learned)
    else:
        finish(_combined(read, extracted), as_json, lambda _: print_both(read, extracted))


@click.command()
@click.option("--window", type=click.IntRange(min=1), metavar="N", help="How many excerpts to read.  [default: 10]")
@json_option
def reflect(window: int | None, as_json: bool) -> None:
    """Ask the language model for patterns across recent conversations.

    It reads redacted excerpts of them, called episodes. This needs a model: see `reflectd setup model`.
    """
    finish(call(routes.LEARNING_REFLECT, window=window), as_json, print_reflected)


@click.command()
@json_option
def lifecycle(as_json: bool) -> None:
    """Do the daily cleanup now.

    It updates each lesson's strength, compacts the usage records of past days, and deletes lessons that have been
    archived for a long time.
    """
    finish(call(routes.LIFECYCLE_RUN), as_json, print_lifecycle)


def ask_model(paths: list[str], retry: bool = False) -> LearningJson | None:
    """Have the model extract lessons. None if no model is set."""
    with progress_bar("Asking the model") as advance:
        return call(routes.LEARNING_EXTRACT, advance, paths=paths, retry=retry)


def learn(paths: list[str], again: bool = False) -> LearningJson:
    """Wait for the reading only, and leave the model to work in the background."""
    return _read(paths, again) | {"backlog": call(routes.LEARNING_EXTRACT_LATER)}


def _read(paths: list[str], again: bool) -> LearningJson:
    with progress_bar("Reading conversations") as advance:
        return call(routes.LEARNING_RUN, advance, paths=paths, again=again)


def _combined(read: LearningJson, extracted: LearningJson) -> LearningJson:
    """The totals of both jobs, with the model's own figures under `model`."""
    total = read.copy()
    total["learned"] = read.get("learned", 0) + extracted.get("learned", 0)
    total["proposed"] = read.get("proposed", 0) + extracted.get("proposed", 0)
    total["reoccurrences"] = read.get("reoccurrences", 0) + extracted.get("reoccurrences", 0)
    total["examples"] = read["examples"] + extracted["examples"]
    total["failures"] = read["failures"] + extracted["failures"]
    total["outcome"] = min(read["outcome"], extracted["outcome"], key=_WORST_FIRST.index)
    total["progressed"] = read["progressed"] or extracted["progressed"] or bool(extracted.get("episodes"))
    total["model"] = extracted
    return total


@click.command()
@json_option
def consolidate(as_json: bool) -> None:
    """Merge duplicates and retire outdated lessons."""
    with progress_bar("Comparing lessons") as advance:
        result = call(routes.CONSOLIDATION_RUN, advance)
    finish(result, as_json, _print_consolidated)


def _print_consolidated(result: ConsolidationJson) -> None:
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
