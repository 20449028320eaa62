"""Serving agents: hooks, MCP, `/match`, the shared tier, and the optional port."""

from aiohttp import web

from reflectd.config.errors import ReflectdError
from reflectd.daemon.api import tcp
from reflectd.daemon.api.agents.hooks import HookRoutes
from reflectd.daemon.api.agents.match import MatchRoutes
from reflectd.daemon.api.agents.mcp import McpRoute
from reflectd.daemon.api.operations.shared import SharedOperations
from reflectd.daemon.api.operations.stats import StatsOperations
from reflectd.daemon.ingest.reading_queue import ReadingQueue
from reflectd.daemon.lessons.instruction_files import InstructionFiles
from reflectd.daemon.lessons.trigger_index import TriggerIndex
from reflectd.daemon.matching.matcher import Matcher
from reflectd.daemon.recall.attribution import Attribution
from reflectd.daemon.recall.callers import Callers
from reflectd.daemon.recall.guard import Guard
from reflectd.daemon.recall.injection import ContextInjector
from reflectd.daemon.recall.lesson_filter import LessonFilterFactory
from reflectd.daemon.recall.live_learning import LiveLearner
from reflectd.daemon.recall.mcp_tools import McpTools
from reflectd.daemon.recall.opening_notes import OpeningNotes
from reflectd.daemon.recall.responder import Responder
from reflectd.daemon.recall.shared_file import SharedFile
from reflectd.daemon.runtime.pacing import background_task
from reflectd.daemon.wiring.context import Registry, Services


async def attach(services: Services, registry: Registry, matcher: Matcher, queue: ReadingQueue) -> None:
    store, lookup, reporter, core = services.store, services.lookup, services.reporter, services.settings.core
    shared_file = SharedFile(store.lessons, store.policy, services.shared, services.paths, core.shared_path)
    registry.refreshers.append(shared_file.refresh)
    registry.erasers.append(shared_file.refresh)
    registry.operations.extend(
        [
            SharedOperations(store, services.shared, shared_file, services.presenter),
            StatsOperations(store, services.shared, services.presenter),
        ]
    )

    callers = Callers()
    workers = {*core.exclude_agents, core.worker_agent}
    pause, mode = services.pause, services.settings.guard.mode
    filters = LessonFilterFactory(lookup, InstructionFiles(services.paths), services.conflicts)
    triggers = TriggerIndex(store, is_enabled=mode != "off")
    registry.refreshers.append(triggers.refresh)
    injector = ContextInjector(store, filters, matcher, OpeningNotes(store, shared_file, triggers))
    live = LiveLearner(store, lookup, services.settings)
    mcp = McpRoute(McpTools(store, lookup, matcher, live), callers, pause, reporter)
    await registry.stack.enter_async_context(background_task(mcp.run()))
    guard = Guard(store, filters, triggers, mode)
    hooks = HookRoutes(Responder(lookup, injector, live, guard, callers, pause, workers, queue.add), reporter)
    registry.erasers.extend([hooks.drop_held_notes, live.drop_records])
    attribution = Attribution(store, lookup, callers, reporter) if core.attribution_enabled else None
    routes = [
        *hooks.routes(),
        *MatchRoutes(store.deliveries, lookup, matcher, pause, reporter, attribution).routes(),
        *mcp.routes(),
    ]
    registry.routes.extend(routes)
    if services.settings.http.enabled:
        await _open_port(services, registry, routes)


async def _open_port(services: Services, registry: Registry, routes: list[web.RouteDef]) -> None:
    core, file = services.settings.core, services.paths.tokens
    try:
        url = await registry.stack.enter_async_context(
            tcp.serving(routes, core.mcp_host, core.mcp_port, tcp.load_tokens(file))
        )
    except (ReflectdError, OSError) as error:
        services.reporter.report_exception("http", error)
    else:
        registry.status.append(lambda: {"http": {"url": url, "tokens": str(file)}})
