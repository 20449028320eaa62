"""Noticing that the settings file has changed, so that nobody has to restart the daemon."""

import asyncio

from reflectd.config.errors import ReflectdError
from reflectd.config.loading import load_settings, settings_file
from reflectd.config.paths import Paths
from reflectd.config.settings import LoadedSettings


class SettingsWatch:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self.file = settings_file(paths)
        self._seen = self._stamp()
        self.loaded = load_settings(paths)
        self.in_use: LoadedSettings | None = None  # the last settings with which the daemon started successfully
        self.problem: str | None = None  # why the file as it is now cannot be used
        self.changed = asyncio.Event()

    def _stamp(self) -> tuple[int, int, int] | None:
        try:
            status = self.file.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    def check(self) -> None:
        """Reload the file if it has changed, and set `changed` if the daemon should be rebuilt."""
        if (stamp := self._stamp()) == self._seen:
            return
        self._seen = stamp
        try:
            loaded = load_settings(self._paths)
        except ReflectdError as error:
            self.problem = str(error)
            return
        self.problem, had_problem = None, self.problem is not None
        if loaded != self.loaded or had_problem:
            self.loaded = loaded
            self.changed.set()

    def take(self) -> LoadedSettings:
        """The settings to build the daemon with. Clears `changed`."""
        self.changed.clear()
        return self.loaded

    def go_back(self, error: Exception) -> bool:
        """Fall back to the settings in use after the new ones have failed.

        False if there is nothing to fall back to.
        """
        if self.in_use is None or self.in_use == self.loaded:
            return False
        self.loaded = self.in_use
        self.problem = (
            f"The settings in {self.file} cannot be used, so the earlier ones stay until you save it again. {error}"
        )
        return True
