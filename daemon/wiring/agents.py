"""Serving agents: hooks, MCP, `/match`, the shared tier, and the optional port."""

from aiohttp import web

from reflectd.config.errors import ReflectdError
from reflectd.daemon.api import port
from reflectd.daemon.api.hooks import HookRoutes
from reflectd.daemon.api.mcp import McpRoute
from reflectd.daemon.api.pointers import PointerRoutes
from reflectd.daemon.api.shared import SharedOperations
from reflectd.daemon.api.stats import StatsOperations
from reflectd.daemon.background import running
from reflectd.daemon.learning.queue import ReadingQueue
from reflectd.daemon.recall.briefing import Briefing
from reflectd.daemon.recall.callers import Callers
from reflectd.daemon.recall.matching.matcher import Matcher
from reflectd.daemon.recall.shared_file import SharedFile
from reflectd.daemon.recall.tools import Tools
from reflectd.daemon.wiring.parts import Plugs, Services


async def attach(services: Services, plugs: Plugs, matcher: Matcher, queue: ReadingQueue) -> None:
    store, scopes, failures, core = services.store, services.scopes, services.failures, services.settings.core
    shared_file = SharedFile(store, services.shared, services.paths, core.shared_path)
    plugs.refreshers.append(shared_file.refresh)
    plugs.erasers.append(shared_file.refresh)
    plugs.operations.update(
        shared=SharedOperations(store, services.shared, shared_file, services.presenter),
        stats=StatsOperations(store, services.shared, services.presenter),
    )

    callers = Callers()
    workers = {*core.exclude_agents, core.worker_agent}
    briefing = Briefing(store, scopes, matcher, shared_file, callers, workers, queue.add)
    mcp = McpRoute(Tools(store, scopes, matcher), callers, failures)
    await plugs.stack.enter_async_context(running(mcp.run()))
    hooks = HookRoutes(briefing, failures)
    plugs.erasers.append(hooks.drop_held_notes)
    routes = [
        *hooks.routes(),
        *PointerRoutes(store, scopes, matcher, callers, failures, core.attribution_enabled).routes(),
        *mcp.routes(),
    ]
    plugs.routes.extend(routes)
    if services.settings.http.enabled:
        await _open_port(services, plugs, routes)


async def _open_port(services: Services, plugs: Plugs, routes: list[web.RouteDef]) -> None:
    core, file = services.settings.core, services.paths.data / "tokens.env"
    try:
        url = await plugs.stack.enter_async_context(
            port.serving(routes, core.mcp_host, core.mcp_port, port.load_tokens(file))
        )
    except (ReflectdError, OSError) as error:
        services.failures.report_exception("http", error)
    else:
        plugs.status["http"] = lambda: {"url": url, "tokens": str(file)}
