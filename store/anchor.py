"""Whether the files at a database's path are still those that its connection has open.

SQLite goes on committing to a file that was deleted or replaced, and those commits vanish with the connection.
"""

import os
from contextlib import suppress
from pathlib import Path

import apsw

_Stamp = tuple[int, ...] | None


def _stamp(path: str, *, with_content: bool = False) -> _Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, *((status.st_size, status.st_mtime_ns) if with_content else ())


class Anchor:
    """Only a checkpoint writes to the main file. All are made here, so any other change to it is foreign."""

    def __init__(self, connection: apsw.Connection) -> None:
        self._connection = connection
        self._path = connection.filename
        self._checkpoint_pages: int = connection.pragma("wal_autocheckpoint")
        connection.pragma("schema_version")  # a first read, which creates the side files
        self._main = _stamp(self._path, with_content=True)
        self._side_files = {path: _stamp(path) for path in (connection.filename_wal, f"{self._path}-shm")}
        connection.set_wal_hook(self._after_commit)

    def holds(self) -> bool:
        return _stamp(self._path, with_content=True) == self._main and all(
            _stamp(path) == stamp for path, stamp in self._side_files.items()
        )

    def checkpoint(self, mode: int) -> None:
        # Or this log's pages would be written into somebody else's database.
        if self.holds():
            try:
                self._connection.wal_checkpoint(mode=mode)
            finally:
                self._main = _stamp(self._path, with_content=True)

    def _after_commit(self, _connection: apsw.Connection, _name: str, pages: int) -> int:
        if 0 < self._checkpoint_pages <= pages:
            with suppress(apsw.Error):  # the commit stands, and the next one tries again
                self.checkpoint(apsw.SQLITE_CHECKPOINT_PASSIVE)
        return apsw.SQLITE_OK

    def let_go(self) -> None:
        """Before closing, so that this connection's log never meets the file that is now at the path."""
        self._connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        for path, stamp in self._side_files.items():
            if stamp and _stamp(path) == stamp:
                Path(path).unlink()
