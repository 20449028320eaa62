"""The dashboard, over the operations that the other features have plugged in."""

from contextlib import AbstractAsyncContextManager

from aiohttp import web

from reflectd.config.errors import ReflectdError
from reflectd.daemon.api.events import EventRoute
from reflectd.daemon.api.rpc import Admission, Rpc
from reflectd.daemon.dashboard.operations import ALLOWED, BrowseOperations, UiOperations
from reflectd.daemon.dashboard.server import Dashboard, DashboardAccess
from reflectd.daemon.wiring.context import Registry, Services


async def attach(services: Services, registry: Registry, access: DashboardAccess, admit: Admission) -> None:
    def allowed_only(operation: str) -> AbstractAsyncContextManager[None]:
        if operation not in ALLOWED:
            raise ReflectdError(f"The dashboard cannot do {operation}. Use the command line.")
        return admit(operation)

    operations = [*registry.operations, BrowseOperations(services.store, services.presenter)]
    rpc = Rpc(operations, services.reporter, allowed_only)
    routes = [web.post("/api/{operation:.+}", rpc.handle), web.get("/events", EventRoute(services.bus).handle)]
    dashboard = Dashboard(access, routes)
    registry.stack.push_async_callback(dashboard.close)
    registry.operations.append(UiOperations(dashboard))
    if access.port:
        try:
            await dashboard.listen(access.port)
        except ReflectdError as error:
            services.reporter.report_exception("dashboard", error)
