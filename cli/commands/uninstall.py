"""Taking reflectd off this machine. Only what was shown to the person is erased."""

import contextlib
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

import click

from reflectd.cli.client.launcher import stop_daemon
from reflectd.cli.commands.service import remove_service
from reflectd.cli.options import json_option, yes_option
from reflectd.cli.setup.service_managers import installed_manager
from reflectd.cli.views.output import SHORT_ID, confirm, emit, plain, say, styled, tilde, warn
from reflectd.config import lock
from reflectd.config.errors import ReflectdError
from reflectd.config.loading import load_settings
from reflectd.config.paths import Paths
from reflectd.config.settings import Core

if TYPE_CHECKING:
    from reflectd.cli.setup.file_changes import Change


class _Report(TypedDict):
    changes: list[dict[str, object]]
    erased: list[str]
    kept: list[str]
    trusted_as: str | None
    errors: list[str]


@click.command()
@click.option("--data", is_flag=True, help="Also erase this machine's lessons, key, backups, logs and cache.")
@yes_option
@json_option
def uninstall(data: bool, yes: bool, as_json: bool) -> None:
    """Disconnect your agents, remove the login service and stop the daemon.

    It lists every file that it would change, and asks first. Your lessons stay unless you give --data.
    """
    # Not at the top, since `reflectd --help` imports every command.
    from reflectd.cli.setup.removal import Removal, has_only_written_settings
    from reflectd.daemon.maintenance.own_files import own_directories, own_files, paired_id

    paths = Paths.from_environment()
    core = _core(paths)
    removal, manager, device = Removal(paths, core), installed_manager(paths), paired_id(paths)
    service = [manager.file] if manager else []
    to_erase = own_files(paths, core) if data else []
    if data and has_only_written_settings(paths.settings):
        to_erase.append(paths.settings)
    changes = removal.preview().changes
    if changes or service or to_erase:
        if not (as_json and yes):
            _print_plan(changes, [*service, *to_erase], device, to_stderr=as_json)
        confirm(
            "Erase all this? Lessons that no other machine has are lost." if to_erase else "Make these changes?", yes
        )

    remove_service(paths)
    stop_daemon()
    # An open agent's hook would otherwise start the daemon again halfway.
    with lock.holding(paths.lock) if paths.data.is_dir() else contextlib.nullcontext():
        outcome = removal.carry_out()
        # A later attempt needs the store's record of the profiles and of what setup changed.
        erased = [] if outcome.errors else to_erase
        outcome.errors += _erase(erased)
    erased = [*service, *(path for path in erased if not os.path.lexists(path))]
    deleted = [each.path for each in outcome.changes if each.after is None and each.path in removal.shared_files]
    own = own_directories(paths) if data else []
    _remove_if_empty([*own, *(path.parent for path in (*deleted, *erased))], own, paths.home)
    report: _Report = {
        "changes": [{"path": str(each.path), "action": each.action, "parts": each.labels} for each in outcome.changes],
        "erased": list(map(str, erased)),
        "kept": [
            str(each) for each in dict.fromkeys([paths.data, paths.config, paths.state, paths.cache]) if each.exists()
        ],
        "trusted_as": device,
        "errors": outcome.errors,
    }
    emit(report, as_json, lambda _: _print_ending(report, data))
    for error in outcome.errors:
        click.echo(f"reflectd: {plain(error)}", err=True)
    sys.exit(1 if outcome.errors else 0)


def _core(paths: Paths) -> Core:
    try:
        return load_settings(paths).settings.core
    except ReflectdError as error:  # broken settings must not keep anyone from leaving
        warn(f"{error} A database or shared file that the settings put elsewhere will not be found.")
        return Core()


def _erase(to_erase: list[Path]) -> list[str]:
    """Returns the errors. It goes on after a file that cannot be erased."""
    from reflectd.daemon.patches.working_tree import remove_tree

    errors = []
    for path in to_erase:
        try:
            if path.is_dir() and not path.is_symlink():
                remove_tree(path)
            else:
                path.unlink(missing_ok=True)
        except OSError as error:
            errors.append(f"Cannot erase {tilde(path)}: {error.strerror}. Check its directory's permissions.")
    return errors


def _remove_if_empty(directories: Iterable[Path], own: list[Path], home: Path) -> None:
    """Also those above them, such as a ~/.cache that was made for reflectd. Outside `home`, only reflectd's own."""
    for directory in directories:
        for each in (directory, *directory.parents):
            if each != home and (each in own or home in each.parents):
                with contextlib.suppress(OSError):  # it holds something, or is gone already
                    each.rmdir()


def _print_plan(changes: "list[Change]", to_erase: list[Path], device: str | None, *, to_stderr: bool) -> None:
    lines = [
        "This stops the daemon, and changes these files:",
        *(f"  {each.action:<6}  {tilde(each.path)}  ({', '.join(each.labels)})" for each in changes),
        *(f"  delete  {tilde(path)}{'/ and all in it' if path.is_dir() else ''}" for path in to_erase),
        "Directories that this leaves empty go too. Close your agents first, or they may start the daemon again.",
        *(
            ["This device is paired. To have the others stop trusting it, run `reflectd leave` first."]
            if device
            else []
        ),
    ]
    for line in lines:
        click.echo(plain(line), err=to_stderr)


def _print_ending(report: _Report, data: bool) -> None:
    if report["errors"]:
        say("reflectd is stopped, but not all of it was removed. Correct what follows, then run this again.")
    else:
        say("reflectd is stopped, and no agent or service starts it. You can now remove the package.")
        kept = plain(", ".join(map(tilde, report["kept"])))
        if kept and data:
            say(f"Kept {kept}: what is left there may be your own.")
        elif kept:
            say(f"The lessons and settings stay, in {kept}. `reflectd uninstall --data` erases them.")
    if device := report["trusted_as"]:
        remedy = f"On one of them, run `reflectd revoke {device[:SHORT_ID]}`."
        say(styled(f"Paired machines keep their lessons, and still trust this device. {remedy}", "yellow"))
