"""Connecting the installed agents to reflectd."""

import sys
from typing import TypedDict

import click

from reflectd.cli.agents.remote import check_url
from reflectd.cli.client.rpc import DaemonDown, call
from reflectd.cli.options import json_option, yes_option
from reflectd.cli.setup import detection
from reflectd.cli.setup.hosts import SETUPS
from reflectd.cli.setup.installer import Installer, Outcome
from reflectd.cli.setup.model_choice import ModelOptions, remove_model, set_up_model
from reflectd.cli.setup.remote_port import keep_tokens, port_problem
from reflectd.cli.views.output import emit, is_interactive, plain, say, styled, tilde
from reflectd.config import routes
from reflectd.config.errors import ReflectdError
from reflectd.config.loading import load_settings
from reflectd.config.paths import Paths
from reflectd.config.settings import Core

_COLORS = {"create": "green", "edit": "yellow", "delete": "red"}
_NO_AGENT = (
    f"Found none of {detection.named(list(detection.NAMES))}. Install one, or name it, as in `reflectd setup codex`."
)


class _AgentReport(TypedDict):
    agent: str
    changes: list[dict[str, object]]
    errors: list[str]


class _Report(TypedDict):
    applied: bool
    agents: list[_AgentReport]
    notes: list[str]


@click.command()
@click.argument("target", required=False, type=click.Choice([*detection.NAMES, "model"]))
@click.option(
    "--remove", is_flag=True, help="Take reflectd out of the agents' settings again, or stop using the model."
)
@click.option("--dry-run", is_flag=True, help="Only show what would change.")
@click.option("--remote", metavar="URL", help="In a container: use the port of the daemon at URL, and start none here.")
@click.option("--url", metavar="URL", help="With `model`: an OpenAI-compatible server.")
@click.option("--name", metavar="NAME", help="With `model`: the model's name there.")
@click.option("--key-env", "api_key_env", metavar="VARIABLE", help="With `model`: the variable that holds the API key.")
@click.option(
    "--agent",
    type=click.Choice(["opencode", "claude", "codex"]),
    help="With `model`: use this agent's model and account.",
)
@yes_option
@json_option
def setup(
    target: str | None, remove: bool, dry_run: bool, remote: str | None, yes: bool, as_json: bool, **model: str | None
) -> None:
    """Connect your coding agents to reflectd, or choose a language model.

    With no argument, it connects every agent that is installed. `setup model` chooses a language model to learn with,
    which is optional.
    """
    paths, wanted = Paths.from_environment(), ModelOptions(**{key: value for key, value in model.items() if value})
    if wanted != ModelOptions() and (target != "model" or remove):
        raise click.UsageError("--url, --name, --key-env and --agent are for choosing a model with `setup model`.")
    if remote is not None and (target == "model" or remove):
        raise click.UsageError("--remote is for connecting agents. `setup --remove` undoes it without the URL.")
    if target == "model" and remove:
        remove_model(paths, dry_run=dry_run, as_json=as_json)
    elif target == "model":
        set_up_model(paths, wanted, dry_run=dry_run, yes=yes, as_json=as_json)
    else:
        hosts = [target] if target else list(detection.NAMES) if remove else detection.installed(paths)
        url, ask = "" if remote is None else check_url(remote), is_interactive() and not yes
        if not set_up(paths, hosts, remove=remove, dry_run=dry_run, ask=ask, as_json=as_json, remote=url):
            sys.exit(1)


def set_up(
    paths: Paths,
    hosts: list[str],
    *,
    ask: bool,
    remove: bool = False,
    dry_run: bool = False,
    as_json: bool = False,
    remote: str = "",
) -> bool:
    """False if a file could not be changed."""
    installer = Installer(paths, _core(paths, remove), remote)
    outcomes = installer.preview(hosts, remove=remove)
    has_changes = any(outcome.changes for outcome in outcomes)
    if not as_json:
        _print_changes(outcomes, remove)
    if ask and has_changes and not dry_run and not click.confirm("Make these changes?", default=True, err=as_json):
        dry_run = True
    if not dry_run:
        outcomes = installer.carry_out(hosts, remove=remove)
    errors = [error for outcome in outcomes for error in outcome.errors]
    connected = [] if remove or dry_run else [outcome.host for outcome in outcomes if not outcome.errors]
    report: _Report = {
        "applied": not dry_run,
        "agents": list(map(_described, outcomes)),
        "notes": _notes(installer, connected) if hosts else [_NO_AGENT],
    }
    emit(report, as_json, _print_ending)
    for error in errors:
        click.echo(f"reflectd: {plain(error)}", err=True)
    return not errors


def _core(paths: Paths, remove: bool) -> Core:
    try:
        return load_settings(paths).settings.core
    except ReflectdError:
        if remove:  # broken settings must not keep anyone from leaving
            return Core()
        raise


def _described(outcome: Outcome) -> _AgentReport:
    changes: list[dict[str, object]] = [
        {"path": str(each.path), "action": each.action, "parts": each.labels} for each in outcome.changes
    ]
    return {"agent": outcome.host, "changes": changes, "errors": outcome.errors}


def _notes(installer: Installer, connected: list[str]) -> list[str]:
    setup_context, notes = installer.setup_context, list[str]()
    if connected and setup_context.receipts.remote:
        keep_tokens(setup_context.paths)
        notes += filter(None, [port_problem(setup_context.receipts.remote)])
    if connected and setup_context.has_shared_file:
        try:
            call(routes.SHARED_RENDER)
        except (ReflectdError, DaemonDown, OSError) as error:
            notes.append(f"{tilde(setup_context.shared)} will be written once the daemon runs. {error}")
    if connected and setup_context.invocation.is_temporary:
        notes.append(
            "This reflectd runs from a cache that may be cleaned. Install it, then run `reflectd setup` again."
        )
    left = (setup.left_to_person(setup_context.paths) for host, setup in SETUPS.items() if host in connected)
    return notes + [advice for problems in left for _, advice in problems]


def _print_changes(outcomes: list[Outcome], remove: bool) -> None:
    width = max((len(tilde(change.path)) for outcome in outcomes for change in outcome.changes), default=0)
    for outcome in outcomes:
        state = "needs your attention" if outcome.errors else "nothing to remove" if remove else "already set up"
        name = detection.NAMES.get(outcome.host, "Pointer file")
        say(styled(name, bold=True), "" if outcome.changes else f": {state}")
        for change in outcome.changes:
            action = styled(f"{change.action:<6}", _COLORS[change.action])
            say(f"  {action}  {plain(tilde(change.path)):<{width}}  ", styled(", ".join(change.labels), dim=True))


def _print_ending(report: _Report) -> None:
    if any(agent["changes"] for agent in report["agents"]):
        say(
            "\nDone. Agents that are open notice it when they restart."
            if report["applied"]
            else "\nNothing was changed."
        )
    for note in report["notes"]:
        say(styled(note, "yellow"))
