"""Consolidation, weekly and on command."""

import os

from reflectd.daemon.api.operations.maintenance import ConsolidationOperations
from reflectd.daemon.consolidation.job import Consolidation
from reflectd.daemon.extraction.eligibility import Eligibility
from reflectd.daemon.history.discovery import home_of
from reflectd.daemon.llm.client import LlmClient
from reflectd.daemon.matching.matcher import Matcher
from reflectd.daemon.runtime.scheduler import RecurringJob
from reflectd.daemon.wiring.context import Registry, Services
from reflectd.store.days import DAY

JOB = "consolidate"


def attach(services: Services, registry: Registry, matcher: Matcher, model: LlmClient | None) -> None:
    eligibility = Eligibility(services.store, services.settings, home_of(os.environ))
    hours = services.model_hours
    consolidation = Consolidation(services.store, matcher, model, eligibility, lambda: not hours.allow(JOB))
    registry.operations.append(ConsolidationOperations(services.jobs, consolidation))
    if nights := services.settings.core.consolidate_interval_nights:
        recurring = hours.recurring if model else RecurringJob
        registry.recurring.append(recurring(JOB, nights * DAY, consolidation.run))
