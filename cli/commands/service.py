"""Starting the daemon at login."""

from __future__ import annotations

import contextlib
import os
from typing import TYPE_CHECKING, TypedDict

import click

from reflectd.cli.client.launcher import start_daemon, stop_daemon, wait_for
from reflectd.cli.commands.doctor_checks import finding
from reflectd.cli.options import json_option
from reflectd.cli.setup.command_line import Invocation
from reflectd.cli.setup.service_managers import Manager, find_manager, installed_manager
from reflectd.cli.views.output import emit, plain, say, styled, tilde
from reflectd.config import environment, lock
from reflectd.config.errors import ReflectdError
from reflectd.config.files import write_atomically
from reflectd.config.loading import load_settings
from reflectd.config.paths import Paths, make_private

if TYPE_CHECKING:
    from reflectd.config.replies.status import FindingJson


TAKEOVER_S = 15.0

# PATH finds git, the agents and the gates' tools.
_INHERITED = ("PATH", "LANG")


class Installed(TypedDict):
    installed: bool
    manager: str
    file: str
    running: bool
    variables: list[str]
    notes: list[str]


@click.group()
def service() -> None:
    """Start the daemon at login, with systemd or launchd."""


@service.command()
@json_option
def install(as_json: bool) -> None:
    """Install the login service and start it. It replaces a daemon that is already running."""
    emit(install_service(Paths.from_environment()), as_json, print_installed)


def install_service(paths: Paths) -> Installed:
    key = load_settings(paths).settings.model.api_key_env
    manager, invocation = find_manager(paths), Invocation.current()
    given = environment.clean(paths, key) if environment.is_inside_agent() else os.environ
    inherited = {name: given[name] for name in _INHERITED if given.get(name)}
    definition = manager.definition(invocation.program, inherited | invocation.environment)
    has_new_variables = environment.remember_for_service(paths, given, "" if manager.provides(key) else key)
    is_changed = not manager.file.exists() or manager.file.read_bytes() != definition
    if is_changed:
        write_atomically(manager.file, definition, 0o644)
    make_private(paths.startup_log.parent)
    manager.enable()
    is_running = not (is_changed or has_new_variables) and manager.is_active() and lock.is_held(paths.lock)
    notes = [] if is_running else _hand_over(manager, paths)
    if missing := _missing_key(manager, paths, key):
        notes.append(" ".join(missing))
    return {
        "installed": True,
        "manager": manager.name,
        "file": str(manager.file),
        "running": lock.is_held(paths.lock),
        "variables": sorted(environment.of_service(paths)),
        "notes": [*notes, *manager.advice()],
    }


def _missing_key(manager: Manager, paths: Paths, key: str) -> tuple[str, str] | None:
    """The problem and its remedy, if the service cannot see the model's API key."""
    if not key or key in environment.of_service(paths) or manager.provides(key):
        return None
    return f"The service has no {key} for the model.", f"Run `reflectd service install` in a shell where {key} is set."


def service_findings(paths: Paths, key: str) -> list[FindingJson]:
    """For `doctor`. `key` is the variable that holds the model's key."""
    if not (manager := installed_manager(paths)):
        return []
    if not manager.is_current(Invocation.current().program):
        what = f"{tilde(manager.file)} is out of date, and may not restart the daemon after a crash."
        return [finding("service", False, what, "`reflectd service install` repairs it.")]
    # Only a warning: the person may have given the key to the manager in some other way.
    return [finding("service", True, *_missing_key(manager, paths, key) or (f"Installed for {manager.name}.", ""))]


def _hand_over(manager: Manager, paths: Paths) -> list[str]:
    was_running = stop_daemon()
    try:
        manager.start()
        if not _has_started(manager, paths):
            return [f"{manager.name} has not started the daemon yet. If it stays down, see {manager.logs}."]
    except ReflectdError:
        if was_running:  # leave the person no worse off
            start_daemon()
        raise
    start_daemon()  # only waits for the answer, now that the lock is held
    return []


def _has_started(manager: Manager, paths: Paths) -> bool:
    wait_for(lambda: lock.is_held(paths.lock), TAKEOVER_S)
    if not manager.is_active():
        raise ReflectdError(f"The service is installed, but its daemon is not running. See {manager.logs}.")
    return lock.is_held(paths.lock)


def print_installed(result: Installed) -> None:
    say(f"{result['manager']} now starts reflectd at login: {plain(tilde(result['file']))}")
    if result["variables"]:
        private = tilde(Paths.from_environment().environment)
        say(plain(f"It gets your {', '.join(result['variables'])} from {private}, which only you can read."))
    for note in result["notes"]:
        say(styled(note, "yellow"))


@service.command()
@json_option
def remove(as_json: bool) -> None:
    """Stop the service and remove it. The lessons stay."""
    was_there = remove_service(Paths.from_environment())
    message = "Removed. The daemon now starts when a command or an agent needs it."
    emit(
        {"installed": False, "removed": was_there},
        as_json,
        lambda _: say(message if was_there else "It was not installed."),
    )


def remove_service(paths: Paths) -> bool:
    """False if there was none."""
    if not (installed := installed_manager(paths)):
        return False
    try:
        manager = find_manager(paths)
    except ReflectdError:
        installed.file.unlink()  # with no manager there is nothing to stop
        enabled = installed.file.parent / "default.target.wants" / installed.file.name  # `systemctl enable` made it
        with contextlib.suppress(OSError):  # launchd has no such link, and other services may be in the directory
            enabled.unlink()
            enabled.parent.rmdir()
    else:
        manager.disable()
        installed.file.unlink()
        manager.forget()
    environment.remember_for_service(paths, {}, "")
    return True
