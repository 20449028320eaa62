"""What must hold before an operation runs: current settings, a database in its place, and strengths as of today."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from reflectd.config.errors import ReflectdError
from reflectd.daemon.api.rpc import Reloading
from reflectd.daemon.maintenance.database_watch import DatabaseWatch
from reflectd.daemon.maintenance.deferred_work import settle
from reflectd.daemon.runtime.settings_watch import SettingsWatch
from reflectd.store.usage.strength_cache import StrengthCache

# These are how a person finds out what is wrong, so a broken settings file must not refuse them.
_DIAGNOSTIC = ("status/", "health/", "errors/")
# These show only counts and are polled during a first sync, so they recompute a limited number of strengths.
_COUNTS_ONLY = ("status/", "errors/", "devices/")
SETTLED_FOR_COUNTS = 100
# These do not wait for new settings that are themselves waiting for a long command to end.
_EVERYDAY = (*_DIAGNOSTIC, "lessons/", "review/", "projects/", "browse/", "stats/")
IDLE_CHECK_S = 0.5


class Preconditions:
    def __init__(
        self, strengths: StrengthCache, watch: SettingsWatch, database: DatabaseWatch, restart: asyncio.Event
    ) -> None:
        self._database = database
        self._strengths = strengths
        self._watch = watch
        self._restart = restart
        self._running = 0  # operations that began before the settings changed
        self._idle = asyncio.Event()
        self._idle.set()

    @asynccontextmanager
    async def admitting(self, operation: str) -> AsyncIterator[None]:
        await self._check(operation)
        is_counted = not self._watch.changed.is_set()
        self._count(is_counted)
        try:
            yield
        finally:
            self._count(-is_counted)

    def _count(self, change: int) -> None:
        self._running += change
        (self._idle.clear if self._running else self._idle.set)()

    async def becomes_idle(self) -> bool:
        """Whether, within a moment, no operation is running that a restart would cut off."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._idle.wait(), IDLE_CHECK_S)
        return not self._running

    async def _check(self, operation: str) -> None:
        if operation.startswith(("process/", "errors/badge")):
            return
        self._watch.check()
        self._refuse_before_restart(operation)
        if self._watch.problem and not operation.startswith(_DIAGNOSTIC):
            raise ReflectdError(self._watch.problem)
        if operation.startswith(_COUNTS_ONLY):
            await settle(self._strengths, SETTLED_FOR_COUNTS)
        elif not operation.startswith("health/"):
            await settle(self._strengths)
        # Settling takes time.
        self._refuse_before_restart(operation)

    def _refuse_before_restart(self, operation: str) -> None:
        must_wait = self._watch.changed.is_set() and not (self._running and operation.startswith(_EVERYDAY))
        if must_wait or not self._database.check() or self._restart.is_set():
            raise Reloading
