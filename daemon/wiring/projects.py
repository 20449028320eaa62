"""Projects: their identities, and those that are kept on this machine."""

from reflectd.config.checks import CheckResult
from reflectd.daemon.api.operations.projects import ProjectOperations
from reflectd.daemon.maintenance.local_projects import LocalProjects
from reflectd.daemon.maintenance.project_checks import check_scopes, suggest_merges
from reflectd.daemon.wiring.context import Registry, Services
from reflectd.sync.service import SyncService


async def attach(services: Services, registry: Registry, mesh: SyncService) -> LocalProjects:
    store, scopes = services.store, services.scopes
    local = LocalProjects(store, services.paths.local_projects, mesh.was_ever_paired)
    local.load()
    await scopes.registry.bring_up_to_date(scopes.is_excluded)

    async def check() -> list[CheckResult]:
        return [*suggest_merges(store, scopes.registry), *check_scopes(store, mesh.peers())]

    registry.refreshers.append(local.save)
    registry.checks.append(check)
    registry.operations["projects"] = ProjectOperations(store, scopes, local)
    return local
