"""What `status` and `doctor` show, and stopping the daemon."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from reflectd import __version__
from reflectd.config.checks import CheckResult
from reflectd.daemon.api.operations.devices import former_json, peer_json
from reflectd.daemon.lessons.presentation import Json
from reflectd.daemon.runtime.scheduler import Scheduler
from reflectd.daemon.runtime.settings_watch import SettingsWatch
from reflectd.store import secret_scan
from reflectd.store.days import iso_time
from reflectd.store.db.database import Database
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

    def hello(self) -> Json:
        return {"version": __version__, "pid": os.getpid(), "settings": str(self._watch.file)}

    def stop(self) -> Json:
        self._stop()
        return self.hello()


@dataclass(frozen=True)
class StatusOperations:
    _store: Store
    _sync_service: SyncService
    _scheduler: Scheduler
    _watch: SettingsWatch
    _socket: Path
    _further: Mapping[str, Callable[[], object]]

    def show(self) -> Json:
        store, counts = self._store, self._store.lessons.counts()
        unseen = [error.message for error in store.errors.all() if not error.acked]
        return {
            "running": True,
            "version": __version__,
            "pid": os.getpid(),
            "socket": str(self._socket),
            "device": self._sync_service.device(),
            "lessons": {status: counts.get(status, 0) for status in get_args(Status)},
            "digest": store.log.digest(),
            "peers": list(map(peer_json, self._sync_service.peers())),
            "revoked": list(map(former_json, self._sync_service.former_members())),
            "errors": len(unseen),
            "latest_errors": unseen[:LATEST_ERRORS],
            "warnings": [
                *filter(None, [self._watch.problem, self._watch.changed.is_set() and _WAITING]),
                *self._watch.loaded.warnings,
            ],
            "runs": self._runs(),
            "next_runs": {job: iso_time(at) for job, at in self._scheduler.upcoming().items()},
            **{key: value() for key, value in self._further.items()},
        }

    def _runs(self) -> list[Json]:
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

    async def check(self) -> list[CheckResult]:
        return [finding for check in self._checks for finding in await check()]

    async def rebuild(self) -> int:
        self._store.projection.rebuild()
        with closing(Database.open_reader(self._store.database.path)) as reader:
            places = await asyncio.to_thread(secret_scan.local_texts_with_secrets, reader)
        secret_scan.redact_again(self._store.database, places)
        return sum(self._store.lessons.counts().values())
