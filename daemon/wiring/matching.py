"""Matching, and the vectors behind it."""

from reflectd.config.embedding import model_directory
from reflectd.daemon.api.operations.matching import MatchingOperations
from reflectd.daemon.matching.health_checks import Readiness
from reflectd.daemon.matching.matcher import Matcher
from reflectd.daemon.matching.semantic import SemanticIndex
from reflectd.daemon.runtime.pacing import background_task
from reflectd.daemon.wiring.context import Registry, Services
from reflectd.store.search.vectors import Vectors


async def attach(services: Services, registry: Registry) -> Matcher:
    store, settings = services.store, services.settings.core
    vectors, directory = Vectors(store.database), model_directory(services.paths, settings)
    index = SemanticIndex(vectors, settings, directory, services.reporter)
    matcher = Matcher(store, settings, services.lookup, services.shared, index)
    readiness = Readiness(index, vectors, settings, directory)

    async def refresh() -> None:
        index.wake()

    await registry.stack.enter_async_context(background_task(index.run()))
    registry.stack.callback(store.logs.subscribe(index.wake))
    registry.refreshers.append(refresh)
    registry.status.append(lambda: {"matcher": readiness.status()})
    registry.checks.append(readiness.check)
    registry.operations.append(MatchingOperations(matcher, index, services.lookup, services.presenter))
    return matcher
