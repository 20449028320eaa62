"""Trying the matcher, and getting its model."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import click

from reflectd.cli.client.rpc import DaemonDown, ask, call, current_directory
from reflectd.cli.commands.lessons import MAX_LIMIT
from reflectd.cli.options import FREE_TEXT, json_option, project_option
from reflectd.cli.views.lessons import scope, short_id
from reflectd.cli.views.output import emit, plain, progress_bar, say, table, tilde
from reflectd.config import embedding, routes
from reflectd.config.errors import ReflectdError
from reflectd.config.loading import load_settings
from reflectd.config.paths import Paths

if TYPE_CHECKING:
    from reflectd.config.replies.lessons import ScoredLessonJson


@click.command(context_settings=FREE_TEXT)
@click.argument("text", nargs=-1, required=True)
@click.option(
    "--limit",
    type=click.IntRange(1, MAX_LIMIT),
    metavar="N",
    help="Show at most N lessons.  [default: core.match_max_pointers]",
)
@project_option
@json_option
def similar(text: tuple[str, ...], limit: int | None, project: str | None, as_json: bool) -> None:
    """Show which lessons an agent would get for a prompt. Nothing is recorded."""
    found = call(routes.MATCHING_SIMILAR, text=" ".join(text), limit=limit, project=project, cwd=current_directory())
    emit(found["lessons"], as_json, partial(_print_similar, degraded=found["degraded"]))


def _print_similar(lessons: list[ScoredLessonJson], degraded: bool) -> None:
    if lessons:
        table(
            ["ID", "SCORE", "PROJECT", "TITLE"],
            ([short_id(each), _score(each["score"]), scope(each), plain(each["title"])] for each in lessons),
        )
    else:
        say("No lesson is close enough. `reflectd search` looks further.")
    if degraded:
        click.echo("Matched by keywords only. `reflectd doctor` says why.", err=True)


def _score(score: float | None) -> str:
    return "    -" if score is None else f"{score:5.2f}"


@click.group()
def embed() -> None:
    """Download the small model that matches lessons to prompts by meaning."""


@embed.command()
@click.option("--force", is_flag=True, help="Download it again, to replace damaged files.")
@json_option
def fetch(force: bool, as_json: bool) -> None:
    """Download the embedding model. A running daemon starts using it at once."""
    fetched = fetch_model(quiet=as_json, force=force)
    emit(fetched, as_json, lambda _: None)


def should_fetch() -> bool:
    """Whether a local model is wanted, missing and usable once it is here."""
    paths = Paths.from_environment()
    settings = load_settings(paths).settings.core
    is_missing = not embedding.find_bundle(embedding.model_directory(paths, settings))
    return is_missing and not settings.embed_url and embedding.has_extra()


def fetch_model(quiet: bool, force: bool = False) -> dict[str, object]:
    """`quiet` leaves out the closing line, but not a terminal's progress bar."""
    paths = Paths.from_environment()
    settings = load_settings(paths).settings.core
    if settings.embed_url:
        raise ReflectdError("core.embed_url is set, so no local model is used. Remove that setting to use one.")
    if not embedding.has_extra():
        raise ReflectdError(f"The packages that run the model are missing. {embedding.INSTALL_EXTRA}")
    directory = embedding.model_directory(paths, settings)
    is_wanted = force or not embedding.find_bundle(directory)
    if is_wanted:
        from reflectd.cli.commands.model_download import download

        with progress_bar("Fetching the embedding model", in_bytes=True) as progress:
            download(settings.embed_model_repo, directory, progress)
    with suppress(DaemonDown):
        ask(routes.MATCHING_RELOAD)
    if not quiet:
        say(f"The embedding model is {'now' if is_wanted else 'already'} in {plain(tilde(directory))}.")
    return {"directory": str(directory), "downloaded": is_wanted}
