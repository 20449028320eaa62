"""Starting the daemon at login."""

import os

import click

from reflectd.cli.client.launcher import start_daemon, stop_daemon, wait_for
from reflectd.cli.options import json_option
from reflectd.cli.setup.command_line import Invocation
from reflectd.cli.setup.service_managers import Manager, find_manager, installed_file
from reflectd.cli.views.output import Json, emit, plain, say, styled, tilde
from reflectd.config import lock
from reflectd.config.errors import ReflectdError
from reflectd.config.files import write_atomically
from reflectd.config.loading import load_settings
from reflectd.config.paths import Paths, make_private

TAKEOVER_S = 15.0

# PATH finds git, the agents and the gates' tools. Keys and tokens are never copied into the service's file.
_INHERITED = ("PATH", "LANG", "SSL_CERT_FILE", "SSL_CERT_DIR")


@click.group()
def service() -> None:
    """Start the daemon at login, with systemd or launchd."""


@service.command()
@json_option
def install(as_json: bool) -> None:
    """Write the service and start it, in place of a daemon that is running."""
    emit(install_service(Paths.from_environment()), as_json, print_installed)


def install_service(paths: Paths) -> Json:
    settings = load_settings(paths).settings
    manager, invocation = find_manager(paths), Invocation.current()
    inherited = {name: os.environ[name] for name in _INHERITED if os.environ.get(name)}
    definition = manager.definition([*invocation.program, "serve"], inherited | invocation.environment)
    is_changed = not manager.file.exists() or manager.file.read_bytes() != definition
    if is_changed:
        write_atomically(manager.file, definition, 0o644)
    make_private(paths.startup_log.parent)
    manager.enable()
    is_running = not is_changed and manager.is_active() and lock.is_held(paths.lock)
    notes = [] if is_running else _hand_over(manager, paths)
    return {
        "installed": True,
        "manager": manager.name,
        "file": str(manager.file),
        "running": lock.is_held(paths.lock),
        "notes": [*notes, *manager.advice(settings.model.api_key_env)],
    }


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


def print_installed(result: Json) -> None:
    say(f"{result['manager']} now starts reflectd at login: {plain(tilde(result['file']))}")
    for note in result["notes"]:
        say(styled(note, "yellow"))


@service.command()
@json_option
def remove(as_json: bool) -> None:
    """Stop the service and remove it. The lessons stay."""
    paths = Paths.from_environment()
    if file := installed_file(paths):
        try:
            manager = find_manager(paths)
        except ReflectdError:
            file.unlink()  # with no manager there is nothing to stop
        else:
            manager.disable()
            file.unlink()
            manager.forget()
    message = "Removed. The daemon now starts when a command or an agent needs it." if file else "It was not installed."
    emit({"installed": False, "removed": file is not None}, as_json, lambda _: say(message))
