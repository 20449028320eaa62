"""Matching, and the vectors behind it."""

from reflectd.config.embedding import model_directory
from reflectd.daemon.api.matching import MatchingOperations
from reflectd.daemon.background import running
from reflectd.daemon.recall.matching.matcher import Matcher
from reflectd.daemon.recall.matching.meaning import Meaning
from reflectd.daemon.recall.matching.readiness import Readiness
from reflectd.daemon.wiring.parts import Plugs, Services
from reflectd.store.vectors import Vectors


async def attach(services: Services, plugs: Plugs) -> Matcher:
    store, settings = services.store, services.settings.core
    vectors, directory = Vectors(store.database), model_directory(services.paths, settings)
    meaning = Meaning(vectors, settings, directory, services.failures)
    matcher = Matcher(store, settings, services.scopes, services.shared, meaning)
    readiness = Readiness(meaning, vectors, settings, directory)

    async def refresh() -> None:
        meaning.wake()

    await plugs.stack.enter_async_context(running(meaning.run()))
    plugs.stack.callback(store.log.subscribe(meaning.wake))
    plugs.refreshers.append(refresh)
    plugs.status["matcher"] = readiness.status
    plugs.checks.append(readiness.check)
    plugs.operations["matching"] = MatchingOperations(matcher, meaning, services.scopes, services.presenter)
    return matcher
