"""The model, if the settings name one."""

import os

from reflectd.daemon.models.endpoint import Endpoint
from reflectd.daemon.models.model import Model
from reflectd.daemon.wiring.parts import Plugs, Services


async def attach(services: Services, plugs: Plugs) -> Model | None:
    store, settings = services.store, services.settings
    return Model(Endpoint(settings.model, os.environ, store.clock), store, settings) if settings.model.url else None
