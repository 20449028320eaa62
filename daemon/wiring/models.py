"""The model, if the settings name one."""

import os
from functools import partial

from reflectd.config.checks import CheckResult
from reflectd.daemon.api.operations.models import ModelOperations, spent_json
from reflectd.daemon.lessons.presentation import Json
from reflectd.daemon.llm.client import LlmClient
from reflectd.daemon.llm.factory import BackendFactory
from reflectd.daemon.wiring.context import Registry, Services
from reflectd.store.days import iso_time


async def attach(services: Services, registry: Registry) -> LlmClient | None:
    wanted = services.settings.model
    choice = BackendFactory(services.store, services.settings, services.paths, os.environ)
    model = choice.model(wanted) if wanted.url or wanted.agent else None
    registry.operations["models"] = ModelOperations(choice)
    registry.status["model"] = lambda: model and _status(services, model)
    if model:
        registry.checks.append(partial(_check, services, model))
    return model


def _status(services: Services, model: LlmClient) -> Json:
    caps, outage, pause = services.settings.model, model.backoff.outage(), model.backoff.pause()
    return {
        "name": model.name,
        "today": spent_json(services.store.spending.today()),
        "daily_calls": caps.daily_calls,
        "daily_tokens": caps.daily_tokens,
        "problem": outage.reason if outage else None,
        "paused_until": iso_time(pause.ends_at()) if pause else None,
    }


async def _check(services: Services, model: LlmClient) -> list[CheckResult]:
    """Spends nothing."""
    caps, today = services.settings.model, services.store.spending.today()
    if obstacle := await model.check_available():
        return [CheckResult("model", False, obstacle)]
    if outage := model.backoff.outage():
        return [CheckResult("model", False, f"The last call failed: {outage.reason}", "`reflectd run` tries again.")]
    if caps.url and caps.agent:
        return [CheckResult("model", False, "model.agent has no effect while model.url is set.", "Remove one of them.")]
    spent = f"{today.calls:,} of {caps.daily_calls:,} calls and {today.tokens:,} of {caps.daily_tokens:,} tokens"
    return [CheckResult("model", True, f"{model.name} has used {spent} today.")]
