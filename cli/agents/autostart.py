"""Starting the daemon for a hook, which cannot wait for it.

A mark is left before each attempt and removed when the daemon answers, so one that cannot start is tried seldom.
"""

import os
import time

from reflectd.cli.client.connection import Connection
from reflectd.config.socket_path import state_directory

RETRY_S = 300
LATE_S = 30


def start_daemon_aside(route: str, event: bytes) -> None:
    """The event is handed in late, so that a conversation that has just begun still gets its opening notes."""
    mark = os.path.join(state_directory(), "autostart")
    if _is_recent(mark) or os.fork():
        return
    try:
        _leave_the_agent()
        os.makedirs(state_directory(), 0o700, exist_ok=True)
        with open(mark, "w"):
            pass
        from contextlib import suppress

        from reflectd.cli.client.launcher import start_daemon

        start_daemon(for_agent=True)
        with suppress(FileNotFoundError):  # another hook was as quick
            os.unlink(mark)
        with Connection(f"{route}?late", event, LATE_S) as connection:
            connection.skip_head()
    finally:
        os._exit(0)


def _is_recent(mark: str) -> bool:
    try:
        return abs(time.time() - os.stat(mark).st_mtime) < RETRY_S
    except OSError:
        return False


def _leave_the_agent() -> None:
    """It waits until its pipes are closed, and may signal the hook's whole process group."""
    os.setsid()
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in range(3):
        os.dup2(null, descriptor)
    os.closerange(3, 1024)
