"""The model, if the settings name one."""

import os
from functools import partial

from reflectd.daemon.api.models import ModelOperations, spent_json
from reflectd.daemon.models.choice import Choice
from reflectd.daemon.models.model import Model
from reflectd.daemon.presentation import Json
from reflectd.daemon.wiring.parts import Plugs, Services
from reflectd.store.days import iso_time
from reflectd.sync.reports import Finding


async def attach(services: Services, plugs: Plugs) -> Model | None:
    wanted = services.settings.model
    choice = Choice(services.store, services.settings, services.paths, os.environ)
    model = choice.model(wanted) if wanted.url or wanted.agent else None
    plugs.operations["models"] = ModelOperations(choice)
    plugs.status["model"] = lambda: model and _status(services, model)
    if model:
        plugs.checks.append(partial(_check, services, model))
    return model


def _status(services: Services, model: Model) -> Json:
    caps, outage, pause = services.settings.model, model.backoff.outage(), model.backoff.pause()
    return {
        "name": model.name,
        "today": spent_json(services.store.spending.today()),
        "daily_calls": caps.daily_calls,
        "daily_tokens": caps.daily_tokens,
        "problem": outage.reason if outage else None,
        "paused_until": iso_time(pause.ends_at()) if pause else None,
    }


async def _check(services: Services, model: Model) -> list[Finding]:
    """Spends nothing."""
    caps, today = services.settings.model, services.store.spending.today()
    if obstacle := await model.obstacle():
        return [Finding("model", False, obstacle)]
    if outage := model.backoff.outage():
        return [Finding("model", False, f"The last call failed: {outage.reason}", "`reflectd run` tries again.")]
    if caps.url and caps.agent:
        return [Finding("model", False, "model.agent has no effect while model.url is set.", "Remove one of them.")]
    spent = f"{today.calls:,} of {caps.daily_calls:,} calls and {today.tokens:,} of {caps.daily_tokens:,} tokens"
    return [Finding("model", True, f"{model.name} has used {spent} today.")]
