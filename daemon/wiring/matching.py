"""Matching, and the vectors behind it."""

from reflectd.config.embedding import model_directory
from reflectd.daemon.api.operations.matching import MatchingOperations
from reflectd.daemon.matching.health_checks import Readiness
from reflectd.daemon.matching.matcher import Matcher
from reflectd.daemon.matching.semantic import SemanticIndex
from reflectd.daemon.runtime.pacing import running
from reflectd.daemon.wiring.context import Registry, Services
from reflectd.store.search.vectors import Vectors


async def attach(services: Services, registry: Registry) -> Matcher:
    store, settings = services.store, services.settings.core
    vectors, directory = Vectors(store.database), model_directory(services.paths, settings)
    meaning = SemanticIndex(vectors, settings, directory, services.reporter)
    matcher = Matcher(store, settings, services.lookup, services.shared, meaning)
    readiness = Readiness(meaning, vectors, settings, directory)

    async def refresh() -> None:
        meaning.wake()

    await registry.stack.enter_async_context(running(meaning.run()))
    registry.stack.callback(store.logs.subscribe(meaning.wake))
    registry.refreshers.append(refresh)
    registry.status["matcher"] = readiness.status
    registry.checks.append(readiness.check)
    registry.operations["matching"] = MatchingOperations(matcher, meaning, services.lookup, services.presenter)
    return matcher
