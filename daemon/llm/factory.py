"""From settings to a model, and what this machine has to offer as one."""

import asyncio
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from reflectd.config.paths import Paths
from reflectd.config.settings import Model as Wanted
from reflectd.config.settings import Settings
from reflectd.daemon.llm.backend import Backend
from reflectd.daemon.llm.claude import Claude
from reflectd.daemon.llm.client import LlmClient
from reflectd.daemon.llm.errors import ModelUnavailable
from reflectd.daemon.llm.openai_api import Endpoint
from reflectd.daemon.llm.opencode import OpenCode
from reflectd.store.store import Store

USUAL_PORTS = {"llama.cpp": 8080, "Ollama": 11434, "LM Studio": 1234, "vLLM": 8000}
AGENTS = {"opencode": "OpenCode", "claude": "Claude Code"}

_NOT_FOR_CHAT = re.compile("embed|minilm|bge-|rerank|whisper", re.IGNORECASE)


@dataclass(frozen=True)
class Offer:
    host: str  # the program's name
    url: str = ""
    name: str = ""
    agent: str = ""


@dataclass(frozen=True)
class BackendFactory:
    store: Store
    settings: Settings
    paths: Paths
    environment: Mapping[str, str]
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)  # a model on trial waits for the chosen one

    def model(self, wanted: Wanted) -> LlmClient:
        return LlmClient(self._backend(wanted), self.store, self.settings, self._turn)

    async def names_at(self, url: str, api_key_env: str = "") -> list[str]:
        endpoint = Endpoint(Wanted(url=url, api_key_env=api_key_env), self.environment, self.store.clock)
        return [name for name in await endpoint.names() if not _NOT_FOR_CHAT.search(name)]

    async def offers(self) -> list[Offer]:
        """Servers first: they cost nothing, and history stays on the machine."""
        served = await asyncio.gather(*(self._served(host, port) for host, port in USUAL_PORTS.items()))
        installed = [
            Offer(host, agent=agent)
            for agent, host in AGENTS.items()
            if not await self._backend(Wanted(agent=agent)).check_available()
        ]
        return [offer for offers in served for offer in offers] + installed

    async def _served(self, host: str, port: int) -> list[Offer]:
        url = f"http://127.0.0.1:{port}/v1"
        try:
            return [Offer(host, url, name) for name in await self.names_at(url)]
        except ModelUnavailable:
            return []

    def _backend(self, wanted: Wanted) -> Backend:
        if wanted.url:
            return Endpoint(wanted, self.environment, self.store.clock)
        agent = Claude if wanted.agent == "claude" else OpenCode
        return agent(replace(self.settings, model=wanted), self.paths, self.environment)
