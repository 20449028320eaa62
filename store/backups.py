"""Backup files: reflectd databases that hold the records, and nothing that can be derived from them.

Each function opens its own connections, so it may run in a thread.
"""

import os
import secrets
from collections.abc import Container, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path

import apsw

from reflectd.config.errors import ReflectdError
from reflectd.store.db import migrations
from reflectd.store.db.database import BUSY_TIMEOUT_MS, DamagedDatabase, Database, explain
from reflectd.store.db.file_guard import flush_fully
from reflectd.store.log.ledger import Topic
from reflectd.store.log.records import BadRecord, Kind, Record
from reflectd.store.model.ids import FAMILY_DIGITS

PARTIAL = ".partial"
SHARED, LOCAL = TABLES = ("records", "local_records")
# What a backup needs of the key-value table: which key wrote it.
_KEPT_MEMO = "sync.device"
_MAX_GAP = 100_000  # unreadable row numbers in a row, after which a damaged file is given up


@contextmanager
def _beside(backup: Path, database: Path) -> Iterator[apsw.Connection]:
    """A connection to the backup, with the live database attached as `live`."""
    try:
        flags = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_URI
        with closing(apsw.Connection(str(backup), flags=flags)) as connection:
            connection.set_busy_timeout(BUSY_TIMEOUT_MS)
            connection.pragma("secure_delete", True)
            flush_fully(connection)
            migrations.migrate(connection, migrations.check_ownership(connection))
            connection.execute("ATTACH ? AS live", (f"{database.absolute().as_uri()}?mode=ro",))
            with connection:
                yield connection
    except apsw.Error as error:
        raise explain(error, backup) from error


def write_backup(database: Path, target: Path) -> int:
    """Gives the number of records. The target appears only when it is whole."""
    partial = target.with_name(f".{secrets.token_hex(8)}{PARTIAL}")
    records = 0
    try:
        partial.touch(mode=0o600, exist_ok=False)
        with _beside(partial, database) as connection:
            for table in TABLES:
                connection.execute(f"INSERT INTO main.{table} SELECT * FROM live.{table} ORDER BY id")
                records += connection.changes()
            connection.execute("INSERT INTO main.memo SELECT * FROM live.memo WHERE key = ?", (_KEPT_MEMO,))
        os.replace(partial, target)
    finally:
        partial.unlink(missing_ok=True)
    return records


def records_only_in(backup: Database, database: Path) -> int:
    """How many of its records the live database neither holds nor has erased or replaced."""
    with closing(Database.open_reader(database)) as live:
        live.run("ATTACH ? AS old", str(backup.path))
        sql = """SELECT count(*) FROM old.{} AS r WHERE kind != ?1
                 AND NOT EXISTS (SELECT 1 FROM main.both_logs WHERE id = r.id)
                 AND NOT EXISTS (SELECT 1 FROM main.replaced WHERE id = r.id)
                 AND NOT EXISTS (SELECT 1 FROM main.local_replaced WHERE id = r.id)
                 AND NOT (kind = ?2 AND EXISTS (SELECT 1 FROM main.both_ledgers WHERE
                     (kind = ?3 AND subject = substr(lower(hex(r.document)), 1, ?4))
                     OR (kind = ?5 AND subject = lower(hex(r.document)))))"""
        given = Kind.MEMBERSHIP, Kind.LESSON, Topic.FORGET, FAMILY_DIGITS, Topic.PURGE
        return sum(live.value(sql.format(table), *given) for table in TABLES if _has(backup, table))


def _has(database: Database, table: str) -> bool:
    """Format 1 has no local log."""
    try:
        return table == SHARED or database.connection.pragma("user_version") != 1
    except apsw.Error:
        return True  # reading it will count the damage


def write_salvage(database: Database, target: Path) -> None:
    """A backup of what an open connection can still read, whatever has become of its file."""
    partial = target.with_name(target.name + PARTIAL)
    partial.unlink(missing_ok=True)
    with closing(Database.open(partial)) as backup:
        backup.connection.pragma("journal_mode", "delete")
        with backup.transaction():
            for table, data in ((log, data) for log in TABLES for data in Salvage(database, log).records()):
                with suppress(BadRecord):
                    record = Record.decode(data)
                    row = (record.id, record.header.kind, record.header.document, record.header.author, data)
                    backup.run(f"INSERT OR IGNORE INTO {table} VALUES (?, ?, ?, ?, ?)", *row)
            with suppress(apsw.Error):
                key_values = database.rows("SELECT * FROM memo WHERE key = ?", _KEPT_MEMO)
                backup.run_many("INSERT INTO memo VALUES (?, ?)", key_values)
    os.replace(partial, target)


def erase_forgotten(database: Path, backup: Path) -> None:
    """Take forgotten lessons out of a backup, and put their tombstones in."""
    with _beside(backup, database) as connection:
        for table in TABLES:
            connection.execute(
                f"""DELETE FROM main.{table} WHERE kind = ?
                    AND substr(lower(hex(document)), 1, ?) IN (SELECT subject FROM live.both_ledgers WHERE kind = ?)
                    AND id NOT IN (SELECT id FROM live.{table})""",
                (Kind.LESSON, FAMILY_DIGITS, Topic.FORGET),
            )
            # With the membership, without which a tombstone's author might be a stranger.
            sql = f"INSERT OR IGNORE INTO main.{table} SELECT * FROM live.{table} WHERE id < ?"
            connection.execute(sql, (bytes([Kind.LEDGER + 1]),))


def open_backup(path: Path) -> Database:
    """A backup, or any database of reflectd's, for reading."""
    if not path.is_file():
        raise ReflectdError(f"{path} is not a file. Name one that `reflectd backup` wrote.")
    try:
        backup = Database.open_reader(path)
    except DamagedDatabase as error:
        raise ReflectdError(f"{path} is not a reflectd backup, or it is damaged. Try another one.") from error
    if not backup.connection.pragma("application_id"):
        backup.close()
        raise ReflectdError(f"{path} is empty. Name a file that `reflectd backup` wrote.")
    return backup


class Salvage:
    """The records of one log of a database that may be damaged, in the order in which a store can take them."""

    def __init__(self, database: Database, table: str = SHARED) -> None:
        self._db = database
        self._table = table
        self.unreadable = 0

    @cached_property
    def rows(self) -> list[tuple[bytes, int]]:
        """Each record's id and row. The first use reads the whole file."""
        return sorted(self._rows()) if _has(self._db, self._table) else []

    def records(self, kinds: Container[int] = range(256)) -> Iterator[bytes]:
        for number in (number for record_id, number in self.rows if record_id and record_id[0] in kinds):
            try:
                if isinstance(data := self._db.value(f"SELECT data FROM {self._table} WHERE rowid = ?", number), bytes):
                    yield data
            except apsw.Error:
                self.unreadable += 1

    def _rows(self) -> Iterator[tuple[bytes, int]]:
        # By row number, not by the index: one bad page then costs only the rows on it.
        number = gap = 0
        sql = f"SELECT id, rowid FROM {self._table} WHERE rowid > ? ORDER BY rowid LIMIT 1"
        while gap < _MAX_GAP:
            try:
                row = self._db.row(sql, number)
            except (apsw.Error, UnicodeDecodeError):
                self.unreadable += not gap
                number, gap = number + 1, gap + 1
                continue
            if row is None or row[1] <= number:
                return
            number, gap = row[1], 0
            if isinstance(row[0], bytes):
                yield row
