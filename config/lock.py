"""The lock that makes one daemon the only writer. The kernel releases it when its holder dies.

A file beside it says where the holder listens, since a shell with other variables would look for the socket elsewhere.
"""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from reflectd.config.errors import ReflectdError

# `is_held` takes the lock for an instant, which must not turn a starting daemon away.
PATIENCE_S = 0.5


def _take(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def is_held(lock: Path) -> bool:
    try:
        with lock.open("rb") as file:
            return not _take(file.fileno(), fcntl.LOCK_SH)
    except OSError:
        return False


@contextmanager
def turns(directory: Path) -> Iterator[Callable[[], bool]]:
    """Gives a way to ask for the turn, which one caller at a time has and then keeps. It needs no room on the disk."""
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        yield lambda: _take(descriptor, fcntl.LOCK_EX)
    finally:
        os.close(descriptor)


def holder(lock: Path) -> str:
    """The process id that the last holder wrote down."""
    return lock.read_text(errors="replace").strip() or "unknown"


def announce(lock: Path, socket: Path | str = "") -> None:
    """For the holder. Without a socket, it is still starting."""
    with suppress(OSError):  # on a full disk, clients still find a socket that is in its usual place
        lock.with_suffix(".address").write_bytes(f"{os.getpid()}\n".encode() + os.fsencode(socket))


def announced(lock: Path) -> str | None:
    """The holder's socket. Empty while it is starting, and None if it has not said, as the first release never does."""
    with suppress(OSError):
        pid, _, socket = os.fsdecode(lock.with_suffix(".address").read_bytes()).partition("\n")
        return socket if pid == holder(lock) else None
    return None


@contextmanager
def holding(lock: Path) -> Iterator[None]:
    try:
        descriptor = os.open(lock, os.O_RDWR | os.O_CREAT, 0o600)
    except OSError as error:
        raise ReflectdError(f"Cannot write {lock}: {error.strerror}. Make its directory writable.") from error
    try:
        deadline = time.monotonic() + PATIENCE_S
        while not _take(descriptor, fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                raise ReflectdError(f"reflectd is already running (pid {holder(lock)}). `reflectd down` stops it.")
            time.sleep(0.02)
        os.pwrite(descriptor, f"{os.getpid():<10}\n".encode(), 0)
        announce(lock)
        yield
    finally:
        os.close(descriptor)
