"""Daily backups, backups on command, and restoring one as a union of records."""

import asyncio
import re
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import apsw
import msgspec

from reflectd.config.errors import ReflectdError
from reflectd.config.paths import make_private
from reflectd.daemon.runtime.jobs import JobResult
from reflectd.store import backups
from reflectd.store.days import iso_time
from reflectd.store.db.database import DamagedDatabase, Database
from reflectd.store.db.key_value import KeyValueStore
from reflectd.store.store import Store
from reflectd.sync.service import SyncService

KEPT = 5
RESTORED_PER_STEP = 25

# Strict, because a person may keep backups of their own in the same folder.
_AUTOMATIC = re.compile(r"\d{6}-\d{4}-\d\d-\d\d\.db")


@dataclass
class Restored:
    added: int = 0
    known: int = 0  # held already, or erased since
    unreadable: int = 0


def automatic_backups(folder: Path) -> list[Path]:
    """Most recently made first. By the file's number, since the clock may have been wrong."""
    return sorted((path for path in folder.glob("*.db") if _AUTOMATIC.fullmatch(path.name)), reverse=True)


class Backups:
    def __init__(self, store: Store, mesh: SyncService, folder: Path) -> None:
        self._store = store
        self._database = store.database.path
        self._mesh = mesh
        self._folder = folder
        # Or a backup that began before a `forget` could land after its text was erased from the others.
        self._writing = asyncio.Lock()

    async def daily(self) -> JobResult:
        if not self._store.log.ids(limit=1):
            return JobResult(False)
        async with self._writing:
            return JobResult(True, {"records": await asyncio.to_thread(self._rotate, self._store.clock())})

    def _rotate(self, now: float) -> int:
        # A damaged database must not push the last good backups out.
        with closing(Database.open_reader(self._database)) as reader:
            if damage := reader.damage():
                raise DamagedDatabase.at(reader.path, damage)
        make_private(self._folder)
        earlier = automatic_backups(self._folder)
        number = int(earlier[0].name.partition("-")[0]) + 1 if earlier else 1
        records = backups.write_backup(self._database, self._folder / f"{number:06}-{iso_time(now)[:10]}.db")
        for old in earlier[KEPT - 1 :]:
            old.unlink()
        return records

    async def write(self, target: Path) -> int:
        return await asyncio.to_thread(self._write_checked, target)

    def _write_checked(self, target: Path) -> int:
        if not target.parent.is_dir() or target.is_dir():
            raise ReflectdError(f"Cannot write {target}. Name a file in a directory that exists.")
        if target.exists() and target.stat().st_size:
            try:
                with closing(backups.open_backup(target)) as earlier:
                    is_backup = earlier.connection.pragma("journal_mode") != "wal"
            except ReflectdError:
                is_backup = False
            if not is_backup:
                raise ReflectdError(f"{target} exists and is not a backup, so it was left alone. Name another file.")
        return backups.write_backup(self._database, target)

    async def erase_forgotten(self) -> None:
        async with self._writing:
            await asyncio.to_thread(self._erase_forgotten)

    def _erase_forgotten(self) -> None:
        for leftover in self._folder.glob(f"*{backups.PARTIAL}*"):
            leftover.unlink()
        for backup in automatic_backups(self._folder):
            try:
                backups.erase_forgotten(self._database, backup)
            except DamagedDatabase:
                backup.unlink()  # it could not be restored, and may still hold the text

    async def restore(self, source: Path) -> Restored:
        """Add what the file holds and this store lacks. No tombstone is undone, and the key stays."""
        restored = Restored()
        with closing(backups.open_backup(source)) as backup:
            with suppress(apsw.Error, msgspec.DecodeError, UnicodeDecodeError):
                self._mesh.adopt(KeyValueStore(backup))
            salvage = backups.Salvage(backup)
            records = salvage.records()
            waiting: list[bytes] = []
            while batch := list(islice(records, RESTORED_PER_STEP)):
                waiting += self._admit(batch, restored)
                await asyncio.sleep(0)
            # Their authors may have been introduced by later records.
            restored.unreadable += len(self._admit(waiting, restored)) + salvage.unreadable
        return restored

    def _admit(self, records: list[bytes], restored: Restored) -> list[bytes]:
        admission = self._mesh.admit(records)
        restored.added += len(admission.added)
        restored.known += admission.known
        restored.unreadable += len(admission.refused)
        return [record.encode() for record in admission.unknown_author]
