"""One HTTP request over the daemon's socket.

Hooks run on every prompt, so this imports next to nothing: `socket` and `http.client` alone would triple their time.
"""

import _socket
import os

from reflectd.config.socket_path import socket_path


class DaemonDown(OSError):
    """Nothing listens on the socket, so the request was not sent."""


def _connected(path: str, timeout: float | None) -> _socket.socket:
    socket = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    socket.settimeout(timeout)
    try:
        # The short fallback path is in /tmp, where another user could have put a socket first.
        if os.stat(path).st_uid != os.getuid():
            raise PermissionError(path)
        socket.connect(path)
    except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError, PermissionError) as error:
        socket.close()
        raise DaemonDown(path) from error
    return socket


def _announced_socket() -> str | None:
    """That of the daemon which has this data, and was started with another XDG_STATE_HOME."""
    from reflectd.config import lock
    from reflectd.config.paths import Paths

    path = Paths.from_environment().lock
    return lock.announced(path) if lock.is_held(path) else None


class Connection:
    """The reply ends when the daemon closes the connection, as HTTP/1.0 has it."""

    def __init__(self, route: str, body: bytes, timeout: float | None, headers: str = "", path: str = "") -> None:
        self._buffer = bytearray()
        try:
            self._socket = _connected(path or socket_path(), timeout)
        except DaemonDown:
            if path or not (elsewhere := _announced_socket()):
                raise
            self._socket = _connected(elsewhere, timeout)
        head = f"POST {route} HTTP/1.0\r\nHost: localhost\r\nContent-Type: application/json\r\n{headers}"
        try:  # noqa: SIM105 (contextlib is slow to import)
            self._socket.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        except (BrokenPipeError, ConnectionResetError):
            pass  # the reply says why the daemon stopped reading

    def skip_head(self) -> None:
        while self.line().strip():
            pass

    def line(self) -> bytes:
        """Empty at the end of the reply."""
        searched = 0
        while (end := self._buffer.find(b"\n", searched)) < 0:
            searched = len(self._buffer)
            if not (data := self._socket.recv(1 << 16)):
                end = searched
                break
            self._buffer += data
        line = bytes(self._buffer[: end + 1])
        del self._buffer[: end + 1]
        return line

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
