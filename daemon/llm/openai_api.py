"""A server with OpenAI's chat completions API."""

import asyncio
import re
import urllib.request
from collections.abc import Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Annotated, Any

import aiohttp
import msgspec

from reflectd.config import settings
from reflectd.config.errors import ReflectdError
from reflectd.config.model_url import api_base, is_local, shown
from reflectd.daemon.llm.backend import (
    MAX_REPLY_BYTES,
    LlmRequest,
    Reply,
    RetryWithoutOption,
    likely_tokens,
    quoted,
    tells_of_overflow,
)
from reflectd.daemon.llm.errors import BadAnswer, ContextOverflow, ModelError, ModelUnavailable
from reflectd.store.days import Clock

CONNECT_S = 15
LISTING_S = 5
TEMPERATURE = 0.2  # not 0, or a second try would repeat a bad answer

# Parts of a request that some servers refuse, and how their complaints name them.
_OPTIONS = {
    "max_tokens": re.compile("max_completion_tokens"),
    "temperature": re.compile("temperature", re.IGNORECASE),
    "response_format": re.compile("response.?format|schema|grammar|structured|json.mode", re.IGNORECASE),
}
_FILTERED = re.compile("content.?(filter|policy|management)|moderation|flagged|invalid_prompt", re.IGNORECASE)
_MALFORMED = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)
_KEY_REMEDY = "Check the key in the variable that model.api_key_env names, then run `reflectd down` and `reflectd up`."
_REMEDIES = {401: _KEY_REMEDY, 403: _KEY_REMEDY, 402: "Check the account.", 429: "Wait, or check the account's limits."}

_Count = Annotated[int, msgspec.Meta(ge=0, le=1 << 40)]


class _Part(msgspec.Struct):
    type: str = "text"
    text: str = ""


class _Message(msgspec.Struct):
    content: str | list[_Part] | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: _Count | None = None
    completion_tokens: _Count | None = None
    total_tokens: _Count | None = None


class _Completion(msgspec.Struct):
    choices: Annotated[list[_Choice], msgspec.Meta(min_length=1)]
    usage: Any = None  # read apart, so that a strange one does not cost the answer


class _Listed(msgspec.Struct):
    id: str
    max_model_len: Any = None  # vLLM
    context_length: Any = None  # OpenRouter, Together
    context_window: Any = None  # Groq


class _Listing(msgspec.Struct):
    data: list[_Listed]


class Endpoint:
    added_tokens = 256  # the chat template

    def __init__(self, model: settings.Model, environment: Mapping[str, str], clock: Clock) -> None:
        self._model = model
        self._key = environment.get(model.api_key_env, "").strip()
        self._clock = clock
        self._refused: set[str] = set()
        self._is_guessing = False  # that a complaint which named nothing was about response_format
        self.name = f"{model.name or 'The model'} at {shown(model.url)}"

    async def check_available(self) -> str | None:
        try:
            await self.names()
        except ModelUnavailable as error:
            return str(error)
        return None

    async def names(self) -> list[str]:
        """Of the server's models, if it lists them. This costs nothing."""
        return [model.id for model in await self._listed()]

    async def context_tokens(self) -> int | None:
        try:
            own = [model for model in await self._listed() if self._model.name in ("", model.id)]
        except ModelUnavailable:  # the call itself will say so
            return None
        sizes = (size for model in own for size in (model.max_model_len, model.context_length, model.context_window))
        return next((size for size in sizes if isinstance(size, int) and size > 0), None)

    async def _listed(self) -> list[_Listed]:
        try:
            async with asyncio.timeout(LISTING_S):
                response, body = await self._exchange("models")
        except TimeoutError:
            raise ModelUnavailable(f"{self.name} gave no answer in {LISTING_S} s. See its log.") from None
        if response.status == HTTPStatus.UNAUTHORIZED:
            raise ModelUnavailable(f"{self.name} wants another key. {_KEY_REMEDY}")
        try:
            return msgspec.json.decode(body.decode(errors="replace"), type=_Listing).data
        except (msgspec.DecodeError, RecursionError):
            return []

    def _misconfiguration(self) -> str | None:
        try:
            url = api_base(self._model.url)
        except ReflectdError as error:
            return str(error)
        if self._model.api_key_env and not self._key:
            return (
                "The variable that model.api_key_env names is not set for the daemon. "
                "Export it, then run `reflectd down` and `reflectd up`."
            )
        if not (self._key.isascii() and self._key.isprintable()):
            return f"The model's key has characters that cannot be sent. {_KEY_REMEDY}"
        if self._key and url.user is not None:
            return "model.url has a user name and model.api_key_env is set too. Remove one of them."
        return None

    async def reply(self, question: LlmRequest) -> Reply:
        response, body = await self._exchange("chat/completions", self._request(question), question.spent_unseen)
        if len(body) > MAX_REPLY_BYTES:
            raise BadAnswer(
                f"{self.name} sent over {MAX_REPLY_BYTES >> 20} MiB. Check model.url.", question.spent_unseen
            )
        text = body.decode(errors="replace")
        if response.status == HTTPStatus.OK and (reply := _completion(text)):
            self._is_guessing = False
            return reply
        raise self._failure(response, self._without_key(text), question)

    def _request(self, question: LlmRequest) -> dict[str, Any]:
        schema = {"name": "answer", "strict": True, "schema": question.schema}
        request = {
            "model": self._model.name or "default",
            "messages": [
                {"role": "system", "content": question.instructions},
                {"role": "user", "content": question.text},
            ],
            "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens": question.max_answer_tokens,
            "temperature": TEMPERATURE,
            "response_format": {"type": "json_schema", "json_schema": schema},
            "stream": False,
        }
        return {key: value for key, value in request.items() if key not in self._refused}

    async def _exchange(
        self, path: str, request: dict[str, Any] | None = None, at_stake: int = 0
    ) -> tuple[aiohttp.ClientResponse, bytearray]:
        if problem := self._misconfiguration():
            raise ModelUnavailable(problem)
        try:
            return await self._send(path, request)
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, UnicodeError) as error:
            why = "TLS failed" if isinstance(error, aiohttp.ClientSSLError) else "no connection"
            raise ModelUnavailable(f"{self.name} cannot be reached ({why}). Start it, or correct model.url.") from None
        except aiohttp.ClientError as error:
            raise ModelUnavailable(f"{self.name} broke off ({type(error).__name__}). See its log.", at_stake) from None

    async def _send(self, path: str, request: dict[str, Any] | None) -> tuple[aiohttp.ClientResponse, bytearray]:
        base = api_base(self._model.url)
        is_direct = is_local(base) or urllib.request.proxy_bypass(base.host or "")
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(connect=CONNECT_S)) as session,
            session.request(
                "POST" if request else "GET",
                (base / path).with_query(base.query),
                json=request,
                headers={"Authorization": f"Bearer {self._key}"} if self._key else None,
                proxy=None if is_direct else urllib.request.getproxies().get(base.scheme),
                allow_redirects=False,  # history goes only where the settings say
            ) as response,
        ):
            body = bytearray()
            while len(body) <= MAX_REPLY_BYTES and (piece := await response.content.readany()):
                body += piece
            return response, body

    def _without_key(self, text: str) -> str:
        url = api_base(self._model.url)
        for secret in filter(None, (self._key, url.password, *url.query.values())):
            text = text.replace(secret, "[key]")
        return text

    def _failure(
        self, response: aiohttp.ClientResponse, body: str, question: LlmRequest
    ) -> ModelError | RetryWithoutOption:
        status = response.status
        is_about_request = status in (*_MALFORMED, HTTPStatus.OK, 500, 501)
        if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE or (is_about_request and tells_of_overflow(body)):
            return ContextOverflow(
                f"The text is too long for {self.name}. Give it a longer context, or lower core.transcript_max_chars."
            )
        if status in _MALFORMED and _FILTERED.search(body):
            return BadAnswer(f"{self.name} filters this text. A local model would not.")
        if is_about_request and status != HTTPStatus.OK and self._gives_way(status, body):
            return RetryWithoutOption()
        what = "did not answer with a chat completion" if status == HTTPStatus.OK else f"answered with status {status}"
        words = _complaint(body, question)
        remedy = _REMEDIES.get(status, "See its log." if status >= 500 else "Check model.url and model.name.")
        return ModelUnavailable(
            f"{self.name} {what}{f' ({words})' if words else ''}. {remedy}",
            0 if 300 <= status < 500 else likely_tokens(question.instructions, question.text),
            retry_after_s=_retry_after(response.headers, self._clock()),
        )

    def _gives_way(self, status: int, body: str) -> bool:
        """Leave out one more part of the request, if that may help."""
        for option, named in _OPTIONS.items():
            if option not in self._refused and named.search(body):
                self._refused.add(option)
                return True
        if self._is_guessing:
            self._is_guessing = False
            self._refused.remove("response_format")
        elif status in _MALFORMED and "response_format" not in self._refused:
            self._is_guessing = True
            self._refused.add("response_format")
        return self._is_guessing


def _completion(body: str) -> Reply | None:
    try:
        completion = msgspec.json.decode(body, type=_Completion)
    except (msgspec.DecodeError, RecursionError):
        return None
    try:
        usage = msgspec.convert(completion.usage, _Usage, strict=False)
    except msgspec.ValidationError:
        usage = _Usage()
    tokens = max(usage.total_tokens or 0, (usage.prompt_tokens or 0) + (usage.completion_tokens or 0))
    choice = completion.choices[0]
    content = choice.message.content or ""
    text = content if isinstance(content, str) else "".join(part.text for part in content if part.type == "text")
    return Reply(text, tokens or None, choice.finish_reason == "length")


def _complaint(body: str, question: LlmRequest) -> str:
    try:
        error = msgspec.json.decode(body)
        error = error.get("error", error)
        message = error if isinstance(error, str) else error["message"]
    except (msgspec.DecodeError, RecursionError, AttributeError, KeyError, TypeError):
        return ""
    return quoted(message, question) if isinstance(message, str) else ""


def _retry_after(headers: Mapping[str, str], now: float) -> float | None:
    value = headers.get("Retry-After", "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        return float(value)
    moment, sent_at = _http_date(value), _http_date(headers.get("Date", ""))
    # Against the server's own clock, if it shows it: the two may differ.
    return None if moment is None else moment - (now if sent_at is None else sent_at)


def _http_date(value: str) -> float | None:
    try:
        moment = parsedate_to_datetime(value)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
