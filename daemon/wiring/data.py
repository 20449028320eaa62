"""Keeping the store: the lifecycle, backups, recovery and forgetting."""

from reflectd.config.replies.status import FeatureStatusJson
from reflectd.daemon.api.operations.maintenance import DataOperations, LifecycleOperations
from reflectd.daemon.maintenance.backups import Backups
from reflectd.daemon.maintenance.daily import DailyMaintenance
from reflectd.daemon.maintenance.deferred_work import DeferredWork
from reflectd.daemon.maintenance.forgetting import Forgetting
from reflectd.daemon.maintenance.recovery import Recovery
from reflectd.daemon.maintenance.restoring import Restorer
from reflectd.daemon.runtime.scheduler import RecurringJob
from reflectd.daemon.wiring.context import Registry, Services
from reflectd.store.days import DAY
from reflectd.store.lessons.purging import Backlog
from reflectd.sync.service import SyncService


async def attach(
    services: Services, registry: Registry, sync_service: SyncService, deferred_work: DeferredWork, recovery: Recovery
) -> None:
    store = services.store
    backups = Backups(store, services.paths.backups)
    restorer = Restorer(store, sync_service)
    store.spending.keep_copy(services.paths.spending)
    await recovery.refill(restorer, services.reporter)
    lifecycle = DailyMaintenance(store, sync_service.synced_at, deferred_work)
    registry.erasers.append(backups.erase_forgotten)
    registry.recurring.extend(
        [RecurringJob("lifecycle", DAY, lifecycle.run), RecurringJob("backup", DAY, backups.daily)]
    )
    registry.status.append(lambda: _purge_status(store.purging.backlog(sync_service.synced_at())))
    registry.operations.extend(
        [
            DataOperations(
                store.lessons,
                store.database,
                services.lookup,
                services.presenter,
                deferred_work,
                Forgetting(store),
                backups,
                restorer,
            ),
            LifecycleOperations(services.jobs, lifecycle),
        ]
    )


def _purge_status(backlog: Backlog) -> FeatureStatusJson:
    return {"purge": {"lessons": backlog.lessons, "waiting_for": backlog.waiting_for}}
