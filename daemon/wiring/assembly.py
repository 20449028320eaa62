"""Building the daemon from its features, in order. Shutdown unwinds them in reverse."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass, field
from functools import partial

from aiohttp import web

from reflectd.config.checks import CheckResult
from reflectd.config.errors import ReflectdError
from reflectd.config.paths import Paths
from reflectd.config.settings import LoadedSettings
from reflectd.config.socket_path import MAX_REQUEST_BYTES
from reflectd.daemon.api.events import EventRoute
from reflectd.daemon.api.operations.devices import DeviceOperations
from reflectd.daemon.api.operations.status import HealthOperations, ProcessOperations, StatusOperations
from reflectd.daemon.api.preconditions import Preconditions
from reflectd.daemon.api.priority import UrgentRequests
from reflectd.daemon.api.rpc import Rpc
from reflectd.daemon.dashboard.server import DashboardAccess
from reflectd.daemon.history.project_resolver import ProjectLocator
from reflectd.daemon.lessons.file_conflicts import FileConflicts
from reflectd.daemon.lessons.presentation import Presenter
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.lessons.shared_tier import SharedTier
from reflectd.daemon.maintenance.database_watch import DatabaseWatch
from reflectd.daemon.maintenance.deferred_work import DeferredWork
from reflectd.daemon.maintenance.project_management import projects_to_share
from reflectd.daemon.maintenance.recovery import Recovery
from reflectd.daemon.runtime.error_reporting import ErrorReporter
from reflectd.daemon.runtime.event_bus import EventBus
from reflectd.daemon.runtime.jobs import Jobs
from reflectd.daemon.runtime.model_hours import ModelHours
from reflectd.daemon.runtime.pacing import background_task, wait_for_checkpoint
from reflectd.daemon.runtime.pause import Pause
from reflectd.daemon.runtime.scheduler import Scheduler
from reflectd.daemon.runtime.settings_watch import SettingsWatch
from reflectd.daemon.wiring import (
    agents,
    consolidation,
    dashboard,
    data,
    learning,
    lessons,
    matching,
    models,
    patches,
    projects,
)
from reflectd.daemon.wiring.context import Registry, Services
from reflectd.store.log.identity import Identity
from reflectd.store.store import Store
from reflectd.sync.service import SyncService


@dataclass(frozen=True)
class Process:
    """The state that survives a reload. Everything else is built again when the settings change."""

    paths: Paths
    watch: SettingsWatch
    stop: Callable[[], None]
    reading_held: tuple[float, float]  # from when to when the scheduler leaves reading history to a command
    restart: asyncio.Event = field(default_factory=asyncio.Event)
    access: DashboardAccess = field(default_factory=DashboardAccess)


@asynccontextmanager
async def assemble(process: Process, loaded: LoadedSettings) -> AsyncIterator[web.Application]:
    paths, watch, settings = process.paths, process.watch, loaded.settings
    async with AsyncExitStack() as stack:
        database = paths.database(settings.core.lessons_db)
        recovery = Recovery(paths, database)
        recovery.set_aside_if_damaged()
        store = stack.enter_context(closing(Store.open(database, Identity.load_or_create(paths.key))))
        database_watch = DatabaseWatch(store.database, recovery, paths.lock, process.restart, process.stop)
        stack.callback(database_watch.close)
        store.projection.bring_up_to_date()
        bus = EventBus(store.clock)
        store.logs.subscribe(bus.publish_records)
        reporter = ErrorReporter(store, bus, database_watch.note_damage)
        urgent = UrgentRequests()
        sync_service = SyncService(
            store.log,
            store.key_values,
            settings.sync,
            paths.key,
            partial(reporter.report, "sync"),
            bus.publish_sync,
            partial(_yield_to_requests, store, urgent),
        )
        stack.push_async_callback(sync_service.stop)
        await sync_service.start()
        store.machine.note_name(sync_service.device().name)

        shared = SharedTier(store, settings.core.shared_enabled)
        services = Services(
            paths,
            settings,
            store,
            reporter,
            bus,
            Jobs(store.runs, reporter, bus),
            ProjectLookup(
                store, ProjectLocator(paths.home), settings.core.disabled_projects, settings.sources.exclude_projects
            ),
            shared,
            Presenter(store.lessons, store.projects, sync_service.names, shared),
            FileConflicts(store),
            Pause(store.key_values, store.clock),
            ModelHours(settings.schedule.model_hours, store.key_values, store.runs, store.clock),
        )
        registry = Registry(stack)
        deferred_work = DeferredWork(store, reporter, registry.erasers, registry.refreshers)
        local = await projects.attach(services, registry, sync_service)
        await data.attach(services, registry, sync_service, deferred_work, recovery)
        _publish_policy(store, watch)
        matcher = await matching.attach(services, registry)
        lessons.attach(services, registry, matcher)
        model = await models.attach(services, registry)
        pipeline, queue = await learning.attach(services, registry, process.reading_held, matcher, model)
        consolidation.attach(services, registry, matcher, model)
        patches.attach(services, registry, model)
        await agents.attach(services, registry, matcher, queue)

        scheduler = await _start_background_work(
            services, registry, deferred_work, [watch.check, database_watch.check], sync_service
        )
        registry.operations.extend(
            [
                ProcessOperations(watch, process.stop),
                StatusOperations(store, sync_service, scheduler, watch, paths.socket, registry.status),
                HealthOperations(store, [partial(_check_settings, watch), sync_service.diagnose, *registry.checks]),
                DeviceOperations(
                    sync_service, deferred_work, local, partial(projects_to_share, store.projects, pipeline)
                ),
            ]
        )
        preconditions = Preconditions(store.strengths, watch, database_watch, process.restart)
        admit = preconditions.admitting
        await stack.enter_async_context(
            background_task(_restart_for_settings(process, services, scheduler, preconditions))
        )
        await dashboard.attach(services, registry, process.access, admit)
        rpc = Rpc(registry.operations, reporter, admit)
        application = web.Application(middlewares=[urgent.track], client_max_size=MAX_REQUEST_BYTES)
        own_routes = [web.post("/api/{operation:.+}", rpc.handle), web.route("*", "/events", EventRoute(bus).handle)]
        application.add_routes([*own_routes, *registry.routes])
        with database_watch.checking_commits():
            yield application


async def _restart_for_settings(
    process: Process, services: Services, scheduler: Scheduler, preconditions: Preconditions
) -> None:
    """Commands that are running finish first, unless they may read or send what the new settings forbid."""
    await process.watch.changed.wait()
    scheduler.hold()
    while True:
        old, new = services.settings, process.watch.loaded.settings
        if (old.sources, old.model) != (new.sources, new.model):
            await services.jobs.close()
        if await preconditions.becomes_idle():
            process.restart.set()
            return


async def _check_settings(watch: SettingsWatch) -> list[CheckResult]:
    """`doctor` reads the file itself, but cannot tell that the daemon has failed to use it."""
    return [CheckResult("daemon", False, watch.problem)] if watch.problem else []


async def _yield_to_requests(store: Store, urgent: UrgentRequests) -> None:
    await wait_for_checkpoint(store.database.file_guard())
    await urgent.answered()


def _publish_policy(store: Store, watch: SettingsWatch) -> None:
    try:
        store.policy.publish_file(watch.loaded.policy)
    except ReflectdError as error:
        watch.problem = f"{watch.file}: {error}"


async def _start_background_work(
    services: Services,
    registry: Registry,
    deferred_work: DeferredWork,
    checks: list[Callable[[], object]],
    sync_service: SyncService,
) -> Scheduler:
    store = services.store
    store.runs.close_interrupted()
    store.logs.subscribe(deferred_work.schedule)
    await registry.stack.enter_async_context(background_task(deferred_work.run()))
    registry.stack.push_async_callback(services.jobs.close)
    recurring = registry.recurring if services.settings.schedule.enabled else []
    scheduler = Scheduler(
        services.jobs, store.runs, recurring, store.clock, [*checks, deferred_work.schedule], sync_service.wake
    )
    scheduler.start()
    registry.stack.callback(scheduler.stop)
    return scheduler
