"""Reaching the server that `model.url` names, and asking it about its models at no cost."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import aclosing, suppress
from http import HTTPStatus
from typing import Any, TypeVar

from msgspec import Struct
from yarl import URL

from reflectd.config import settings
from reflectd.config.errors import ReflectdError
from reflectd.config.model_url import api_base, below, shown
from reflectd.daemon.llm.backend import MAX_REPLY_BYTES
from reflectd.daemon.llm.errors import ModelUnavailable
from reflectd.daemon.runtime.http_client import RESTART, HttpClient, HttpReply, NoReply, bearer

KEY_REMEDY = f"Check the key in the variable that model.api_key_env names. {RESTART}"

T = TypeVar("T")

LISTING_S = 5
LOADING_S = 300  # as long as Ollama itself waits for a model to load
OLLAMA_CLOUD = "ollama.com"

# Ollama sends a model with such a tag to its cloud, even one that it does not list.
_CLOUD_TAG = re.compile(r":(.*-)?cloud$", re.IGNORECASE)


class Server:
    def __init__(self, model: settings.Model, environment: Mapping[str, str]) -> None:
        self._model = model
        self.key = environment.get(model.api_key_env, "").strip()
        self.name = f"{model.name or 'The model'} at {shown(model.url)}"

    async def request(
        self, path: str, body: object = None, *, headers: Mapping[str, str] | None = None, tokens_if_lost: int = 0
    ) -> HttpReply:
        """Send a request to `path` below the API's base.

        `tokens_if_lost` are the tokens to count if the connection breaks.
        """
        if problem := self._misconfiguration():
            raise ModelUnavailable(problem)
        url = below(api_base(self._model.url), path)
        try:
            async with aclosing(HttpClient(MAX_REPLY_BYTES)) as http:
                return await http.request(url, headers or bearer(self.key), body)
        except NoReply as error:
            remedy = error.remedy or "Start it, or correct model.url."
            raise ModelUnavailable(f"{self.name} {error}. {remedy}", tokens_if_lost if error.was_sent else 0) from None

    def without_key(self, text: str) -> str:
        url = api_base(self._model.url)
        for secret in filter(None, (self.key, url.password, *url.query.values())):
            text = text.replace(secret, "[key]")
        return text

    def _misconfiguration(self) -> str | None:
        try:
            url = api_base(self._model.url)
        except ReflectdError as error:
            return str(error)
        if self._model.api_key_env and not self.key:
            return f"The variable that model.api_key_env names is not set for the daemon. Export it. {RESTART}"
        if not (self.key.isascii() and self.key.isprintable()):
            return f"The model's key has characters that cannot be sent. {KEY_REMEDY}"
        if self.key and url.user is not None:
            return "model.url has a user name and model.api_key_env is set too. Remove one of them."
        return None


class _Listed(Struct):
    id: str
    loaded_context_length: Any = None  # LM Studio
    max_model_len: Any = None  # vLLM
    context_length: Any = None  # OpenRouter, Together
    context_window: Any = None  # Groq
    max_input_tokens: Any = None  # Anthropic
    meta: Any = None  # llama.cpp

    @property
    def context_tokens(self) -> int | None:
        sizes = [self.loaded_context_length, self.max_model_len, self.context_length, self.context_window]
        sizes += [self.max_input_tokens, isinstance(self.meta, dict) and self.meta.get("n_ctx")]
        return next((size for size in sizes if isinstance(size, int) and size > 0), None)


class _Listing(Struct):
    data: list[_Listed]


class _OllamaModel(Struct):
    name: str
    remote_host: str = ""
    context_length: int = 0  # of a loaded one


class _OllamaListing(Struct):
    models: list[_OllamaModel]

    def get(self, name: str) -> _OllamaModel | None:
        spellings = (name.lower(), f"{name.lower()}:latest")
        return next((model for model in self.models if model.name.lower() in spellings), None)


class Catalog:
    """A server's models: their names, their context sizes, and where they really run.

    OpenAI's list has only names. Some servers add the context to it; Ollama and LM Studio tell it in their own APIs.
    """

    def __init__(self, server: Server) -> None:
        self._server = server

    async def names(self) -> list[str]:
        """The server's models, or none if it has no list. Raises if it cannot be reached, or refuses the key."""
        return [model.id for model in await self._listed()]

    async def forwarding(self, names: list[str]) -> dict[str, str]:
        """For each of these models that does not run on the server, the host to which it passes the text on."""
        tags = await self._native("tags", _OllamaListing) or _OllamaListing([])
        hosts = {name: OLLAMA_CLOUD for name in names if _CLOUD_TAG.search(name)}
        for name in names:
            if (model := tags.get(name)) and model.remote_host:
                hosts[name] = _host_of(model.remote_host)
        return hosts

    async def context_tokens(self, name: str) -> int | None:
        """The context size that the server gives the model, which is often far less than the model supports."""
        try:
            listed = await self._listed()
        except ModelUnavailable:  # the call itself will say so
            return None
        if size := _context_in(listed, name):
            return size
        if await self._native("ps", _OllamaListing):
            return await self._ollama_context(name)
        studio = await self._native("v0/models", _Listing)
        return _context_in(studio.data, name) if studio else None

    async def _ollama_context(self, name: str) -> int | None:
        """Load the model and read its context size, which depends on the server's settings and memory."""
        if await self.forwarding([name]):
            return None
        # A request without a prompt only loads it. That is needed even if it is loaded, perhaps with another context.
        await self._native("generate", object, {"model": name}, LOADING_S)
        loaded = await self._native("ps", _OllamaListing)
        model = loaded.get(name) if loaded else None
        return model.context_length if model and model.context_length > 0 else None

    async def _listed(self) -> list[_Listed]:
        try:
            async with asyncio.timeout(LISTING_S):
                reply = await self._listing()
        except TimeoutError:
            raise ModelUnavailable(f"{self._server.name} gave no answer in {LISTING_S} s. See its log.") from None
        # An OpenAI key may be restricted to chat.
        if reply.refuses_key and "api.model.read" not in reply.error_message:
            raise ModelUnavailable(f"{self._server.name} wants another key. {KEY_REMEDY}")
        listing = reply.decoded(_Listing)
        return listing.data if listing else []

    async def _listing(self) -> HttpReply:
        reply = await self._server.request("models")
        if not (self._server.key and reply.status in (HTTPStatus.BAD_REQUEST, HTTPStatus.UNAUTHORIZED)):
            return reply
        # Anthropic takes a Bearer key for chat, but not for its list.
        headers = {"x-api-key": self._server.key, "anthropic-version": "2023-06-01"}
        second = await self._server.request("models", headers=headers)
        return second if second.status == HTTPStatus.OK else reply

    async def _native(self, path: str, shape: type[T], body: object = None, timeout_s: int = LISTING_S) -> T | None:
        """Call the server's own API under /api. None if it has no such endpoint."""
        with suppress(ModelUnavailable, TimeoutError):
            async with asyncio.timeout(timeout_s):
                return (await self._server.request(f"../api/{path}", body)).decoded(shape)
        return None


def _host_of(address: str) -> str:
    try:
        return URL(address).host or address
    except ValueError:
        return address


def _context_in(listed: list[_Listed], name: str) -> int | None:
    return next((model.context_tokens for model in listed if name in ("", model.id)), None)
