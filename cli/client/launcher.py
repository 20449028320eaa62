"""Starting the daemon in the background, and stopping it."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from reflectd.cli import AS_MODULE
from reflectd.cli.client.rpc import DaemonDown, DaemonUnreachable, request
from reflectd.config import environment, lock, routes
from reflectd.config.errors import ReflectdError
from reflectd.config.loading import load_settings
from reflectd.config.paths import Paths, make_private, named_places

if TYPE_CHECKING:
    from reflectd.config.replies.status import ProcessJson


START_S = 300.0  # a start may have a migration or a damaged database to get through
STOP_S = 15.0
POLL_S = 0.02


def _spawn(paths: Paths, hold_reading_s: float, for_agent: bool) -> subprocess.Popen[bytes]:
    variables = os.environ | named_places()
    if for_agent or environment.is_inside_agent():
        variables = environment.clean(paths, _model_key(paths))
    with paths.startup_log.open("wb") as log:
        return subprocess.Popen(
            [sys.executable, *AS_MODULE, "serve", "--background", f"--hold-reading={hold_reading_s}"],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd="/",
            env=variables,
            start_new_session=True,
        )


def _model_key(paths: Paths) -> str:
    try:
        return load_settings(paths).settings.model.api_key_env
    except ReflectdError:
        return ""  # the daemon will say what is wrong with them


def start_daemon(hold_reading_s: float = 0, *, for_agent: bool = False) -> None:
    """Returns once a daemon answers, whoever started it."""
    paths = Paths.from_environment()
    child: subprocess.Popen[bytes] | None = None

    def is_ready() -> bool:
        nonlocal child
        if _answers():
            return True
        if take_turn() and not lock.is_held(paths.lock):
            if child is None:
                child = _spawn(paths, hold_reading_s, for_agent)
            elif child.poll() is not None:
                raise ReflectdError(_startup_failure(paths))
        return False

    # A daemon takes its lock only after its imports, and a crowd of agents would each start one meanwhile.
    make_private(paths.startup_log.parent)
    with lock.turns(paths.startup_log.parent) as take_turn:
        is_started = wait_for(is_ready, START_S)
    if not is_started:
        raise ReflectdError(f"The daemon did not start within {START_S:g} s. See {paths.log}.")


def stop_daemon() -> bool:
    """Returns once it is gone. False if there was none."""
    paths = Paths.from_environment()
    was_running = lock.is_held(paths.lock)
    is_asked = False

    def is_gone() -> bool:
        nonlocal is_asked
        # One that is still starting holds the lock before it listens.
        is_asked = is_asked or _answers(routes.PROCESS_STOP, STOP_S)
        return not lock.is_held(paths.lock)

    if not wait_for(is_gone, STOP_S):
        pid = lock.holder(paths.lock)
        raise ReflectdError(f"The daemon (pid {pid}) does not respond. `kill -9 {pid}` ends it and loses nothing.")
    return was_running


def _answers(operation: routes.Route[ProcessJson] = routes.PROCESS_HELLO, timeout: float = START_S) -> bool:
    try:
        request(operation, {}, timeout)
    except DaemonUnreachable:
        raise
    except (DaemonDown, ReflectdError):
        return False
    return True


def wait_for(condition: Callable[[], bool], seconds: float, poll_s: float = POLL_S) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(poll_s)
    return True


def _startup_failure(paths: Paths) -> str:
    lines = paths.startup_log.read_text(errors="replace").strip().splitlines()
    if lines and lines[-1].startswith("reflectd: "):
        return lines[-1].removeprefix("reflectd: ")
    if not shutil.disk_usage(paths.startup_log).free:  # so it could not say why
        return f"The daemon cannot start: the disk of {paths.startup_log.parent} is full. Free some disk space."
    return f"The daemon ended as it started. See {paths.startup_log}."
