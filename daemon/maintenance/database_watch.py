"""Noticing that the open database has been deleted, replaced or damaged, and restarting the daemon if so."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import apsw

from reflectd.daemon.maintenance.recovery import Recovery
from reflectd.store.db.database import Database, DisplacedDatabase


class DatabaseWatch:
    def __init__(
        self, database: Database, recovery: Recovery, lock: Path, restart: asyncio.Event, stop: Callable[[], None]
    ) -> None:
        self._database = database
        self._file_guard = database.file_guard()
        self._recovery = recovery
        self._lock = lock
        self._restart = restart
        self._stop = stop
        self._is_damaged = False

    def check(self) -> bool:
        """Whether the database is still in its place. If not, the daemon is restarted or stopped."""
        if self._file_guard.holds():
            return True
        if self._is_all_removed():
            self._stop()
        else:
            self._restart.set()
        return False

    def _is_all_removed(self) -> bool:
        """Whether the whole data directory was removed. The daemon then stops, instead of recreating it."""
        return not self._lock.exists()

    def note_damage(self) -> None:
        self._is_damaged = True
        self._restart.set()

    @contextmanager
    def checking_commits(self) -> Iterator[None]:
        """During the block, make every commit fail once the database file has been deleted or replaced."""
        self._database.connection.set_commit_hook(self._before_commit)
        try:
            yield
        finally:
            self._database.connection.set_commit_hook(None)

    def _before_commit(self) -> bool:
        if not self.check():
            raise DisplacedDatabase(
                f"The database {self._database.path} was deleted or replaced, so nothing was written. Try again."
            )
        return False

    def close(self) -> None:
        """Rescue a displaced database or set a damaged one aside.

        Call this before closing the connection, which may be the only way left to reach the records.
        """
        self._file_guard.stop()
        if not self._file_guard.holds():
            try:
                if not self._is_all_removed():
                    self._recovery.rescue(self._database)
            finally:
                self._file_guard.let_go()
        elif self._is_damaged:
            # It is kept as it was found.
            self._database.connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
            self._recovery.set_aside()
