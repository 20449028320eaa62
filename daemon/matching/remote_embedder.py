"""A server with OpenAI's embeddings API. Its callers have redacted every text."""

import asyncio
import os
from collections.abc import Sequence
from http import HTTPStatus

import msgspec
import numpy as np

from reflectd.config.errors import ReflectdError
from reflectd.config.model_url import api_base, below
from reflectd.daemon.matching.embedder import Floats, Refused
from reflectd.daemon.runtime.http_client import HttpClient, NoReply, bearer

KEY_VARIABLE = "REFLECTD_EMBED_API_KEY"
TEXTS_PER_REQUEST = 128
MAX_REPLY_BYTES = 32 << 20
_ABOUT_THE_TEXT = (400, 413, 422, 500)  # llama.cpp answers 500 to a text that is too long
_REMEDY = "Check the server, core.embed_url and core.embed_model."
_KEY_REMEDY = f"Check {KEY_VARIABLE}, then run `reflectd down` and `reflectd up`."


class _Item(msgspec.Struct):
    embedding: list[float]
    index: int = 0


class _Reply(msgspec.Struct):
    data: list[_Item]


class RemoteEmbedder:
    # A hook gives up after half a second, and must get the keyword match before then.
    deadline_s = 0.3

    def __init__(self, url: str, model: str) -> None:
        self._url = below(api_base(url, "core.embed_url"), "embeddings")
        self._shown = self._url.with_user(None).with_query(None)  # either may hold a key
        self._model = model
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if self._key and (self._url.user is not None or not (self._key.isascii() and self._key.isprintable())):
            raise self._failure("has a key that cannot be sent, or a user name beside its key", _KEY_REMEDY)
        self._http = HttpClient(MAX_REPLY_BYTES)
        self.name = f"{model} remote"

    def reads(self, text: str) -> bool:
        return True

    def embed(self, texts: Sequence[str], *, urgent: bool = False) -> asyncio.Future[Floats]:
        return asyncio.create_task(self._vectors(texts))

    async def close(self) -> None:
        await self._http.aclose()

    async def _vectors(self, texts: Sequence[str]) -> Floats:
        rows: list[list[float]] = []
        for start in range(0, len(texts), TEXTS_PER_REQUEST):
            items = await self._items(texts[start : start + TEXTS_PER_REQUEST])
            rows += (item.embedding for item in sorted(items, key=lambda item: item.index))
        if len(rows) != len(texts) or len(set(map(len, rows))) != 1:
            raise self._failure("did not give one vector of the same width for each text")
        return np.array(rows, np.float32)

    async def _items(self, texts: Sequence[str]) -> list[_Item]:
        try:
            reply = await self._http.request(self._url, bearer(self._key), {"model": self._model, "input": list(texts)})
        except NoReply as error:
            raise self._failure(str(error), error.remedy or _REMEDY) from None
        if reply.refuses_key:
            raise self._failure(f"wants another key (status {reply.status})", _KEY_REMEDY)
        if reply.status != HTTPStatus.OK:
            kind = Refused if reply.status in _ABOUT_THE_TEXT else ReflectdError
            raise self._failure(f"answered with status {reply.status}", kind=kind)
        if reply.is_too_long:
            raise self._failure(f"answered with over {MAX_REPLY_BYTES >> 20} MiB")
        if (found := reply.decoded(_Reply)) is None:
            raise self._failure("did not answer with embeddings")
        return found.data

    def _failure(self, what: str, remedy: str = _REMEDY, kind: type[ReflectdError] = ReflectdError) -> ReflectdError:
        return kind(f"The embedder at {self._shown} {what}. {remedy}")
