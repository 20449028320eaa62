"""The product's matcher over a real store, in this process."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from types import SimpleNamespace

from reflectd.config.paths import Paths
from reflectd.config.settings import Core, Settings
from reflectd.daemon.history.project_resolver import ProjectLocator
from reflectd.daemon.lessons.presentation import Presenter
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.lessons.shared_tier import SharedTier
from reflectd.daemon.matching.matcher import Matcher
from reflectd.daemon.runtime.error_reporting import ErrorReporter
from reflectd.daemon.wiring import matching
from reflectd.daemon.wiring.context import Registry


@dataclass
class Rig:
    matcher: Matcher
    services: SimpleNamespace  # those of the daemon's that matching uses
    registry: Registry

    def status(self):
        return self.registry.status[0]()["matcher"]

    async def titles(self, query, project=None, **options):
        return [pointer.title for pointer in (await self.matcher.match(query, project, **options)).pointers]

    async def embedded(self, seconds=30):
        await self.registry.checks[0]()
        await until(lambda: self.status() == {"mode": "embedding", "pending": 0}, seconds)


async def until(condition, seconds=30):
    async with asyncio.timeout(seconds):
        while not condition():  # noqa: ASYNC110 (there is no event for most conditions)
            await asyncio.sleep(0.02)


@asynccontextmanager
async def rig(store, home, **core):
    settings = Settings(Core(**core))
    reporter, shared = ErrorReporter(store), SharedTier(store)
    services = SimpleNamespace(
        paths=Paths(home, home, home, home, home, home / "socket"),
        settings=settings,
        store=store,
        reporter=reporter,
        lookup=ProjectLookup(store, ProjectLocator(home), settings.core.disabled_projects),
        shared=shared,
        presenter=Presenter(store.lessons, store.projects, dict, shared),
    )
    async with AsyncExitStack() as stack:
        registry = Registry(stack)
        yield Rig(await matching.attach(services, registry), services, registry)
