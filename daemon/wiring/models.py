"""The model, if the settings name one."""

import os
from functools import partial

from reflectd.config.checks import CheckResult
from reflectd.config.model_context import ADVISED_CONTEXT_TOKENS, LONGER_CONTEXT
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
        registry.checks.append(partial(_check, services, choice, model))
        registry.refreshers.append(services.model_hours.note_awake)
    return model


def _status(services: Services, model: LlmClient) -> Json:
    caps, outage, pause = services.settings.model, model.backoff.outage(), model.backoff.pause()
    return {
        "name": model.name,
        "today": spent_json(services.store.spending.today()),
        "daily_calls": caps.daily_calls,
        "daily_tokens": caps.daily_tokens,
        "context_tokens": model.context_tokens,
        "hours": services.model_hours.setting or None,
        "problem": outage.reason if outage else None,
        "paused_until": iso_time(pause.ends_at()) if pause else None,
    }


async def _check(services: Services, choice: BackendFactory, model: LlmClient) -> list[CheckResult]:
    """Spends nothing."""
    caps, today = services.settings.model, services.store.spending.today()
    if obstacle := await model.check_available():
        return [CheckResult("model", False, obstacle)]
    if outage := model.backoff.outage():
        return [CheckResult("model", False, f"The last call failed: {outage.reason}", "`reflectd run` tries again.")]
    if caps.url and caps.agent:
        return [CheckResult("model", False, "model.agent has no effect while model.url is set.", "Remove one of them.")]
    spent = f"{today.calls:,} of {caps.daily_calls:,} calls and {today.tokens:,} of {caps.daily_tokens:,} tokens"
    facts = [f"{model.name} has used {spent} today."]
    if caps.url and caps.name:
        offers = await choice.served(caps.url, caps.name, caps.api_key_env)
        facts += [f"Its server passes history on to {offer.forwards_to}." for offer in offers if offer.forwards_to]
    if model.context_tokens and model.context_tokens < ADVISED_CONTEXT_TOKENS:
        facts.append(f"Its context is only {model.context_tokens:,} tokens. {LONGER_CONTEXT}")
    if hours := services.model_hours.setting:
        facts.append(f"It works unasked during {hours}.")
    return [CheckResult("model", True, " ".join(facts))]
