"""The dashboard, over the operations that the other features have plugged in."""

from aiohttp import web

from reflectd.config.errors import ReflectdError
from reflectd.daemon.api.events import EventRoute
from reflectd.daemon.api.rpc import Guard, Rpc
from reflectd.daemon.web.operations import ALLOWED, BrowseOperations, UiOperations
from reflectd.daemon.web.server import Dashboard, Door
from reflectd.daemon.wiring.parts import Plugs, Services


async def attach(services: Services, plugs: Plugs, door: Door, guard: Guard) -> None:
    async def allowed_only(operation: str) -> None:
        group, _, name = operation.partition("/")
        if name not in ALLOWED.get(group, ()):
            raise ReflectdError(f"The dashboard cannot do {operation}. Use the command line.")
        await guard(operation)

    operations = plugs.operations | {"browse": BrowseOperations(services.store, services.presenter)}
    rpc = Rpc(operations, services.failures, allowed_only)
    routes = [web.post("/api/{operation:.+}", rpc.handle), web.get("/events", EventRoute(services.bus).handle)]
    dashboard = Dashboard(door, routes)
    plugs.stack.push_async_callback(dashboard.close)
    plugs.operations["ui"] = UiOperations(dashboard)
    if door.port:
        try:
            await dashboard.listen(door.port)
        except ReflectdError as error:
            services.failures.report_exception("dashboard", error)
