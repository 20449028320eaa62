"""What `status` and `doctor` show, and stopping the daemon."""

import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from reflectd import __version__
from reflectd.config import routes
from reflectd.config.checks import CheckResult
from reflectd.config.replies.status import FeatureStatusJson, FindingJson, ProcessJson, RunJson, StatusJson
from reflectd.daemon.api.operations.devices import device_json, former_json, peer_json
from reflectd.daemon.api.rpc import Endpoint
from reflectd.daemon.maintenance.health_checks import rebuild
from reflectd.daemon.runtime.scheduler import Scheduler
from reflectd.daemon.runtime.settings_watch import SettingsWatch
from reflectd.store.days import iso_time
from reflectd.store.store import Store
from reflectd.store.usage.strength_cache import Status
from reflectd.sync.service import SyncService

RECENT_RUNS = 10
LATEST_ERRORS = 3
_WAITING = "The new settings take effect when the command that is running has finished."


@dataclass(frozen=True)
class ProcessOperations:
    """These answer even while the settings file is broken."""

    _watch: SettingsWatch
    _stop: Callable[[], None]

    def endpoints(self) -> list[Endpoint]:
        return [Endpoint(routes.PROCESS_HELLO, self.hello), Endpoint(routes.PROCESS_STOP, self.stop)]

    def hello(self) -> ProcessJson:
        return {"version": __version__, "pid": os.getpid(), "settings": str(self._watch.file)}

    def stop(self) -> ProcessJson:
        self._stop()
        return self.hello()


@dataclass(frozen=True)
class StatusOperations:
    _store: Store
    _sync_service: SyncService
    _scheduler: Scheduler
    _watch: SettingsWatch
    _socket: Path
    _features: Sequence[Callable[[], FeatureStatusJson]]

    def endpoints(self) -> list[Endpoint]:
        return [Endpoint(routes.STATUS_SHOW, self.show)]

    def show(self) -> StatusJson:
        store, counts = self._store, self._store.lessons.counts()
        unseen = [error["message"] for error in store.errors.all() if not error["acked"]]
        features: FeatureStatusJson = {}
        for feature in self._features:
            features.update(feature())
        return {
            "running": True,
            "version": __version__,
            "pid": os.getpid(),
            "socket": str(self._socket),
            "device": device_json(self._sync_service.device()),
            "lessons": {status: counts.get(status, 0) for status in get_args(Status)},
            "digest": store.log.digest(),
            "peers": list(map(peer_json, self._sync_service.peers())),
            "revoked": list(map(former_json, self._sync_service.former_members())),
            "errors": len(unseen),
            "latest_errors": unseen[:LATEST_ERRORS],
            "warnings": [
                *filter(None, [self._watch.problem, _WAITING if self._watch.changed.is_set() else None]),
                *self._watch.loaded.warnings,
            ],
            "runs": self._runs(),
            "next_runs": {job: iso_time(at) for job, at in self._scheduler.upcoming().items()},
            **features,
        }

    def _runs(self) -> list[RunJson]:
        """The most recent ones, and the last of each job however long ago."""
        runs = self._store.runs.recent(RECENT_RUNS)
        runs += [run for run in self._store.runs.last_of_each() if run not in runs]
        return [
            {"job": run.job, "started_at": iso_time(run.started_at), "outcome": run.outcome, "summary": run.summary}
            for run in runs
        ]


@dataclass(frozen=True)
class HealthOperations:
    _store: Store
    _checks: Sequence[Callable[[], Awaitable[list[CheckResult]]]]

    def endpoints(self) -> list[Endpoint]:
        return [Endpoint(routes.HEALTH_CHECK, self.check), Endpoint(routes.HEALTH_REBUILD, self.rebuild)]

    async def check(self) -> list[FindingJson]:
        return [each.as_json() for check in self._checks for each in await check()]

    async def rebuild(self) -> int:
        return await rebuild(self._store)
