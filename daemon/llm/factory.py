"""Building the model client from the settings, and finding the models that this machine could use."""

import asyncio
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from reflectd.config.paths import Paths
from reflectd.config.settings import Model as Wanted
from reflectd.config.settings import Settings
from reflectd.daemon.llm.backend import Backend
from reflectd.daemon.llm.claude import Claude
from reflectd.daemon.llm.client import LlmClient
from reflectd.daemon.llm.codex import Codex
from reflectd.daemon.llm.errors import ModelUnavailable
from reflectd.daemon.llm.headless import HeadlessAgent
from reflectd.daemon.llm.openai_api import OpenAiBackend
from reflectd.daemon.llm.opencode import OpenCode
from reflectd.daemon.llm.server import Catalog, Server
from reflectd.store.store import Store

USUAL_PORTS = {"llama.cpp": 8080, "Ollama": 11434, "LM Studio": 1234, "vLLM": 8000}
AGENTS: dict[str, tuple[str, Callable[[Settings, Paths, Mapping[str, str]], HeadlessAgent]]] = {
    "opencode": ("OpenCode", OpenCode),
    "claude": ("Claude Code", Claude),
    "codex": ("Codex", Codex),
}

_NOT_FOR_CHAT = re.compile("embed|minilm|bge-|rerank|whisper", re.IGNORECASE)


@dataclass(frozen=True)
class ModelOffer:
    """A model that `reflectd setup model` can offer."""

    host: str  # the program's name
    url: str = ""
    name: str = ""
    agent: str = ""
    agent_path: tuple[str, ...] = ()
    forwards_to: str = ""  # the host that gets the text, if the server only passes it on
    problem: str = ""  # why it cannot be used


@dataclass(frozen=True)
class BackendFactory:
    store: Store
    settings: Settings
    paths: Paths
    environment: Mapping[str, str]
    _lock: asyncio.Lock = field(default_factory=asyncio.Lock)  # shared, so all clients make one call at a time

    def model(self, wanted: Wanted) -> LlmClient:
        backend: Backend
        if wanted.url:
            backend = OpenAiBackend(wanted, self.environment, self.store.clock)
        else:
            backend = self._agent(wanted, self.environment)
        return LlmClient(backend, self.store, replace(self.settings, model=wanted), self._lock)

    async def served(self, url: str, name: str = "", api_key_env: str = "", host: str = "") -> list[ModelOffer]:
        """The model of that name, or else all of the server's that can chat."""
        catalog = Catalog(Server(Wanted(url=url, api_key_env=api_key_env), self.environment))
        names = [name] if name else [each for each in await catalog.names() if not _NOT_FOR_CHAT.search(each)]
        forwarding = await catalog.forwarding(names)
        return [ModelOffer(host, url, each, forwards_to=forwarding.get(each, "")) for each in names]

    async def installed(self, agent: str, path: str | None) -> ModelOffer | None:
        """The offer for an agent, if it is installed.

        `path` is the person's PATH, which may differ from the daemon's.
        """
        environment = self.environment if path is None else {**self.environment, "PATH": path}
        program = self._agent(Wanted(agent=agent), environment)
        if (directories := program.directories()) is None:
            return None
        problem = await program.check_available() or ""
        return ModelOffer(AGENTS[agent][0], agent=agent, agent_path=directories, problem=problem)

    async def offers(self, path: str | None = None) -> list[ModelOffer]:
        """All models found here. Local ones come first: they cost nothing, and history stays on the machine."""
        served = await asyncio.gather(*(self._on_usual_port(host, port) for host, port in USUAL_PORTS.items()))
        installed = await asyncio.gather(*(self.installed(agent, path) for agent in AGENTS))
        found = [*(offer for offers in served for offer in offers), *filter(None, installed)]
        return sorted(found, key=lambda offer: (bool(offer.problem), bool(offer.forwards_to)))

    async def _on_usual_port(self, host: str, port: int) -> list[ModelOffer]:
        try:
            return await self.served(f"http://127.0.0.1:{port}/v1", host=host)
        except ModelUnavailable:
            return []

    def _agent(self, wanted: Wanted, environment: Mapping[str, str]) -> HeadlessAgent:
        return AGENTS[wanted.agent][1](replace(self.settings, model=wanted), self.paths, environment)
