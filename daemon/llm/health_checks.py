"""What `status` and `doctor` say about the language model."""

from dataclasses import dataclass

from reflectd.config.checks import CheckResult
from reflectd.config.model_url import ADVISED_CONTEXT_TOKENS, LONGER_CONTEXT
from reflectd.config.replies.models import ModelStatusJson, SpentJson
from reflectd.daemon.llm.client import LlmClient
from reflectd.daemon.llm.factory import BackendFactory
from reflectd.daemon.runtime.model_hours import ModelHours
from reflectd.store.days import iso_day, iso_time
from reflectd.store.local.spending import Spent


def spent_json(spent: Spent) -> SpentJson:
    return {"day": iso_day(spent.day), "calls": spent.calls, "failed": spent.failed, "tokens": spent.tokens}


@dataclass(frozen=True)
class ModelHealth:
    _factory: BackendFactory
    _model: LlmClient
    _hours: ModelHours

    def status(self) -> ModelStatusJson:
        model = self._model
        caps, outage, pause = self._factory.settings.model, model.backoff.outage(), model.backoff.pause()
        return {
            "name": model.name,
            "today": spent_json(self._factory.store.spending.today()),
            "daily_calls": caps.daily_calls,
            "daily_tokens": caps.daily_tokens,
            "context_tokens": model.context_tokens,
            "hours": self._hours.setting or None,
            "problem": outage.reason if outage else None,
            "paused_until": iso_time(pause.ends_at()) if pause else None,
        }

    async def check(self) -> list[CheckResult]:
        """`doctor`'s findings about the model. This spends no tokens."""
        model = self._model
        caps, today = self._factory.settings.model, self._factory.store.spending.today()
        if problem := await model.check_available():
            return [CheckResult("model", False, problem)]
        if outage := model.backoff.outage():
            return [
                CheckResult("model", False, f"The last call failed: {outage.reason}", "`reflectd run` tries again.")
            ]
        if caps.url and caps.agent:
            return [
                CheckResult("model", False, "model.agent has no effect while model.url is set.", "Remove one of them.")
            ]
        spent = f"{today.calls:,} of {caps.daily_calls:,} calls and {today.tokens:,} of {caps.daily_tokens:,} tokens"
        facts = [f"{model.name} has used {spent} today."]
        if caps.url and caps.name:
            offers = await self._factory.served(caps.url, caps.name, caps.api_key_env)
            facts += [f"Its server passes history on to {offer.forwards_to}." for offer in offers if offer.forwards_to]
        if model.context_tokens and model.context_tokens < ADVISED_CONTEXT_TOKENS:
            facts.append(f"Its context is only {model.context_tokens:,} tokens. {LONGER_CONTEXT}")
        if hours := self._hours.setting:
            facts.append(f"It works unasked during {hours}.")
        return [CheckResult("model", True, " ".join(facts))]
