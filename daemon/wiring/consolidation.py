"""Consolidation, weekly and on command."""

from reflectd.daemon.api.consolidation import ConsolidationOperations
from reflectd.daemon.consolidation.job import Consolidation
from reflectd.daemon.models.model import Model
from reflectd.daemon.recall.matching.matcher import Matcher
from reflectd.daemon.scheduler import Recurring
from reflectd.daemon.wiring.parts import Plugs, Services
from reflectd.store.days import DAY


def attach(services: Services, plugs: Plugs, matcher: Matcher, model: Model | None) -> None:
    consolidation = Consolidation(services.store, matcher, model)
    plugs.operations["consolidation"] = ConsolidationOperations(services.jobs, consolidation)
    if nights := services.settings.core.consolidate_interval_nights:
        plugs.recurring.append(Recurring("consolidate", nights * DAY, consolidation.run))
