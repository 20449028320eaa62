"""The daemon's Unix socket.

It stays open while the daemon is rebuilt for new settings, so that requests queue up instead of failing. If its file is
deleted, it is bound again.
"""

import os
import socket
from contextlib import suppress
from pathlib import Path

from reflectd.config import lock
from reflectd.config.errors import ReflectdError
from reflectd.config.paths import Paths, make_private

BACKLOG = 512


class UnixSocket:
    def __init__(self, paths: Paths) -> None:
        self.path = paths.socket
        self._lock = paths.lock
        self._bound: tuple[socket.socket, os.stat_result] | None = None

    @property
    def is_missing(self) -> bool:
        """Whether the socket file must be bound again. Not if the lock file is gone too, as after an uninstall."""
        return not os.path.lexists(self.path) and self._lock.exists()

    def listening(self) -> socket.socket:
        """A duplicate of the listening socket, which the caller may close."""
        if self._bound is None or self.is_missing:
            self.close()
            self._bound = self._bind()
            lock.announce(self._lock, self.path)
        return self._bound[0].dup()

    def _bind(self) -> tuple[socket.socket, os.stat_result]:
        make_private(self.path.parent)
        # The lock is held, so a socket that is already there belongs to a daemon that died.
        self.path.unlink(missing_ok=True)
        listener = socket.socket(socket.AF_UNIX)
        try:
            listener.bind(str(self.path))
            listener.listen(BACKLOG)
            return listener, self.path.stat()
        except OSError as error:
            listener.close()
            raise ReflectdError(
                f"Cannot listen on {self.path}: {error.strerror}. Set REFLECTD_HOME elsewhere."
            ) from error

    def close(self) -> None:
        if self._bound:
            (listener, status), self._bound = self._bound, None
            # If the directory was removed meanwhile, the socket that is there now is another daemon's.
            with listener, suppress(FileNotFoundError):
                if os.path.samestat(status, self.path.stat()):
                    self.path.unlink()
                    if self.path.parent.parent == Path("/tmp"):
                        self.path.parent.rmdir()
