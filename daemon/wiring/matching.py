"""Matching, and the vectors behind it."""

from reflectd.daemon.recall.matching.matcher import Matcher
from reflectd.daemon.wiring.parts import Plugs, Services


async def attach(services: Services, plugs: Plugs) -> Matcher:
    plugs.status["matcher"] = lambda: {"mode": "keyword", "pending": 0}
    return Matcher(services.store, services.settings.core, services.scopes)
