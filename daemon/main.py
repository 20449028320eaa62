"""The daemon's process: the lock, the socket, signals, and starting afresh when the settings change."""

import asyncio
import contextlib
import logging
import os
import signal
import socket
import time
from collections.abc import Iterator
from pathlib import Path

import apsw
from aiohttp import web

from reflectd import __version__
from reflectd.config.errors import ReflectdError
from reflectd.config.loading import load_settings
from reflectd.config.lock import holding
from reflectd.config.paths import Paths, make_private
from reflectd.daemon.runtime.logs import start_logging
from reflectd.daemon.runtime.settings_watch import SettingsWatch
from reflectd.daemon.wiring.assembly import Process, assemble
from reflectd.store.db.database import explain

SHUTDOWN_GRACE_S = 1.0
LAST_REQUESTS_S = 0.1
BACKLOG = 512

logger = logging.getLogger(__name__)


def serve(paths: Paths, *, hold_reading_s: float = 0, log_to_stderr: bool = True) -> None:
    """Run until stopped. `hold_reading_s` keeps the scheduler from reading history before a command does."""
    for directory in (paths.data, paths.socket.parent, paths.log.parent):
        make_private(directory)
    with holding(paths.lock):
        start_logging(paths.log, to_stderr=log_to_stderr)
        try:
            asyncio.run(_serve(paths, hold_reading_s))
        except apsw.Error as error:
            raise explain(error, paths.database(load_settings(paths).settings.core.lessons_db)) from error


async def _serve(paths: Paths, hold_reading_s: float) -> None:
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    process = Process(paths, SettingsWatch(paths), stopping.set, (time.time(), time.time() + hold_reading_s))
    with contextlib.ExitStack() as sockets:
        listener: socket.socket | None = None
        while not stopping.is_set():
            process.watch.changed.clear()
            async with assemble(process) as application:
                # Bound once and kept, so that requests queue up while the rest is put together again.
                listener = listener or sockets.enter_context(_listening(paths.socket))
                await _answer(application, listener, stopping, process.watch.changed)
    logger.info("stopped")


async def _answer(application: web.Application, listener: socket.socket, *until: asyncio.Event) -> None:
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=SHUTDOWN_GRACE_S, handler_cancellation=True)
    await runner.setup()
    waits = [asyncio.create_task(event.wait()) for event in until]
    try:
        await web.SockSite(runner, accepting := listener.dup(), backlog=BACKLOG).start()
        logger.info("reflectd %s (pid %d) is listening on %s", __version__, os.getpid(), listener.getsockname())
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        # New requests now queue up. Those just accepted have yet to be read, and would be cut off unanswered.
        asyncio.get_running_loop().remove_reader(accepting)
        await asyncio.sleep(LAST_REQUESTS_S)
    finally:
        for wait in waits:
            wait.cancel()
        await runner.cleanup()


@contextlib.contextmanager
def _listening(path: Path) -> Iterator[socket.socket]:
    # The lock is held, so a socket that is already there belongs to a daemon that died.
    path.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            listener.bind(str(path))
        except OSError as error:
            raise ReflectdError(f"Cannot listen on {path}: {error.strerror}. Set REFLECTD_HOME elsewhere.") from error
        listener.listen(BACKLOG)
        bound = path.stat()
        try:
            yield listener
        finally:
            # If the directory was removed meanwhile, the socket that is there now is another daemon's.
            with contextlib.suppress(FileNotFoundError):
                if os.path.samestat(bound, path.stat()):
                    path.unlink()
                    if path.parent.parent == Path("/tmp"):
                        path.parent.rmdir()
