"""Learning from history."""

import os
from functools import partial

from reflectd.daemon.api.learning import LearningOperations
from reflectd.daemon.learning.job import LearningJob
from reflectd.daemon.learning.pipeline import Learner
from reflectd.daemon.scheduler import Recurring
from reflectd.daemon.wiring.parts import Plugs, Services

READ_EVERY_S = 600


def attach(services: Services, plugs: Plugs, held: tuple[float, float]) -> LearningJob:
    learner = Learner(services.store, services.settings, os.environ)
    job = LearningJob(learner)
    plugs.recurring.append(Recurring("run", READ_EVERY_S, partial(job.run, idle_only=True), held))
    plugs.operations["learning"] = LearningOperations(services.store, services.jobs, learner, job, services.presenter)
    return job
