"""The services that every feature is given, and the registry to which it adds its own parts."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from aiohttp import web

from reflectd.config.checks import CheckResult
from reflectd.config.paths import Paths
from reflectd.config.replies.status import FeatureStatusJson
from reflectd.config.settings import Settings
from reflectd.daemon.api.rpc import Operations
from reflectd.daemon.lessons.file_conflicts import FileConflicts
from reflectd.daemon.lessons.presentation import Presenter
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.lessons.shared_tier import SharedTier
from reflectd.daemon.runtime.error_reporting import ErrorReporter
from reflectd.daemon.runtime.event_bus import EventBus
from reflectd.daemon.runtime.jobs import Jobs
from reflectd.daemon.runtime.model_hours import ModelHours
from reflectd.daemon.runtime.pause import Pause
from reflectd.daemon.runtime.scheduler import RecurringJob
from reflectd.store.store import Store

Step = Callable[[], Awaitable[None]]


@dataclass(frozen=True)
class Services:
    paths: Paths
    settings: Settings
    store: Store
    reporter: ErrorReporter
    bus: EventBus
    jobs: Jobs
    lookup: ProjectLookup
    shared: SharedTier
    presenter: Presenter
    conflicts: FileConflicts
    pause: Pause
    model_hours: ModelHours


@dataclass(frozen=True)
class Registry:
    stack: AsyncExitStack  # unwound at shutdown, and when the settings change
    operations: list[Operations] = field(default_factory=list)  # served under /api
    routes: list[web.RouteDef] = field(default_factory=list)  # further routes on the socket
    recurring: list[RecurringJob] = field(default_factory=list)
    refreshers: list[Step] = field(default_factory=list)  # after writes have paused, and at each tick
    erasers: list[Step] = field(default_factory=list)  # each removes forgotten text from one kind of copy
    status: list[Callable[[], FeatureStatusJson]] = field(default_factory=list)  # further keys of `status`
    checks: list[Callable[[], Awaitable[list[CheckResult]]]] = field(default_factory=list)  # for `doctor`
