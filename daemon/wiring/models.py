"""The model, if the settings name one."""

import os

from reflectd.daemon.api.operations.models import ModelOperations
from reflectd.daemon.llm.client import LlmClient
from reflectd.daemon.llm.factory import BackendFactory
from reflectd.daemon.llm.health_checks import ModelHealth
from reflectd.daemon.wiring.context import Registry, Services


async def attach(services: Services, registry: Registry) -> LlmClient | None:
    wanted = services.settings.model
    factory = BackendFactory(services.store, services.settings, services.paths, os.environ)
    model = factory.model(wanted) if wanted.url or wanted.agent else None
    registry.operations.append(ModelOperations(factory))
    health = ModelHealth(factory, model, services.model_hours) if model else None
    registry.status.append(lambda: {"model": health.status() if health else None})
    if health:
        registry.checks.append(health.check)
        registry.refreshers.append(services.model_hours.note_awake)
    return model
