"""Daily backups, and backups on command."""

import asyncio
import re
from contextlib import closing
from pathlib import Path

import apsw

from reflectd.config.errors import ReflectdError
from reflectd.config.paths import make_private
from reflectd.daemon.runtime.jobs import JobResult
from reflectd.store import backups
from reflectd.store.days import iso_time
from reflectd.store.db.database import DamagedDatabase, Database
from reflectd.store.store import Store

KEPT = 5

# Strict, because a person may keep backups of their own in the same folder.
_AUTOMATIC = re.compile(r"\d{6}-\d{4}-\d\d-\d\d\.db")


def automatic_backups(folder: Path) -> list[Path]:
    """The daily backups, newest first. Ordered by the number in the name, since the clock may have been wrong."""
    return sorted((path for path in folder.glob("*.db") if _AUTOMATIC.fullmatch(path.name)), reverse=True)


class Backups:
    def __init__(self, store: Store, folder: Path) -> None:
        self._store = store
        self._database = store.database.path
        self._folder = folder
        # Without the lock, a backup begun before a `forget` could finish after the text was erased from the others.
        self._writing = asyncio.Lock()

    async def daily(self) -> JobResult[dict[str, int]]:
        if not any(log.ids(limit=1) for log in self._store.logs):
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

    async def write(self, target: Path, force: bool = False) -> int:
        return await asyncio.to_thread(self._write_checked, target, force)

    def _write_checked(self, target: Path, force: bool) -> int:
        if not target.parent.is_dir() or target.is_dir():
            raise ReflectdError(f"Cannot write {target}. Name a file in a directory that exists.")
        lost = self._lost_with(target) if target.exists() and target.stat().st_size else 0
        if lost is None:
            raise ReflectdError(f"{target} exists and is not a backup, so it was left alone. Name another file.")
        if lost and not force:
            raise ReflectdError(
                f"{target} is a backup with records that this machine lacks ({lost:,}), so it was left alone. "
                "`reflectd backup restore FILE` adds them here; --force replaces the file."
            )
        return backups.write_backup(self._database, target)

    def _lost_with(self, target: Path) -> int | None:
        """How many records would be lost by overwriting `target`. None if it is not a backup."""
        try:
            with closing(backups.open_backup(target)) as earlier:
                is_backup = earlier.connection.pragma("journal_mode") != "wal"
                return backups.records_only_in(earlier, self._database) if is_backup else None
        except ReflectdError:
            return None
        except apsw.Error as error:
            raise ReflectdError(f"{target} is a damaged backup, and was left alone. Move it away first.") from error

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
