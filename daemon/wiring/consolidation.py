"""Consolidation, weekly and on command."""

import os

from reflectd.daemon.api.consolidation import ConsolidationOperations
from reflectd.daemon.consolidation.job import Consolidation
from reflectd.daemon.learning.extraction.selection import Selection
from reflectd.daemon.models.model import Model
from reflectd.daemon.recall.matching.matcher import Matcher
from reflectd.daemon.scheduler import Recurring
from reflectd.daemon.sources.discovery import home_of
from reflectd.daemon.wiring.parts import Plugs, Services
from reflectd.store.days import DAY


def attach(services: Services, plugs: Plugs, matcher: Matcher, model: Model | None) -> None:
    selection = Selection(services.store, services.settings, home_of(os.environ))
    consolidation = Consolidation(services.store, matcher, model, selection)
    plugs.operations["consolidation"] = ConsolidationOperations(services.jobs, consolidation)
    if nights := services.settings.core.consolidate_interval_nights:
        plugs.recurring.append(Recurring("consolidate", nights * DAY, consolidation.run))
