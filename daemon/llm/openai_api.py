"""The backend for servers with OpenAI's chat completions API: the request, its errors, and the reply."""

import re
from collections.abc import Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Annotated, Any

import msgspec

from reflectd.config import settings
from reflectd.config.model_url import LONGER_CONTEXT
from reflectd.daemon.llm import structured_output
from reflectd.daemon.llm.backend import (
    MAX_REPLY_BYTES,
    LlmRequest,
    Reply,
    RetryWithoutOption,
    RetryWithShorterAnswer,
    is_overflow_error,
    likely_tokens,
    quoted,
)
from reflectd.daemon.llm.errors import BadAnswer, ContextOverflow, ModelError, ModelUnavailable
from reflectd.daemon.llm.server import KEY_REMEDY, Catalog, Server
from reflectd.daemon.runtime.http_client import HttpReply
from reflectd.store.days import Clock

TEMPERATURE = 0.2  # not 0, or a second try would repeat a bad answer

# Parts of a request that some servers refuse, and how their complaints name them.
_OPTIONS = {
    "max_tokens": re.compile("max_completion_tokens"),
    "temperature": re.compile("temperature", re.IGNORECASE),
    "response_format": re.compile("response.?format|schema|grammar|structured|json.mode", re.IGNORECASE),
}
_EFFORT = re.compile("reasoning|think", re.IGNORECASE)
_FILTERED = re.compile("content.?(filter|policy|management)|moderation|flagged|invalid_prompt", re.IGNORECASE)
_MALFORMED = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)
_REMEDIES = {403: KEY_REMEDY, 402: "Check the account.", 429: "Wait, or check the account's limits."}
# In the words of OpenAI, Groq, Anthropic and DeepSeek.
_MOST_ANSWER = re.compile(
    r"max_(?:completion_)?tokens.{0,60}?(?:at most|less than or equal to|\d >|is \[1,) `?([1-9]\d{2,6})\b"
)
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"([0-9]+(?:\.[0-9]+)?)s"')  # Gemini's, in place of a header
_Count = Annotated[int, msgspec.Meta(ge=0, le=1 << 40)]


class _Part(msgspec.Struct):
    type: str = "text"
    text: str = ""


class _Message(msgspec.Struct):
    content: str | list[_Part] | None = None
    reasoning_content: Any = None  # LM Studio, llama.cpp
    reasoning: Any = None  # Ollama


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Details(msgspec.Struct):
    reasoning_tokens: _Count | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: _Count | None = None
    completion_tokens: _Count | None = None
    total_tokens: _Count | None = None
    completion_tokens_details: _Details | None = None

    @property
    def itemised(self) -> int:
        return (self.prompt_tokens or 0) + (self.completion_tokens or 0)

    @property
    def shows_reasoning(self) -> bool:
        """Whether the model used reasoning tokens. Gemini counts them only in the total."""
        details = self.completion_tokens_details
        return bool(details and details.reasoning_tokens) or 0 < self.itemised < (self.total_tokens or 0)


class _Completion(msgspec.Struct):
    choices: Annotated[list[_Choice], msgspec.Meta(min_length=1)]
    usage: Any = None  # read apart, so that a strange one does not cost the answer


class OpenAiBackend:
    added_tokens = 256  # the chat template
    assumed_context_tokens = 32_768

    def __init__(self, model: settings.Model, environment: Mapping[str, str], clock: Clock) -> None:
        self._model = model
        self._server = Server(model, environment)
        self._catalog = Catalog(self._server)
        self._clock = clock
        self._refused: set[str] = set()
        self._refused_efforts = {""}
        self._is_guessing = False  # that an error which named no option was about response_format
        self.name = self._server.name

    async def check_available(self) -> str | None:
        try:
            await self._catalog.names()
        except ModelUnavailable as error:
            return str(error)
        return None

    async def context_tokens(self) -> int | None:
        return await self._catalog.context_tokens(self._model.name)

    async def reply(self, request: LlmRequest) -> Reply:
        payload = self._payload(request)
        response = await self._server.request("chat/completions", payload, tokens_if_lost=request.assumed_tokens)
        if response.is_too_long:
            raise BadAnswer(
                f"{self.name} sent over {MAX_REPLY_BYTES >> 20} MiB. Check model.url.", request.assumed_tokens
            )
        if response.status == HTTPStatus.OK and (reply := read_completion(response)):
            self._is_guessing = False
            return reply
        raise self._failure(response, request)

    def _payload(self, request: LlmRequest) -> dict[str, Any]:
        schema = {"name": "answer", "strict": True, "schema": request.schema}
        payload: dict[str, Any] = {
            "model": self._model.name or "default",
            "messages": [
                {"role": "system", "content": request.instructions},
                {"role": "user", "content": request.text},
            ],
            "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens": request.max_answer_tokens,
            "temperature": TEMPERATURE,
            "response_format": {"type": "json_schema", "json_schema": schema},
            "stream": False,
        }
        if request.effort not in self._refused_efforts:
            payload["reasoning_effort"] = request.effort
        return {key: value for key, value in payload.items() if key not in self._refused}

    def _failure(self, response: HttpReply, request: LlmRequest) -> ModelError | RetryWithoutOption:
        status = response.status
        if not response.refuses_key and (fault := self._fault_of_request(response, request)):
            return fault
        what = "did not answer with a chat completion" if status == HTTPStatus.OK else f"answered with status {status}"
        words = quoted(self._server.without_key(response.error_message), request.text)
        usual = _REMEDIES.get(status, "See its log." if status >= 500 else "Check model.url and model.name.")
        return ModelUnavailable(
            f"{self.name} {what}{f' ({words})' if words else ''}. {KEY_REMEDY if response.refuses_key else usual}",
            0 if 300 <= status < 500 else likely_tokens(request.instructions, request.text),
            retry_after_s=_retry_after(response, self._clock()),
        )

    def _fault_of_request(self, response: HttpReply, request: LlmRequest) -> ModelError | RetryWithoutOption | None:
        status, body = response.status, response.text
        is_about_request = status in (*_MALFORMED, HTTPStatus.OK, 500, 501)
        if status in _MALFORMED and (most := _MOST_ANSWER.search(body)) and int(most[1]) < request.max_answer_tokens:
            return RetryWithShorterAnswer(int(most[1]))
        if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE or (is_about_request and is_overflow_error(body)):
            return ContextOverflow(f"The text is too long for {self.name}. {LONGER_CONTEXT}")
        if status in _MALFORMED and _FILTERED.search(body):
            return BadAnswer(f"{self.name} filters this text. A local model would not.")
        if not is_about_request or status == HTTPStatus.OK:
            return None
        if request.effort not in self._refused_efforts and _EFFORT.search(body):
            if self._model.reasoning_effort:
                words = quoted(self._server.without_key(response.error_message), request.text)
                return ModelUnavailable(f"{self.name} refuses model.reasoning_effort ({words}). Change or remove it.")
            self._refused_efforts.add(request.effort)
            return RetryWithoutOption()
        return RetryWithoutOption() if self._drop_option(status, body) else None

    def _drop_option(self, status: int, body: str) -> bool:
        """Leave one more option out of later requests. False if that cannot help."""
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


def _retry_after(response: HttpReply, now: float) -> float | None:
    headers, delay = response.headers, _RETRY_DELAY.search(response.text)
    value = headers.get("Retry-After", delay[1] if delay else "").strip()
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


def read_completion(response: HttpReply) -> Reply | None:
    """Read a chat completion in any of the forms that servers give it. None if the response is not one."""
    if (completion := response.decoded(_Completion)) is None:
        return None
    try:
        usage = msgspec.convert(completion.usage, _Usage, strict=False)
    except msgspec.ValidationError:
        usage = _Usage()
    choice = completion.choices[0]
    content = choice.message.content or ""
    text = content if isinstance(content, str) else "".join(part.text for part in content if part.type == "text")
    thoughts = choice.message.reasoning_content or choice.message.reasoning
    # LM Studio can hold the thoughts to the schema, and stop there. JSON amid other thoughts is only a draft.
    if not text.strip() and isinstance(thoughts, str) and structured_output.is_one_object(thoughts):
        text = thoughts
    return Reply(
        text,
        max(usage.total_tokens or 0, usage.itemised) or None,
        is_cut_off=choice.finish_reason == "length",
        has_reasoned=bool(thoughts) or usage.shows_reasoning or not text.strip() or structured_output.has_thought(text),
        question_tokens=usage.prompt_tokens,
    )
