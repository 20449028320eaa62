"""Whether the files at a database's path are still those that its connection has open.

SQLite goes on committing to a file that was deleted or replaced, and those commits vanish with the connection.
"""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import apsw

CHECKPOINT_PAGES = 3000
MAX_LOG_PAGES = 2 * CHECKPOINT_PAGES  # from here a commit waits for the checkpoint
PASSES = 3

_Stamp = tuple[int, ...]


def flush_fully(connection: apsw.Connection) -> None:
    """On macOS a plain fsync leaves pages in the drive's cache, from which a power cut takes them out of order."""
    connection.pragma("fullfsync", True)
    connection.pragma("checkpoint_fullfsync", True)


def _stamp(path: str, *, with_content: bool = False) -> _Stamp:
    """Empty if there is no such file."""
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_ino, *((status.st_size, status.st_mtime_ns) if with_content else ())


class FileGuard:
    """Only a checkpoint writes to the main file. All are made here, so any other change to it is foreign.

    A checkpoint waits for the disk twice, so a thread makes it, on a connection of its own. The log starts again
    only once all of it is copied, so the writer then copies what it has added meanwhile.
    """

    def __init__(self, connection: apsw.Connection) -> None:
        self._connection = connection
        self._path = connection.filename
        self._copier = apsw.Connection(self._path, flags=apsw.SQLITE_OPEN_READWRITE)
        self._copier.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        flush_fully(self._copier)
        self._thread = ThreadPoolExecutor(1, "checkpoint")
        self.copying: Future[None] | None = None
        for each in (connection, self._copier):
            each.pragma("schema_version")  # a first read, which opens the side files
        self._main = _stamp(self._path, with_content=True)
        self._side_files = {path: _stamp(path) for path in (connection.filename_wal, f"{self._path}-shm")}
        connection.set_wal_hook(self._after_commit)

    def holds(self) -> bool:
        return self._is_in_place(with_content=self.copying is None or self.copying.done())

    def _is_in_place(self, *, with_content: bool) -> bool:
        expected = self._main if with_content else self._main[:1]
        if _stamp(self._path, with_content=with_content) != expected:
            return False
        return all(_stamp(path) == stamp for path, stamp in self._side_files.items())

    def checkpoint(self, mode: int) -> None:
        if self.copying:
            self.copying.exception()  # waits; a fault that lasts is raised below
            self.copying = None
        self._copy(self._connection, mode)

    def finish_copying(self) -> None:
        with suppress(apsw.Error):  # every commit stands, and the next one tries again
            self.checkpoint(apsw.SQLITE_CHECKPOINT_PASSIVE)

    def _copy(self, connection: apsw.Connection, mode: int) -> None:
        # Or this log's pages would be written into somebody else's database.
        if not self._is_in_place(with_content=True):
            return
        try:
            connection.wal_checkpoint(mode=mode)
        finally:
            self._main = self._main[:1] + _stamp(self._path, with_content=True)[1:]

    def _copy_aside(self) -> None:
        # SQLite flushes the main file only in a pass that no commit overtakes, which a short later pass seldom is.
        for _ in range(PASSES):
            self._copy(self._copier, apsw.SQLITE_CHECKPOINT_PASSIVE)

    def _after_commit(self, _connection: apsw.Connection, _name: str, pages: int) -> int:
        if pages < CHECKPOINT_PAGES:
            if self.copying and self.copying.done():
                self.copying = None
        elif self.copying is None:
            self.copying = self._thread.submit(self._copy_aside)
        elif self.copying.done() or pages >= MAX_LOG_PAGES:
            self.finish_copying()
        return apsw.SQLITE_OK

    def stop(self) -> None:
        """No checkpoint is under way afterwards, and no commit starts one."""
        self._connection.set_wal_hook(None)
        self._thread.shutdown()
        self._copier.close()

    def let_go(self) -> None:
        """Before closing, so that this connection's log never meets the file that is now at the path."""
        self._connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        for path, stamp in self._side_files.items():
            if stamp and _stamp(path) == stamp:
                Path(path).unlink()
