"""Noticing that the settings file has changed, so that nobody has to restart the daemon."""

import asyncio

from reflectd.config.errors import ReflectdError
from reflectd.config.loading import load_settings, settings_file
from reflectd.config.paths import Paths


class SettingsWatch:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self.file = settings_file(paths)
        self._seen = self._stamp()
        self.loaded = load_settings(paths)
        self.problem: str | None = None  # why the file as it is now cannot be used
        self.changed = asyncio.Event()

    def _stamp(self) -> tuple[int, int, int] | None:
        try:
            status = self.file.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    def check(self) -> None:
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
