"""Bringing and taking data."""

from reflectd.daemon.api.exchange import ExchangeOperations
from reflectd.daemon.wiring.parts import Plugs, Services


def attach(services: Services, plugs: Plugs) -> None:
    plugs.operations["exchange"] = ExchangeOperations(services.store, services.scopes, services.presenter)
