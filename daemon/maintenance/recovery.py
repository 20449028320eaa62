"""Recovering from a database that is damaged, or was deleted or replaced while open.

A damaged database is set aside, never overwritten, and a new one is filled from whatever can still be read. A deleted
or replaced one has its records rescued, and added to whatever takes its place.
"""

from contextlib import closing, suppress
from pathlib import Path

from reflectd.config.errors import ReflectdError
from reflectd.config.files import write_atomically
from reflectd.config.paths import Paths
from reflectd.daemon.maintenance.backups import automatic_backups
from reflectd.daemon.maintenance.restoring import Restorer
from reflectd.daemon.runtime.error_reporting import ErrorReporter
from reflectd.store.backups import write_salvage
from reflectd.store.db.database import DamagedDatabase, Database, check_writable

_SET_ASIDE = ".damaged-"


def set_aside_copies(database: Path) -> list[Path]:
    found = database.parent.glob(f"*{_SET_ASIDE}*")
    return sorted(path for path in found if path.name.startswith(database.name) and path.name[-1].isdigit())


class Recovery:
    def __init__(self, paths: Paths, database: Path) -> None:
        self._paths = paths
        self._database = database
        # Written first and removed last, so that a kill in between only repeats the refill.
        self._pending = database.with_name(f"{database.name}.refill")
        self._rescued = database.with_name(f"{database.name}.rescued")

    def set_aside_if_damaged(self) -> None:
        """Check the whole file. Call this before the store is opened."""
        check_writable(self._database)
        if self._is_damaged():
            self.set_aside()

    def set_aside(self) -> None:
        number = len(set_aside_copies(self._database)) + 1
        while (copy := Path(f"{self._database}{_SET_ASIDE}{number}")).exists():
            number += 1
        write_atomically(self._pending, copy.name.encode())
        # The log goes first: it must never meet a new database.
        for suffix in ("-wal", "-shm", ""):
            with suppress(FileNotFoundError):
                Path(f"{self._database}{suffix}").rename(f"{copy}{suffix}")

    def _is_damaged(self) -> bool:
        if not self._database.is_file():
            return False
        has_backups = bool(automatic_backups(self._paths.backups))
        if not self._database.stat().st_size:
            return has_backups
        try:
            with closing(Database.open_reader(self._database)) as reader:
                return reader.damage() is not None
        except DamagedDatabase as error:
            if self._database != self._paths.database() and not has_backups:
                raise ReflectdError(
                    f"{self._database} is not a database that reflectd can read, so it was left untouched. "
                    "Correct core.lessons_db, or move the file away."
                ) from error
            return True

    def rescue(self, displaced: Database) -> None:
        write_salvage(displaced, self._rescued)

    async def refill(self, restorer: Restorer, reporter: ErrorReporter) -> None:
        """Add the records of a rescued or set-aside database, and of the backups, to the new one."""
        if self._rescued.exists():
            await self._add_rescued(restorer, reporter)
        if self._pending.exists():
            await self._add_readable(restorer, reporter)

    async def _add_rescued(self, restorer: Restorer, reporter: ErrorReporter) -> None:
        added = await _restore_all(restorer, self._rescued, *automatic_backups(self._paths.backups))
        reporter.report(
            "store",
            "displaced_database",
            f"{self._database} was deleted, replaced or changed while reflectd was running, and {added:,} records "
            "were put back. Run `reflectd down` before you touch that file.",
        )
        self._rescued.unlink()

    async def _add_readable(self, restorer: Restorer, reporter: ErrorReporter) -> None:
        copy = self._database.with_name(self._pending.read_text())
        added = await _restore_all(restorer, copy, *automatic_backups(self._paths.backups))
        reporter.report(
            "store",
            "damaged_database",
            f"The database was damaged and is kept as {copy}. {added:,} records were recovered from it and from the "
            "backups, and paired machines will send the rest. Delete that file once nothing is missing.",
        )
        self._pending.unlink()


async def _restore_all(restorer: Restorer, *sources: Path) -> int:
    added = 0
    for source in sources:
        with suppress(ReflectdError):
            added += (await restorer.restore(source)).added
    return added
