"""Choosing a model, and what it has cost."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import replace

from reflectd.config.errors import ReflectdError
from reflectd.daemon.extraction.trial import try_model
from reflectd.daemon.lessons.presentation import Json
from reflectd.daemon.llm.factory import BackendFactory, Offer
from reflectd.store.days import iso_day
from reflectd.store.local.spending import Spent

MAX_DAYS = 3660

Agent = Literal["opencode", "claude", "codex"]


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

    async def offers(self, path: str | None = None) -> list[Offer]:
        return await self._choice.offers(path)

    async def installed(self, agent: Agent, path: str | None = None) -> Offer | None:
        return await self._choice.installed(agent, path)

    async def served(self, url: str, name: str = "", api_key_env: str = "") -> list[Offer]:
        return await self._choice.served(url, name, api_key_env)

    async def names(self, url: str, api_key_env: str = "") -> list[str]:
        """Of the models that run on the server itself."""
        return [offer.name for offer in await self.served(url, "", api_key_env) if not offer.forwards_to]

    async def trial(
        self,
        url: str = "",
        name: str = "",
        api_key_env: str = "",
        agent: Literal["", Agent] = "",
        agent_path: tuple[str, ...] = (),
    ) -> Json:
        """One call on a bundled sample, under the daily caps."""
        if not (url or agent):
            raise ReflectdError("Name a URL or an agent to try.")
        spending, present = self._choice.store.spending, self._choice.settings.model
        before = spending.today().tokens
        wanted = replace(present, url=url, name=name, api_key_env=api_key_env, agent=agent, agent_path=agent_path)
        model = self._choice.model(wanted)
        titles = await try_model(model)
        tokens = max(spending.today().tokens - before, 0)
        return {"titles": titles, "tokens": tokens, "context_tokens": model.context_tokens}
