"""Calling the daemon's routes. `reflectd.daemon.api.rpc` describes the protocol."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Generator
from typing import Any, cast

from reflectd.cli.client.connection import Connection, DaemonDown
from reflectd.config import routes
from reflectd.config.errors import ReflectdError
from reflectd.config.routes import Reply, Route

__all__ = ["DaemonDown", "ask", "call", "current_directory"]

QUICK_S = 30.0  # for `ask`, whose callers want to know whether the daemon is well
RELOAD_PAUSE_S = 0.05
REBIND_S = 5.0  # a daemon replaces a removed socket well within this

OnProgress = Callable[[int, int], None]
OnPart = Callable[[list[Any]], None]  # takes a long list piece by piece, and leaves the result empty


class DaemonUnreachable(ReflectdError):
    """It runs, so no other can be started, but it has no socket."""


def call(
    operation: Route[Reply],
    on_progress: OnProgress | None = None,
    on_part: OnPart | None = None,
    /,
    **arguments: object,
) -> Reply:
    """Start the daemon if it is down, and wait for as long as the operation takes."""
    try:
        if os.environ.get("REFLECT_CONFIG"):
            _check_same_settings()
        return request(operation, arguments, None, on_progress, on_part=on_part)
    except DaemonDown:
        from reflectd.cli.client.launcher import start_daemon

        start_daemon(hold_reading_s=60 if operation.startswith("learning/") else 0)
        return request(operation, arguments, None, on_progress, on_part=on_part)


def ask(operation: Route[Reply], /, **arguments: object) -> Reply:
    """Like `call`, but with a time limit, and it raises DaemonDown rather than start the daemon."""
    return request(operation, arguments, QUICK_S)


def request(
    operation: Route[Reply],
    arguments: dict[str, object],
    timeout: float | None,
    on_progress: OnProgress | None = None,
    socket: str = "",
    on_part: OnPart | None = None,
) -> Reply:
    # Bytes of a command line that are not UTF-8 would otherwise be refused as lone surrogates.
    body = json.dumps(arguments, ensure_ascii=False).encode(errors="replace")
    parts: list[Any] = []
    replies = _replies(operation, body, timeout, socket)
    while "result" not in (message := next(replies)):
        match message:
            case {"progress": [done, total]} if on_progress:
                on_progress(done, total)
            case {"part": part}:
                (on_part or parts.extend)(part)
            case {"error": error}:
                raise ReflectdError(error)
    replies.close()
    return cast(Reply, parts or message["result"])


def _replies(operation: str, body: bytes, timeout: float | None, socket: str) -> Generator[Any, None, None]:
    try:
        while True:
            with _connect(f"/api/{operation}", body, timeout, socket) as connection:
                connection.skip_head()
                while "retry" not in (message := json.loads(connection.line())):
                    yield message
            time.sleep(RELOAD_PAUSE_S)
    except TimeoutError as error:
        raise ReflectdError(f"The daemon gave no answer in {timeout:g} s. `reflectd down` stops it.") from error
    except (ConnectionError, ValueError) as error:
        raise ReflectdError(
            "The daemon stopped before it answered. Check `reflectd status`, then try again."
        ) from error


def _connect(route: str, body: bytes, timeout: float | None, socket: str) -> Connection:
    deadline = time.monotonic() + REBIND_S
    while True:
        try:
            return Connection(route, body, timeout, path=socket)
        except DaemonDown as error:
            if socket or not (pid := _pid_if_started()):
                raise
            if time.monotonic() > deadline:
                raise DaemonUnreachable(
                    f"The daemon (pid {pid}) is running, but nothing answers at {error}. "
                    f"`kill {pid}` ends it and loses nothing, and the next command starts a new one."
                ) from error
        time.sleep(RELOAD_PAUSE_S)


def _pid_if_started() -> str | None:
    from reflectd.config import lock
    from reflectd.config.paths import Paths

    path = Paths.from_environment().lock
    return lock.holder(path) if lock.is_held(path) and lock.announced(path) != "" else None


def _check_same_settings() -> None:
    from reflectd.cli.commands.doctor_checks import settings_mismatch

    if mismatch := settings_mismatch(request(routes.PROCESS_HELLO, {}, None)["settings"]):
        raise ReflectdError(mismatch)


def current_directory() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        return ""
