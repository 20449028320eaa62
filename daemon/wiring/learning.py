"""Learning from history."""

import os
from functools import partial

from reflectd.daemon.api.learning import LearningOperations
from reflectd.daemon.background import running
from reflectd.daemon.learning.extraction.desk import EXTRACT, REFLECT, ModelDesk
from reflectd.daemon.learning.extraction.estimate import estimate
from reflectd.daemon.learning.extraction.selection import Selection
from reflectd.daemon.learning.job import LearningJob
from reflectd.daemon.learning.memories import Memories
from reflectd.daemon.learning.pipeline import Learner
from reflectd.daemon.learning.queue import ReadingQueue
from reflectd.daemon.models.model import Model
from reflectd.daemon.recall.matching.matcher import Matcher
from reflectd.daemon.scheduler import Recurring
from reflectd.daemon.sources.discovery import home_of
from reflectd.daemon.wiring.parts import Plugs, Services
from reflectd.store.days import DAY

READ_EVERY_S = 600
EXTRACT_EVERY_S = 3600  # and as soon as there are new episodes


async def attach(
    services: Services, plugs: Plugs, held: tuple[float, float], matcher: Matcher, model: Model | None
) -> ReadingQueue:
    learner = Learner(services.store, services.settings, os.environ)
    job = LearningJob(learner, Memories(services.store, services.settings, os.environ))
    plugs.recurring.append(Recurring("run", READ_EVERY_S, partial(job.run, idle_only=True), held))
    store, settings, home = services.store, services.settings, home_of(os.environ)
    desk = None
    if model:
        desk = ModelDesk(store, settings, services.jobs, model, matcher, Selection(store, settings, home))
        job.after_unattended = desk.wake
        _plug_in(desk, plugs)
    plugs.operations["learning"] = LearningOperations(
        store, services.jobs, learner, job, services.presenter, desk, partial(estimate, store, settings, home)
    )
    queue = ReadingQueue(services.jobs, job, learner)
    if services.settings.schedule.enabled:
        await plugs.stack.enter_async_context(running(queue.run()))
    return queue


def _plug_in(desk: ModelDesk, plugs: Plugs) -> None:
    plugs.recurring.append(Recurring(EXTRACT, EXTRACT_EVERY_S, desk.extract_unattended))
    plugs.recurring.append(Recurring(REFLECT, DAY, desk.reflect_unattended))
    plugs.status["extraction"] = desk.status
    plugs.checks.append(desk.check)
