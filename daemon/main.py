"""The daemon's main loop: it takes the lock, handles signals, and rebuilds the application when settings change."""

import asyncio
import contextlib
import gc
import logging
import os
import signal
import sys
import time

import apsw
from aiohttp import web

from reflectd import __version__
from reflectd.config.errors import ReflectdError
from reflectd.config.loading import load_settings
from reflectd.config.lock import holding
from reflectd.config.paths import Paths, make_private
from reflectd.daemon.runtime.logs import start_logging
from reflectd.daemon.runtime.pacing import use_one_heap
from reflectd.daemon.runtime.settings_watch import SettingsWatch
from reflectd.daemon.runtime.unix_socket import BACKLOG, UnixSocket
from reflectd.daemon.wiring.assembly import Process, assemble
from reflectd.store.db.database import explain

SHUTDOWN_GRACE_S = 1.0
LAST_REQUESTS_S = 0.1
SOCKET_CHECK_S = 1.0
# After each SQLite call the event loop may wait this long to get the GIL back from another thread, such as the one that
# imports the MCP SDK when an agent starts. At the default 5 ms, the hook for that agent's first prompt could time out.
SWITCH_INTERVAL_S = 0.0002

logger = logging.getLogger(__name__)


def serve(paths: Paths, *, hold_reading_s: float = 0, log_to_stderr: bool = True) -> None:
    """Run until stopped. The scheduler reads no history for `hold_reading_s` seconds, so that a command can."""
    for directory in (paths.data, paths.socket.parent, paths.log.parent):
        make_private(directory)
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    use_one_heap()
    gc.freeze()  # the modules' objects never become garbage, and a collection that visits them delays a request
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
    with contextlib.closing(UnixSocket(paths)) as listener:
        while not stopping.is_set():
            async with contextlib.AsyncExitStack() as stack:
                await _serve_requests(await _build_application(process, stack), listener, stopping, process.restart)
    logger.info("stopped")


async def _build_application(process: Process, stack: contextlib.AsyncExitStack) -> web.Application:
    """Build the application with the current settings or, if those fail, with the last ones that worked."""
    watch = process.watch
    while True:
        process.restart.clear()
        loaded = watch.take()
        try:
            application = await stack.enter_async_context(assemble(process, loaded))
        except (ReflectdError, OSError, apsw.Error) as error:
            if not watch.go_back(error):
                raise
            logger.error("%s", watch.problem)
        else:
            watch.in_use = loaded
            return application


async def _serve_requests(application: web.Application, listener: UnixSocket, *until: asyncio.Event) -> None:
    """Serve requests until one of the events is set. A socket file that has been deleted is bound again."""
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=SHUTDOWN_GRACE_S, handler_cancellation=True)
    await runner.setup()
    waits = [asyncio.create_task(event.wait()) for event in until]
    try:
        await web.SockSite(runner, accepting := listener.listening(), backlog=BACKLOG).start()
        logger.info("reflectd %s (pid %d) is listening on %s", __version__, os.getpid(), listener.path)
        while not (await asyncio.wait(waits, timeout=SOCKET_CHECK_S, return_when=asyncio.FIRST_COMPLETED))[0]:
            if listener.is_missing:
                # If binding fails, try again at the next check. The daemon's other work continues meanwhile.
                with contextlib.suppress(ReflectdError):
                    await web.SockSite(runner, accepting := listener.listening(), backlog=BACKLOG).start()
        # New requests now queue up. Those just accepted have yet to be read, and would be cut off unanswered.
        asyncio.get_running_loop().remove_reader(accepting)
        await asyncio.sleep(LAST_REQUESTS_S)
    finally:
        for wait in waits:
            wait.cancel()
        await runner.cleanup()
