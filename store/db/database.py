"""The SQLite connection and its transactions. One thread uses it; other threads open a reader."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import apsw
import msgspec

from reflectd.config.errors import ReflectdError
from reflectd.store.db import migrations
from reflectd.store.db.file_guard import FileGuard, flush_fully

BUSY_TIMEOUT_MS = 2000
MAX_WAL_BYTES = 16 << 20

logger = logging.getLogger(__name__)


class DamagedDatabase(ReflectdError):
    """The file is reflectd's, or was, but SQLite cannot read it."""

    path: Path | None = None

    @classmethod
    def at(cls, path: Path | None, damage: object) -> "DamagedDatabase":
        error = cls(
            f"The database {path} is damaged ({damage}). "
            "`reflectd down` and `reflectd up` set it aside and fill a new one from backups and peers."
        )
        error.path = path
        return error


class DisplacedDatabase(ReflectdError):
    """The file that is open is no longer the one at its path."""


# A write was refused for a reason that lies outside reflectd.
UNWRITABLE = (apsw.FullError, apsw.IOError, apsw.ReadOnlyError, apsw.BusyError, DisplacedDatabase)


def check_writable(path: Path) -> None:
    """Before any connection: SQLite would open it for reading, and leave side files that are read-only too."""
    for each in (path, path.resolve().parent):
        if each.exists() and not os.access(each, os.W_OK):
            raise ReflectdError(f"Cannot use the database {path}: {each} is read-only. Make it writable.")


def as_array(values: Iterable[object]) -> str:
    """One parameter for `IN (SELECT value FROM json_each(?))`."""
    return msgspec.json.encode(list(values)).decode()


@dataclass
class Attempt:
    was_skipped: bool = False


class Database:
    def __init__(self, connection: apsw.Connection) -> None:
        self.connection = connection
        self.rollbacks = 0  # for caches of what a transaction wrote
        self._committed: list[Callable[[], None]] = []
        self._file_guard: FileGuard | None = None

    @classmethod
    def open(cls, path: Path | None) -> "Database":
        """Open and migrate the file; with no path, a database in memory."""
        if path is not None and not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(mode=0o600)
        with cls._opening(path, apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_CREATE) as connection:
            version = migrations.check_ownership(connection)
            connection.pragma("journal_mode", "wal")
            # A commit survives a kill. A power cut may lose the last ones, but corrupts nothing.
            connection.pragma("synchronous", "normal")
            flush_fully(connection)
            connection.pragma("secure_delete", True)
            # Or a nested transaction would copy each page that it changes to a temporary file.
            connection.pragma("temp_store", "memory")
            connection.pragma("journal_size_limit", MAX_WAL_BYTES)
            migrations.migrate(connection, version)
        return cls(connection)

    @classmethod
    def open_reader(cls, path: Path) -> "Database":
        with cls._opening(path, apsw.SQLITE_OPEN_READONLY) as connection:
            migrations.check_ownership(connection)
        return cls(connection)

    @staticmethod
    @contextmanager
    def _opening(path: Path | None, flags: int) -> Iterator[apsw.Connection]:
        try:
            connection = apsw.Connection(str(path or ":memory:"), flags=flags)
            try:
                connection.set_busy_timeout(BUSY_TIMEOUT_MS)
                yield connection
            except BaseException:
                connection.close()
                raise
        except apsw.Error as error:
            raise explain(error, path) from error

    @property
    def path(self) -> Path:
        return Path(self.connection.filename)

    def file_guard(self) -> FileGuard:
        """For the one connection that writes to the file."""
        self._file_guard = self._file_guard or FileGuard(self.connection)
        return self._file_guard

    def empty_log(self) -> bool:
        """Truncate the write-ahead log. False, at once, if a reader is in the way."""
        self.connection.set_busy_timeout(0)
        try:
            if self._file_guard:
                self._file_guard.checkpoint(apsw.SQLITE_CHECKPOINT_TRUNCATE)
            else:
                self.connection.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
        except apsw.BusyError:
            return False
        finally:
            self.connection.set_busy_timeout(BUSY_TIMEOUT_MS)
        return True

    def damage(self) -> str | None:
        """The first fault that SQLite's own check finds. It reads the whole file."""
        try:
            verdict: str = self.value("PRAGMA quick_check(1)")
        except (apsw.CorruptError, apsw.NotADBError, apsw.SQLError, UnicodeDecodeError) as error:
            return str(error)
        return None if verdict == "ok" else " ".join(verdict.split())

    def close(self) -> None:
        self.connection.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. May be nested; never await inside one."""
        mark = len(self._committed)
        try:
            with self.connection:
                yield
        except BaseException:
            del self._committed[mark:]
            self.rollbacks += 1
            raise
        if not self.connection.in_transaction:
            callbacks, self._committed = self._committed, []
            for callback in callbacks:
                try:
                    callback()
                except Exception:
                    # The write is durable, so its caller must not be told that it failed.
                    logger.exception("a listener failed after a commit")

    @contextmanager
    def bookkeeping(self) -> Iterator[Attempt]:
        """A transaction that a reader makes on its way. If it cannot be written, the reader still gets an answer."""
        attempt, is_nested = Attempt(), self.connection.in_transaction
        try:
            with self.transaction():
                yield attempt
        except UNWRITABLE as error:
            if is_nested:
                raise
            attempt.was_skipped = True
            logger.warning("bookkeeping was skipped: %s", error)

    def after_commit(self, callback: Callable[[], None]) -> None:
        if self.connection.in_transaction:
            self._committed.append(callback)
        else:
            callback()

    def run(self, sql: str, *parameters: Any) -> int:
        """Execute a statement, and give the number of rows that it changed."""
        self.connection.execute(sql, parameters)
        return self.connection.changes()

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self.connection.executemany(sql, rows)

    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        return self.connection.execute(sql, parameters).fetchall()

    def row(self, sql: str, *parameters: Any) -> Any:
        found = self.rows(sql, *parameters)
        return found[0] if found else None

    def column(self, sql: str, *parameters: Any) -> list[Any]:
        return [row[0] for row in self.connection.execute(sql, parameters)]

    def value(self, sql: str, *parameters: Any) -> Any:
        row = self.row(sql, *parameters)
        return row[0] if row else None


def explain(error: apsw.Error, path: Path | None) -> ReflectdError:
    """SQLite's failure, with what to do about it."""
    if isinstance(error, apsw.CorruptError | apsw.NotADBError):
        return DamagedDatabase.at(path, error)
    remedies = {
        apsw.FullError: "Free some disk space and try again.",
        apsw.ReadOnlyError: "Make it and its directory writable, then restart reflectd.",
        apsw.CantOpenError: "Check that it is a file, and that it and its directory are writable.",
        apsw.BusyError: "Close the other program that is writing to it.",
    }
    remedy = remedies.get(type(error), "Check the disk and its free space, then run `reflectd doctor`.")
    return ReflectdError(f"Cannot use the database {path}: {error}. {remedy}")
