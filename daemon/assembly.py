"""Putting the daemon together. Only this module knows all the parts, and it holds none of their logic."""

import os
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass
from functools import partial

from aiohttp import web

from reflectd.config.errors import ReflectdError
from reflectd.config.paths import Paths
from reflectd.daemon.api.data import DataOperations
from reflectd.daemon.api.devices import DeviceOperations
from reflectd.daemon.api.guard import RequestGuard
from reflectd.daemon.api.health import HealthOperations
from reflectd.daemon.api.jobs import JobOperations
from reflectd.daemon.api.lessons import LessonOperations
from reflectd.daemon.api.policy import PolicyOperations
from reflectd.daemon.api.projects import ProjectOperations
from reflectd.daemon.api.review import ReviewOperations
from reflectd.daemon.api.rpc import MAX_REQUEST_BYTES, Rpc
from reflectd.daemon.api.status import ProcessOperations, StatusOperations
from reflectd.daemon.background import running
from reflectd.daemon.backups import Backups
from reflectd.daemon.failures import Failures
from reflectd.daemon.jobs import Jobs
from reflectd.daemon.learning.job import LearningJob
from reflectd.daemon.learning.pipeline import Learner
from reflectd.daemon.lifecycle import Lifecycle
from reflectd.daemon.presentation import Presenter
from reflectd.daemon.recovery import Recovery
from reflectd.daemon.review import Review
from reflectd.daemon.scheduler import Recurring, Scheduler
from reflectd.daemon.scopes import Scopes
from reflectd.daemon.settings_watch import SettingsWatch
from reflectd.daemon.sources.projects import Locator
from reflectd.daemon.upkeep import Upkeep
from reflectd.store.days import DAY
from reflectd.store.identity import Identity
from reflectd.store.store import Store
from reflectd.sync.mesh import Mesh

READ_EVERY_S = 600


@dataclass(frozen=True)
class Process:
    """What outlasts a change of settings."""

    paths: Paths
    watch: SettingsWatch
    stop: Callable[[], None]
    reading_held: tuple[float, float]  # from when to when the scheduler leaves reading history to a command


@asynccontextmanager
async def assemble(process: Process) -> AsyncIterator[web.Application]:
    paths, watch = process.paths, process.watch
    settings = watch.loaded.settings
    async with AsyncExitStack() as stack:
        identity = Identity.load_or_create(paths.key)
        database = paths.database(settings.core.lessons_db)
        recovery = Recovery(paths, database)
        recovery.set_aside_if_damaged()
        store = stack.enter_context(closing(Store.open(database, identity)))
        failures = Failures(store)
        store.runs.close_interrupted()
        try:
            store.policy.publish_file(watch.loaded.policy)
        except ReflectdError as error:
            watch.problem = f"{watch.file}: {error}"

        mesh = Mesh(store.log, store.memo, settings.sync, paths.key, partial(failures.report, "sync"))
        stack.push_async_callback(mesh.stop)
        await mesh.start()

        backups = Backups(store, mesh, paths.backups)
        await recovery.refill(backups, failures)
        upkeep = Upkeep(store, failures, erasers=[backups.erase_forgotten])
        store.log.subscribe(upkeep.poke)
        await stack.enter_async_context(running(upkeep.run()))

        scopes = Scopes(store.projects, Locator(paths.home), settings.core.disabled_projects)
        presenter = Presenter(store, mesh.names)
        review = Review(store)
        learner = Learner(store, settings, os.environ)
        learning = LearningJob(learner)
        lifecycle = Lifecycle(store, mesh.synced_at)

        jobs = Jobs(store.runs, failures)
        stack.push_async_callback(jobs.close)
        recurring = [
            Recurring("lifecycle", DAY, lifecycle.run),
            Recurring("backup", DAY, backups.daily),
            Recurring("run", READ_EVERY_S, partial(learning.run, idle_only=True), process.reading_held),
        ]
        scheduler = Scheduler(
            jobs,
            store.runs,
            recurring if settings.schedule.enabled else [],
            store.clock,
            on_tick=[watch.check, upkeep.poke],
            on_wake=mesh.wake,
        )
        scheduler.start()
        stack.callback(scheduler.stop)

        operations = {
            "process": ProcessOperations(watch, process.stop),
            "status": StatusOperations(store, mesh, scheduler, review, watch, paths.socket),
            "health": HealthOperations(store, mesh),
            "devices": DeviceOperations(mesh),
            "lessons": LessonOperations(store, scopes, presenter),
            "data": DataOperations(store, scopes, presenter, upkeep, backups),
            "review": ReviewOperations(store, review, scopes, presenter),
            "projects": ProjectOperations(store, scopes),
            "policy": PolicyOperations(store.policy),
            "jobs": JobOperations(store, jobs, learner, learning, lifecycle, presenter),
        }
        application = web.Application(client_max_size=MAX_REQUEST_BYTES)
        rpc = Rpc(operations, failures, RequestGuard(store, watch).check)
        application.router.add_post("/api/{operation:.+}", rpc.handle)
        yield application
