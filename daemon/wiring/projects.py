"""Projects: their identities, and those that are kept on this machine."""

from reflectd.config.checks import CheckResult
from reflectd.daemon.api.operations.projects import ProjectOperations
from reflectd.daemon.maintenance.project_checks import check_scopes, suggest_merges
from reflectd.daemon.maintenance.project_management import LocalProjects, ProjectManager
from reflectd.daemon.wiring.context import Registry, Services
from reflectd.sync.service import SyncService


async def attach(services: Services, registry: Registry, sync_service: SyncService) -> LocalProjects:
    store, lookup = services.store, services.lookup
    local = LocalProjects(store, services.paths.local_projects, sync_service.was_ever_paired)
    local.load()
    await lookup.registry.bring_up_to_date(lookup.exclusions.covers)

    async def check() -> list[CheckResult]:
        return [
            *suggest_merges(store.lessons, store.projects, lookup.registry),
            *check_scopes(store.lessons, sync_service.peers()),
        ]

    registry.refreshers.append(local.save)
    registry.checks.append(check)
    registry.operations.append(
        ProjectOperations(store.lessons, store.projects, lookup, ProjectManager(store, lookup, local))
    )
    return local
