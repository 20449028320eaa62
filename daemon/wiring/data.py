"""Keeping the store: the lifecycle, backups, recovery and forgetting."""

from reflectd.daemon.api.operations.maintenance import DataOperations, LifecycleOperations
from reflectd.daemon.maintenance.backups import Backups
from reflectd.daemon.maintenance.deferred_work import DeferredWork
from reflectd.daemon.maintenance.lifecycle import Lifecycle
from reflectd.daemon.maintenance.recovery import Recovery
from reflectd.daemon.maintenance.restoring import Restorer
from reflectd.daemon.runtime.scheduler import Recurring
from reflectd.daemon.wiring.context import Registry, Services
from reflectd.store.days import DAY
from reflectd.sync.service import SyncService


async def attach(
    services: Services, registry: Registry, sync_service: SyncService, deferred_work: DeferredWork, recovery: Recovery
) -> None:
    store = services.store
    backups = Backups(store, services.paths.backups)
    restorer = Restorer(store, sync_service)
    store.spending.keep_copy(services.paths.spending)
    await recovery.refill(restorer, services.reporter)
    lifecycle = Lifecycle(store, sync_service.synced_at, deferred_work)
    registry.erasers.append(backups.erase_forgotten)
    registry.recurring.extend([Recurring("lifecycle", DAY, lifecycle.run), Recurring("backup", DAY, backups.daily)])
    registry.status["purge"] = lambda: store.purging.backlog(sync_service.synced_at())
    registry.operations.update(
        data=DataOperations(store, services.lookup, services.presenter, deferred_work, backups, restorer),
        lifecycle=LifecycleOperations(services.jobs, lifecycle),
    )
