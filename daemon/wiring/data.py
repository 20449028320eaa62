"""Keeping the store: the lifecycle, backups, recovery and forgetting."""

from reflectd.daemon.api.data import DataOperations
from reflectd.daemon.api.lifecycle import LifecycleOperations
from reflectd.daemon.backups import Backups
from reflectd.daemon.lifecycle import Lifecycle
from reflectd.daemon.recovery import Recovery
from reflectd.daemon.scheduler import Recurring
from reflectd.daemon.upkeep import Upkeep
from reflectd.daemon.wiring.parts import Plugs, Services
from reflectd.store.days import DAY
from reflectd.sync.mesh import Mesh


async def attach(services: Services, plugs: Plugs, mesh: Mesh, upkeep: Upkeep, recovery: Recovery) -> None:
    store = services.store
    backups = Backups(store, mesh, services.paths.backups)
    await recovery.refill(backups, services.failures)
    lifecycle = Lifecycle(store, mesh.synced_at, upkeep)
    plugs.erasers.append(backups.erase_forgotten)
    plugs.recurring.extend([Recurring("lifecycle", DAY, lifecycle.run), Recurring("backup", DAY, backups.daily)])
    plugs.status["purge"] = lambda: store.purging.backlog(mesh.synced_at())
    plugs.operations.update(
        data=DataOperations(store, services.scopes, services.presenter, upkeep, backups),
        lifecycle=LifecycleOperations(services.jobs, lifecycle),
    )
