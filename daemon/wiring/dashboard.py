"""The dashboard, over the operations that the other features have plugged in."""

from contextlib import AbstractAsyncContextManager

from aiohttp import web

from reflectd.config.errors import ReflectdError
from reflectd.daemon.api.events import EventRoute
from reflectd.daemon.api.rpc import Guard, Rpc
from reflectd.daemon.dashboard.operations import ALLOWED, BrowseOperations, UiOperations
from reflectd.daemon.dashboard.server import Dashboard, DashboardAccess
from reflectd.daemon.wiring.context import Registry, Services


async def attach(services: Services, registry: Registry, door: DashboardAccess, guard: Guard) -> None:
    def allowed_only(operation: str) -> AbstractAsyncContextManager[None]:
        group, _, name = operation.partition("/")
        if name not in ALLOWED.get(group, ()):
            raise ReflectdError(f"The dashboard cannot do {operation}. Use the command line.")
        return guard(operation)

    operations = registry.operations | {"browse": BrowseOperations(services.store, services.presenter)}
    rpc = Rpc(operations, services.failures, allowed_only)
    routes = [web.post("/api/{operation:.+}", rpc.handle), web.get("/events", EventRoute(services.bus).handle)]
    dashboard = Dashboard(door, routes)
    registry.stack.push_async_callback(dashboard.close)
    registry.operations["ui"] = UiOperations(dashboard)
    if door.port:
        try:
            await dashboard.listen(door.port)
        except ReflectdError as error:
            services.failures.report_exception("dashboard", error)
