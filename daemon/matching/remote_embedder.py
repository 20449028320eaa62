"""A server with OpenAI's embeddings API. Its callers have redacted every text."""

import asyncio
import os
from collections.abc import Sequence
from http import HTTPStatus

import aiohttp
import msgspec
import numpy as np
from yarl import URL

from reflectd.config.errors import ReflectdError
from reflectd.daemon.matching.embedder import Floats, Refused

KEY_VARIABLE = "REFLECTD_EMBED_API_KEY"
TEXTS_PER_REQUEST = 128
MAX_REPLY_BYTES = 32 << 20
_ABOUT_THE_TEXT = (400, 413, 422, 500)  # llama.cpp answers 500 to a text that is too long
_REMEDY = "Check the server, core.embed_url and core.embed_model."


class _Item(msgspec.Struct):
    embedding: list[float]
    index: int = 0


class _Reply(msgspec.Struct):
    data: list[_Item]


class RemoteEmbedder:
    # A hook gives up after half a second, and must get the keyword match before then.
    deadline_s = 0.3

    def __init__(self, url: str, model: str) -> None:
        self._url = _endpoint(url)
        self._shown = self._url.with_user(None).with_query(None)  # either may hold a key
        self._model = model
        self._session: aiohttp.ClientSession | None = None
        self.name = f"{model} remote"

    def reads(self, text: str) -> bool:
        return True

    def embed(self, texts: Sequence[str], *, urgent: bool = False) -> asyncio.Future[Floats]:
        return asyncio.create_task(self._vectors(texts))

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _vectors(self, texts: Sequence[str]) -> Floats:
        rows: list[list[float]] = []
        for start in range(0, len(texts), TEXTS_PER_REQUEST):
            some = texts[start : start + TEXTS_PER_REQUEST]
            try:
                items = msgspec.json.decode(await self._post(some), type=_Reply).data
            except (ValueError, RecursionError, msgspec.DecodeError) as error:
                raise self._failure("did not answer with embeddings") from error
            rows += (item.embedding for item in sorted(items, key=lambda item: item.index))
        if len(rows) != len(texts) or len(set(map(len, rows))) != 1:
            raise self._failure("did not give one vector of the same width for each text")
        return np.array(rows, np.float32)

    async def _post(self, texts: Sequence[str]) -> bytearray:
        if self._session is None:
            key = os.environ.get(KEY_VARIABLE, "").strip()
            self._session = aiohttp.ClientSession(headers={"Authorization": f"Bearer {key}"} if key else None)
        request = {"model": self._model, "input": list(texts)}
        try:
            async with self._session.post(self._url, json=request, allow_redirects=False) as response:
                if response.status != HTTPStatus.OK:
                    kind = Refused if response.status in _ABOUT_THE_TEXT else ReflectdError
                    raise self._failure(f"answered with status {response.status}", kind)
                reply = bytearray()
                async for piece in response.content.iter_any():
                    reply += piece
                    if len(reply) > MAX_REPLY_BYTES:
                        raise self._failure(f"answered with over {MAX_REPLY_BYTES >> 20} MiB")
                return reply
        except aiohttp.ClientError as error:
            raise self._failure(f"cannot be reached ({type(error).__name__})") from error

    def _failure(self, what: str, kind: type[ReflectdError] = ReflectdError) -> ReflectdError:
        return kind(f"The embedder at {self._shown} {what}. {_REMEDY}")


def _endpoint(setting: str) -> URL:
    """The setting may name the server, its API's base or the endpoint itself."""
    try:
        url = URL(setting.strip())
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise ReflectdError("core.embed_url is not an http or https address. Give one like http://localhost:11434/v1.")
    base = url.path.rstrip("/") or "/v1"
    return url.with_path(f"{base.removesuffix('/embeddings')}/embeddings").with_query(url.query)
