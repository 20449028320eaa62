"""The order in which the daemon starts, and stops."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass, field
from functools import partial

from aiohttp import web

from reflectd.config.address import MAX_REQUEST_BYTES
from reflectd.config.errors import ReflectdError
from reflectd.config.paths import Paths
from reflectd.daemon.api.devices import DeviceOperations
from reflectd.daemon.api.events import EventRoute
from reflectd.daemon.api.guard import RequestGuard
from reflectd.daemon.api.health import HealthOperations
from reflectd.daemon.api.prompts import Prompts
from reflectd.daemon.api.rpc import Rpc
from reflectd.daemon.api.status import ProcessOperations, StatusOperations
from reflectd.daemon.background import running
from reflectd.daemon.bus import Bus
from reflectd.daemon.database_watch import DatabaseWatch
from reflectd.daemon.failures import Failures
from reflectd.daemon.jobs import Jobs
from reflectd.daemon.pacing import checkpointed
from reflectd.daemon.presentation import Presenter
from reflectd.daemon.recall.shared_tier import SharedTier
from reflectd.daemon.recovery import Recovery
from reflectd.daemon.scheduler import Scheduler
from reflectd.daemon.scopes import Scopes
from reflectd.daemon.settings_watch import SettingsWatch
from reflectd.daemon.sources.projects import Locator
from reflectd.daemon.upkeep import Upkeep
from reflectd.daemon.web.server import Door
from reflectd.daemon.wiring import (
    agents,
    consolidation,
    dashboard,
    data,
    exchange,
    learning,
    lessons,
    matching,
    models,
    patches,
)
from reflectd.daemon.wiring.parts import Plugs, Services
from reflectd.store.identity import Identity
from reflectd.store.store import Store
from reflectd.sync.mesh import Mesh


@dataclass(frozen=True)
class Process:
    """What outlasts a change of settings."""

    paths: Paths
    watch: SettingsWatch
    stop: Callable[[], None]
    reading_held: tuple[float, float]  # from when to when the scheduler leaves reading history to a command
    door: Door = field(default_factory=Door)


@asynccontextmanager
async def assemble(process: Process) -> AsyncIterator[web.Application]:
    paths, watch = process.paths, process.watch
    settings = watch.loaded.settings
    async with AsyncExitStack() as stack:
        database = paths.database(settings.core.lessons_db)
        recovery = Recovery(paths, database)
        recovery.set_aside_if_damaged()
        store = stack.enter_context(closing(Store.open(database, Identity.load_or_create(paths.key))))
        database_watch = DatabaseWatch(store.database, recovery, paths.lock, watch.changed, process.stop)
        stack.callback(database_watch.close)
        if store.projection.is_missing():
            store.projection.rebuild()
        bus = Bus(store.clock)
        store.log.subscribe(bus.publish_records)
        failures = Failures(store, bus, database_watch.note_damage)
        prompts = Prompts()
        mesh = Mesh(
            store.log,
            store.memo,
            settings.sync,
            paths.key,
            partial(failures.report, "sync"),
            bus.publish_sync,
            partial(_give_way, store, prompts),
        )
        stack.push_async_callback(mesh.stop)
        await mesh.start()

        shared = SharedTier(store, settings.core.shared_enabled)
        services = Services(
            paths,
            settings,
            store,
            failures,
            bus,
            Jobs(store.runs, failures, bus),
            Scopes(store.projects, Locator(paths.home), settings.core.disabled_projects),
            shared,
            Presenter(store, mesh.names, shared),
        )
        plugs = Plugs(stack)
        upkeep = Upkeep(store, failures, plugs.erasers, plugs.refreshers)
        await data.attach(services, plugs, mesh, upkeep, recovery)
        _publish_policy(store, watch)
        matcher = await matching.attach(services, plugs)
        lessons.attach(services, plugs, matcher)
        exchange.attach(services, plugs)
        model = await models.attach(services, plugs)
        queue = await learning.attach(services, plugs, process.reading_held, matcher, model)
        consolidation.attach(services, plugs, matcher, model)
        patches.attach(services, plugs, model)
        await agents.attach(services, plugs, matcher, queue)

        scheduler = await _start_background_work(services, plugs, upkeep, [watch.check, database_watch.check], mesh)
        plugs.operations.update(
            process=ProcessOperations(watch, process.stop),
            status=StatusOperations(store, mesh, scheduler, watch, paths.socket, plugs.status),
            health=HealthOperations(store, [mesh.diagnose, *plugs.checks]),
            devices=DeviceOperations(mesh, upkeep),
        )
        guard = RequestGuard(store, watch, database_watch).check
        await dashboard.attach(services, plugs, process.door, guard)
        rpc = Rpc(plugs.operations, failures, guard)
        application = web.Application(middlewares=[prompts.track], client_max_size=MAX_REQUEST_BYTES)
        own_routes = [web.post("/api/{operation:.+}", rpc.handle), web.route("*", "/events", EventRoute(bus).handle)]
        application.add_routes([*own_routes, *plugs.routes])
        with database_watch.guarding_commits():
            yield application


async def _give_way(store: Store, prompts: Prompts) -> None:
    await checkpointed(store.database.anchor())
    await prompts.answered()


def _publish_policy(store: Store, watch: SettingsWatch) -> None:
    try:
        store.policy.publish_file(watch.loaded.policy)
    except ReflectdError as error:
        watch.problem = f"{watch.file}: {error}"


async def _start_background_work(
    services: Services, plugs: Plugs, upkeep: Upkeep, checks: list[Callable[[], object]], mesh: Mesh
) -> Scheduler:
    store = services.store
    store.runs.close_interrupted()
    store.log.subscribe(upkeep.poke)
    await plugs.stack.enter_async_context(running(upkeep.run()))
    plugs.stack.push_async_callback(services.jobs.close)
    recurring = plugs.recurring if services.settings.schedule.enabled else []
    scheduler = Scheduler(services.jobs, store.runs, recurring, store.clock, [*checks, upkeep.poke], mesh.wake)
    scheduler.start()
    plugs.stack.callback(scheduler.stop)
    return scheduler
