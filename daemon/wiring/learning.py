"""Learning from history."""

import os
from functools import partial

from reflectd.daemon.api.learning import LearningOperations
from reflectd.daemon.background import running
from reflectd.daemon.learning.job import LearningJob
from reflectd.daemon.learning.pipeline import Learner
from reflectd.daemon.learning.queue import ReadingQueue
from reflectd.daemon.scheduler import Recurring
from reflectd.daemon.wiring.parts import Plugs, Services

READ_EVERY_S = 600


async def attach(services: Services, plugs: Plugs, held: tuple[float, float]) -> ReadingQueue:
    learner = Learner(services.store, services.settings, os.environ)
    job = LearningJob(learner)
    plugs.recurring.append(Recurring("run", READ_EVERY_S, partial(job.run, idle_only=True), held))
    plugs.operations["learning"] = LearningOperations(services.store, services.jobs, learner, job, services.presenter)
    queue = ReadingQueue(services.jobs, job, learner)
    if services.settings.schedule.enabled:
        await plugs.stack.enter_async_context(running(queue.run()))
    return queue
