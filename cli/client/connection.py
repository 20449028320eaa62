"""One HTTP request over the daemon's socket.

Hooks run on every prompt, so this imports next to nothing: `socket` and `http.client` alone would triple their time.
"""

import _socket
import os

from reflectd.config.socket_path import socket_path


class DaemonDown(OSError):
    """Nothing listens on the socket, so the request was not sent."""


class Connection:
    """The reply ends when the daemon closes the connection, as HTTP/1.0 has it."""

    def __init__(self, route: str, body: bytes, timeout: float | None, headers: str = "", path: str = "") -> None:
        path = path or socket_path()
        self._socket = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
        self._socket.settimeout(timeout)
        self._buffer = bytearray()
        try:
            # The short fallback path is in /tmp, where another user could have put a socket first.
            if os.stat(path).st_uid != os.getuid():
                raise PermissionError(path)
            self._socket.connect(path)
        except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError, PermissionError) as error:
            self.close()
            raise DaemonDown(path) from error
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
