"""What must hold before an operation runs: current settings, and strengths as of today."""

from reflectd.config.errors import ReflectdError
from reflectd.daemon.api.rpc import Reloading
from reflectd.daemon.settings_watch import SettingsWatch
from reflectd.daemon.upkeep import settle
from reflectd.store.store import Store

# These are how a person finds out what is wrong, so a broken settings file must not refuse them.
_DIAGNOSTIC = ("status/", "health/", "errors/")


class RequestGuard:
    def __init__(self, store: Store, watch: SettingsWatch) -> None:
        self._store = store
        self._watch = watch

    async def check(self, operation: str) -> None:
        if operation.startswith(("process/", "errors/badge")):
            return
        self._watch.check()
        if self._watch.changed.is_set():
            raise Reloading
        if self._watch.problem and not operation.startswith(_DIAGNOSTIC):
            raise ReflectdError(self._watch.problem)
        if not operation.startswith("health/"):
            await settle(self._store)
