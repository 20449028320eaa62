"""What must hold before an operation runs: current settings, a database in its place, and strengths as of today."""

from reflectd.config.errors import ReflectdError
from reflectd.daemon.api.rpc import Reloading
from reflectd.daemon.maintenance.database_watch import DatabaseWatch
from reflectd.daemon.maintenance.deferred_work import settle
from reflectd.daemon.runtime.settings_watch import SettingsWatch
from reflectd.store.store import Store

# These are how a person finds out what is wrong, so a broken settings file must not refuse them.
_DIAGNOSTIC = ("status/", "health/", "errors/")
# These show counts at most, and are asked during a first sync, so in a large store they leave the rest to the upkeep.
_AT_A_GLANCE = ("status/", "errors/", "devices/")
SETTLED_FOR_A_GLANCE = 100


class Preconditions:
    def __init__(self, store: Store, watch: SettingsWatch, database: DatabaseWatch) -> None:
        self._database = database
        self._store = store
        self._watch = watch

    async def check(self, operation: str) -> None:
        if operation.startswith(("process/", "errors/badge")):
            return
        self._watch.check()
        if not self._database.check() or self._watch.changed.is_set():
            raise Reloading
        if self._watch.problem and not operation.startswith(_DIAGNOSTIC):
            raise ReflectdError(self._watch.problem)
        if operation.startswith(_AT_A_GLANCE):
            await settle(self._store, SETTLED_FOR_A_GLANCE)
        elif not operation.startswith("health/"):
            await settle(self._store)
