"""Keeping projects on this machine, and sharing them again."""

from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

import msgspec

from reflectd.config.errors import ReflectdError
from reflectd.config.files import write_atomically
from reflectd.store.store import Store


class LocalProjects:
    """The ids of local projects are kept in a file as well as in the store.

    A lost store is refilled from history, and would otherwise share those projects' lessons.
    """

    def __init__(self, store: Store, file: Path, was_ever_paired: Callable[[], bool]) -> None:
        self._store = store
        self._file = file
        self._was_ever_paired = was_ever_paired
        self._saved: set[str] = set()

    def load(self) -> None:
        """Mark the projects in the file as local. Call this before anything is written to the store."""
        try:
            with suppress(FileNotFoundError):
                self._saved = msgspec.json.decode(self._file.read_bytes(), type=set[str])
        except (OSError, msgspec.DecodeError) as error:
            raise ReflectdError(
                f"Cannot read {self._file}, which lists the local projects: {error}. Delete it, then check them with "
                "`reflectd projects`."
            ) from error
        for project in self._saved:
            if not self._store.projects.is_local(project):
                self._store.projects.set_local(project, True)

    async def save(self) -> None:
        projects = self._store.projects
        self._write({each for project in projects.local() for each in projects.spellings(project)})

    def _write(self, projects: set[str]) -> None:
        if projects != self._saved:
            write_atomically(self._file, msgspec.json.encode(sorted(projects)), mode=0o600)
            self._saved = projects

    def keep(self, projects: Collection[str]) -> None:
        """Make these projects local. On a device that was never paired, their existing lessons become local too."""
        store = self._store
        self._write(self._saved.union(*map(store.projects.spellings, projects)))
        with store.database.transaction():
            for project in projects:
                store.projects.set_local(project, True)
            self.withdraw()

    def withdraw(self) -> None:
        """Move local projects' records out of the shared log, unless this device was ever paired.

        This is also called just before pairing, since an alias may have joined a shared project to a local one.
        """
        if (local := self._store.projects.local()) and not self._was_ever_paired():
            self._store.withdrawal.run(local)

    def share(self, project: str) -> None:
        self._write(self._saved.difference(self._store.projects.spellings(project)))
        if self._store.projects.is_local(project):
            self._store.projects.set_local(project, False)
