"""A damaged database is set aside, never overwritten, and a new one is filled from whatever can still be read."""

from contextlib import closing, suppress
from pathlib import Path

from reflectd.config.errors import ReflectdError
from reflectd.config.files import write_atomically
from reflectd.config.paths import Paths
from reflectd.daemon.backups import Backups, automatic_backups
from reflectd.daemon.failures import Failures
from reflectd.store.database import DamagedDatabase, Database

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

    def set_aside_if_damaged(self) -> None:
        """Before the store is opened. Reads the whole file."""
        if not self._is_damaged():
            return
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

    async def refill(self, backups: Backups, failures: Failures) -> None:
        if not self._pending.exists():
            return
        copy = self._database.with_name(self._pending.read_text())
        added = 0
        for source in (copy, *automatic_backups(self._paths.backups)):
            with suppress(ReflectdError):
                added += (await backups.restore(source)).added
        failures.report(
            "store",
            "damaged_database",
            f"The database was damaged and is kept as {copy}. {added:,} records were recovered from it and from the "
            "backups, and paired machines will send the rest. Delete that file once nothing is missing.",
        )
        self._pending.unlink()
