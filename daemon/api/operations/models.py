"""Choosing a model, and what it has cost."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import replace

from reflectd.config import routes
from reflectd.config.errors import ReflectdError
from reflectd.config.replies.models import OfferJson, SpendingJson, TrialJson
from reflectd.daemon.api.rpc import Endpoint
from reflectd.daemon.extraction.trial import try_model
from reflectd.daemon.llm.factory import BackendFactory, ModelOffer
from reflectd.daemon.llm.health_checks import spent_json

MAX_DAYS = 3660

Agent = Literal["opencode", "claude", "codex"]


@dataclass(frozen=True)
class ModelOperations:
    _factory: BackendFactory

    def endpoints(self) -> list[Endpoint]:
        return [
            Endpoint(routes.MODELS_SPENDING, self.spending),
            Endpoint(routes.MODELS_OFFERS, self.offers),
            Endpoint(routes.MODELS_INSTALLED, self.installed),
            Endpoint(routes.MODELS_SERVED, self.served),
            Endpoint(routes.MODELS_NAMES, self.names),
            Endpoint(routes.MODELS_TRIAL, self.trial),
        ]

    def spending(self, days: Annotated[int, Meta(ge=1, le=MAX_DAYS)] = 30) -> SpendingJson:
        caps = self._factory.settings.model
        return {
            "daily_calls": caps.daily_calls,
            "daily_tokens": caps.daily_tokens,
            "days": list(map(spent_json, self._factory.store.spending.recent(days))),
        }

    async def offers(self, path: str | None = None) -> list[OfferJson]:
        return list(map(_offer_json, await self._factory.offers(path)))

    async def installed(self, agent: Agent, path: str | None = None) -> OfferJson | None:
        offer = await self._factory.installed(agent, path)
        return _offer_json(offer) if offer else None

    async def served(self, url: str, name: str = "", api_key_env: str = "") -> list[OfferJson]:
        return list(map(_offer_json, await self._factory.served(url, name, api_key_env)))

    async def names(self, url: str, api_key_env: str = "") -> list[str]:
        """The names of the models that run on the server itself."""
        return [offer.name for offer in await self._factory.served(url, "", api_key_env) if not offer.forwards_to]

    async def trial(
        self,
        url: str = "",
        name: str = "",
        api_key_env: str = "",
        agent: Literal["", Agent] = "",
        agent_path: tuple[str, ...] = (),
    ) -> TrialJson:
        """One call on a bundled sample, under the daily caps."""
        if not (url or agent):
            raise ReflectdError("Name a URL or an agent to try.")
        spending, present = self._factory.store.spending, self._factory.settings.model
        before = spending.today().tokens
        wanted = replace(present, url=url, name=name, api_key_env=api_key_env, agent=agent, agent_path=agent_path)
        model = self._factory.model(wanted)
        titles = await try_model(model)
        tokens = max(spending.today().tokens - before, 0)
        return {"titles": titles, "tokens": tokens, "context_tokens": model.context_tokens}


def _offer_json(offer: ModelOffer) -> OfferJson:
    return {
        "host": offer.host,
        "url": offer.url,
        "name": offer.name,
        "agent": offer.agent,
        "agent_path": offer.agent_path,
        "forwards_to": offer.forwards_to,
        "problem": offer.problem,
    }
