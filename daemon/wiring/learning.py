"""Learning from history."""

import os
from functools import partial

from reflectd.config import environment
from reflectd.daemon.api.operations.impact import PauseOperations
from reflectd.daemon.api.operations.learning import LearningOperations
from reflectd.daemon.extraction.eligibility import Eligibility
from reflectd.daemon.extraction.estimate import estimate
from reflectd.daemon.extraction.service import EXTRACT, REFLECT, ExtractionService
from reflectd.daemon.history.discovery import home_of
from reflectd.daemon.ingest.job import LearningJob
from reflectd.daemon.ingest.memory_import import MemoryImporter
from reflectd.daemon.ingest.pipeline import IngestPipeline
from reflectd.daemon.ingest.reading_queue import ReadingQueue
from reflectd.daemon.llm.client import LlmClient
from reflectd.daemon.matching.matcher import Matcher
from reflectd.daemon.runtime.model_hours import ModelHours
from reflectd.daemon.runtime.pacing import background_task
from reflectd.daemon.runtime.pause import Pause
from reflectd.daemon.runtime.scheduler import RecurringJob
from reflectd.daemon.wiring.context import Registry, Services
from reflectd.store.days import DAY

READ_EVERY_S = 600
EXTRACT_EVERY_S = 3600  # and as soon as there are new episodes


async def attach(
    services: Services, registry: Registry, held: tuple[float, float], matcher: Matcher, model: LlmClient | None
) -> tuple[IngestPipeline, ReadingQueue]:
    profiles = partial(environment.profiles, services.paths)
    pipeline = IngestPipeline(services.store, services.settings, os.environ, matcher.cosines, profiles)
    job = LearningJob(pipeline, MemoryImporter(services.store, services.settings, os.environ, profiles))
    pause = services.pause
    registry.recurring.append(
        RecurringJob("run", READ_EVERY_S, pause.unless_on(partial(job.run, idle_only=True)), held)
    )
    store, settings, home = services.store, services.settings, home_of(os.environ)
    extraction = None
    if model:
        eligibility, hours = Eligibility(store, settings, home), services.model_hours
        extraction = ExtractionService(store, settings, services.jobs, model, matcher, eligibility, hours)
        job.after_unattended = extraction.wake
        _register(extraction, registry, pause, hours)
    registry.operations.append(
        LearningOperations(
            store.lessons,
            services.jobs,
            pipeline,
            job,
            services.presenter,
            extraction,
            partial(estimate, store, settings, home),
            pause,
        )
    )
    registry.operations.append(PauseOperations(pause, services.jobs, ("run", EXTRACT, REFLECT)))
    registry.status.append(lambda: {"pause": pause.describe()})
    registry.status.append(lambda: {"reread_advised": pipeline.is_outdated})
    queue = ReadingQueue(services.jobs, job, pipeline, pause)
    if services.settings.schedule.enabled:
        await registry.stack.enter_async_context(background_task(queue.run()))
    return pipeline, queue


def _register(extraction: ExtractionService, registry: Registry, pause: Pause, hours: ModelHours) -> None:
    registry.recurring.append(hours.recurring(EXTRACT, EXTRACT_EVERY_S, pause.unless_on(extraction.extract_unattended)))
    registry.recurring.append(hours.recurring(REFLECT, DAY, pause.unless_on(extraction.reflect_unattended)))
    registry.status.append(lambda: {"extraction": extraction.status()})
    registry.checks.append(extraction.check)
