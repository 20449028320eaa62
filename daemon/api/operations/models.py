"""Choosing a model, and what it has cost."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from reflectd.config import settings
from reflectd.config.errors import ReflectdError
from reflectd.daemon.extraction.trial import try_model
from reflectd.daemon.lessons.presentation import Json
from reflectd.daemon.llm.factory import BackendFactory, Offer
from reflectd.store.days import iso_day
from reflectd.store.local.spending import Spent

MAX_DAYS = 3660


def spent_json(spent: Spent) -> Json:
    return {"day": iso_day(spent.day), "calls": spent.calls, "failed": spent.failed, "tokens": spent.tokens}


@dataclass(frozen=True)
class ModelOperations:
    _choice: BackendFactory

    def spending(self, days: Annotated[int, Meta(ge=1, le=MAX_DAYS)] = 30) -> Json:
        caps = self._choice.settings.model
        return {
            "daily_calls": caps.daily_calls,
            "daily_tokens": caps.daily_tokens,
            "days": list(map(spent_json, self._choice.store.spending.recent(days))),
        }

    async def offers(self) -> list[Offer]:
        return await self._choice.offers()

    async def names(self, url: str, api_key_env: str = "") -> list[str]:
        return await self._choice.names_at(url, api_key_env)

    async def trial(
        self, url: str = "", name: str = "", api_key_env: str = "", agent: Literal["", "opencode", "claude"] = ""
    ) -> Json:
        """One call on a bundled sample, under the daily caps."""
        if not (url or agent):
            raise ReflectdError("Name a URL or an agent to try.")
        spending = self._choice.store.spending
        before = spending.today().tokens
        titles = await try_model(self._choice.model(settings.Model(url, name, api_key_env, agent)))
        return {"titles": titles, "tokens": max(spending.today().tokens - before, 0)}
