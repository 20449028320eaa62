"""`reflectd up`: starting the daemon, the questions of the first run, and the first reading of history."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

import click

from reflectd import __version__
from reflectd.cli.client.launcher import start_daemon, stop_daemon
from reflectd.cli.client.rpc import DaemonDown, ask, call
from reflectd.cli.commands.jobs import ask_model, learn
from reflectd.cli.commands.matching import fetch_model, should_fetch
from reflectd.cli.commands.projects import (
    choose,
    keep_chosen,
    offer_local,
    print_numbered,
    projects_to_share,
    unread_projects,
)
from reflectd.cli.commands.service import install_service, print_installed
from reflectd.cli.commands.setup import set_up
from reflectd.cli.commands.status import next_step, setup_step
from reflectd.cli.options import json_option
from reflectd.cli.setup import detection, service_managers
from reflectd.cli.setup.model_choice import offer_model
from reflectd.cli.views.impact import pause_line, print_worst
from reflectd.cli.views.jobs import has_read, print_extracted, print_learned, print_places
from reflectd.cli.views.output import counted, emit, is_interactive, say, styled, warn
from reflectd.config import environment, routes
from reflectd.config.editing import update_settings
from reflectd.config.errors import ReflectdError
from reflectd.config.loading import load_settings
from reflectd.config.paths import Paths

if TYPE_CHECKING:
    from reflectd.config.replies.jobs import LearningJson
    from reflectd.config.replies.status import StatusJson


# Long enough to answer the first run's questions before the scheduler reads anything by itself.
HOLD_READING_S = 1800

_READ_AGAIN = "This release learns more from history than the one that read yours. Read it again? Nothing counts twice"


@click.command()
@click.option("--offline", is_flag=True, help="Do not download the model that matches lessons by meaning.")
@click.option("--yes", "-y", is_flag=True, help="Ask nothing: read every project, and set up no agent or service.")
@json_option
def up(offline: bool, yes: bool, as_json: bool) -> None:
    """Start reflectd in the background and learn from your agents' past conversations.

    At a terminal, the first run asks which projects to read, and offers to connect your agents. It is safe to run
    again.
    """
    paths = Paths.from_environment()
    for warning in load_settings(paths).warnings:
        warn(warning)
    environment.remember(paths, replace=True)
    _start_this_version()
    state = call(routes.STATUS_SHOW)
    is_attended = is_interactive() and not (yes or as_json)
    if state["pause"]["paused"]:
        emit({"status": state}, as_json, lambda _: say(f"reflectd is running. {pause_line(state['pause'])}"))
        return
    is_first = not any(run["job"] == "run" for run in state["runs"])
    may_ask = is_attended and is_first
    if may_ask:
        try:
            _choose_projects(paths)
        except click.Abort:
            stop_daemon()  # or it would read every project once its hold ends
            raise
    if not offline:
        _fetch_model()
    result = learn([], again=is_attended and state["reread_advised"] and click.confirm(_READ_AGAIN, default=True))
    state = call(routes.STATUS_SHOW)
    emit({**result, "status": state}, as_json, lambda _: _print_welcome(result, state))
    # The daemon is up and the other sources were read, so one unreadable source is no failure of `up`.
    for failure in result["failures"]:
        warn(failure)
    if may_ask and result.get("conversations") and not state["model"]:
        _offer_model(paths)
        state = call(routes.STATUS_SHOW)
    if may_ask:
        _offer_setup(paths)
        _offer_service(paths)
    elif is_first and not as_json and (shared := projects_to_share()):
        say()
        offer_local(shared, ask=False)
    if not as_json:
        _print_next(state, has_history=has_read(result))


def _start_this_version() -> None:
    try:
        if ask(routes.PROCESS_HELLO)["version"] == __version__:
            return
        stop_daemon()
    except DaemonDown:
        pass
    start_daemon(HOLD_READING_S)


def _fetch_model() -> None:
    try:
        if should_fetch():
            fetch_model(quiet=True)
    except (ReflectdError, OSError) as error:
        warn(f"{error} Until `reflectd embed fetch` succeeds, lessons are matched by keyword.")


def _offer_model(paths: Paths) -> None:
    try:
        if offer_model(paths) and (extracted := ask_model([])):
            say()
            print_extracted(extracted)
            for failure in extracted["failures"]:
                warn(failure)
    except ReflectdError as error:
        warn(f"{error} `reflectd setup model` tries again.")


def _offer_setup(paths: Paths) -> None:
    if hosts := detection.unconnected(paths):
        say(f"\nTo give the lessons to {detection.named(hosts)}, reflectd needs a place in these files.\n")
        set_up(paths, hosts, ask=True)


def _offer_service(paths: Paths) -> None:
    try:
        manager = service_managers.find_manager(paths)
    except ReflectdError:
        return
    if not manager.file.exists() and click.confirm(f"\nStart reflectd at login, with {manager.name}?", default=True):
        try:
            print_installed(install_service(paths))
        except (ReflectdError, OSError) as error:
            warn(str(error))


def _choose_projects(paths: Paths) -> None:
    if not (projects := unread_projects(call(routes.LEARNING_WAITING))):
        return
    say("Found conversations in these projects. Only their lessons go to machines that you pair.\n")
    print_numbered(projects)
    left_out = choose(projects, "\nLeave any out? Give their numbers, or press Enter to read all")
    if left_out:
        namesakes = Counter(each.name for each in projects)
        names = [each.name if namesakes[each.name] == 1 else each.id for each in left_out]
        already = load_settings(paths).settings.sources.exclude_projects
        update_settings(paths, "sources", {"exclude_projects": [*already, *names]})
    if len(left_out) < len(projects):
        kept = choose(projects, "Keep the lessons of any on this machine alone? Give their numbers, or press Enter")
        keep_chosen([each for each in kept if each not in left_out])


def _print_welcome(result: LearningJson, state: StatusJson) -> None:
    say(f"reflectd is running on {styled(state['device']['name'], bold=True)}.")
    if has_read(result):
        print_learned(result)
        print_worst(call(routes.IMPACT_SHOW)["repeats"])
    elif total := state["lessons"]["active"] + state["lessons"]["core"]:
        say(f"Nothing new to read. It knows {counted(total, 'lesson')}.")
    else:
        say("It found no new agent history to learn from. It looked in:")
        print_places(result)


def _print_next(state: StatusJson, has_history: bool) -> None:
    if has_history or state["lessons"]["active"] + state["lessons"]["core"]:
        say(f"\nNext: {next_step(state)}")
        return
    elsewhere = "`reflectd demo` shows how it works on a sample, and `reflectd run PATH` reads history elsewhere."
    say("\nNext: ", "\n      ".join(filter(None, [setup_step(), elsewhere])))
