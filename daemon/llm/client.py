"""The only way to a model: one call at a time, redacted, paid for in advance, and checked for its shape."""

import asyncio
from dataclasses import dataclass
from typing import Generic, TypeVar

import msgspec

from reflectd.config.settings import Settings
from reflectd.daemon.llm import structured_output
from reflectd.daemon.llm.backend import (
    BYTES_PER_TOKEN,
    Backend,
    LlmRequest,
    Reply,
    RetryWithoutOption,
    likely_tokens,
    size,
)
from reflectd.daemon.llm.backoff import Backoff
from reflectd.daemon.llm.budget import MAX_ANSWER_TOKENS, MIN_ANSWER_TOKENS, Budget
from reflectd.daemon.llm.errors import BadAnswer, ModelError, ModelUnavailable, TimedOut
from reflectd.store.days import iso_time
from reflectd.store.redaction import redact
from reflectd.store.store import Store

T = TypeVar("T")

USUAL_CONTEXT_TOKENS = 32_768  # where nobody says


@dataclass(frozen=True)
class Answer(Generic[T]):
    value: T
    tokens: int


class LlmClient:
    def __init__(self, backend: Backend, store: Store, settings: Settings, turn: asyncio.Lock | None = None) -> None:
        self.name = backend.name
        self.check_available = backend.check_available
        self.backoff = Backoff(store.memo, store.clock, backend.name)
        self._backend = backend
        self._budget = Budget(store.spending, settings.model)
        self._timeout_s = settings.core.run_timeout_s
        self._turn = turn or asyncio.Lock()
        self._context_tokens = settings.model.context_tokens or None
        self._answer_tokens = settings.model.answer_tokens

    async def room_for_text(self, instructions: str, shape: type) -> int:
        """The bytes that fit in the model's context beside these instructions and an answer."""
        self._context_tokens = self._context_tokens or await self._backend.context_tokens()
        fixed = likely_tokens(with_schema(instructions, shape)) + self._backend.added_tokens
        return ((self._context_tokens or USUAL_CONTEXT_TOKENS) - fixed - self._longest_answer) * BYTES_PER_TOKEN

    @property
    def _longest_answer(self) -> int:
        share = (self._context_tokens or USUAL_CONTEXT_TOKENS) // 4
        return self._answer_tokens or min(max(share, MIN_ANSWER_TOKENS), MAX_ANSWER_TOKENS)

    async def ask(
        self, instructions: str, text: str, shape: type[T], *, now: bool = False, batches: int = 1
    ) -> Answer[T]:
        """`now` is for a person's command: it skips a pause that the server did not ask for.

        The model has `run_timeout_s` for each of the `batches` that the text holds.
        """
        schema = structured_output.strict_schema(shape)
        instructions = with_schema(instructions, shape)
        text = await asyncio.to_thread(redact, text)
        fixed = size(instructions) + self._backend.added_tokens
        async with self._turn:
            if outage := self.backoff.pause(insisting=now):
                until = iso_time(outage.ends_at(insisting=now))
                raise ModelUnavailable(f"{outage.reason} No call is made before {until}.")
            while True:
                room = self._budget.room_for_answer(fixed, size(text), self._longest_answer)
                try:
                    return await self._call(LlmRequest(instructions, text, schema, room), shape, fixed, batches)
                except RetryWithoutOption:
                    continue

    async def _call(self, question: LlmRequest, shape: type[T], fixed: int, batches: int) -> Answer[T]:
        spending = self._budget.spending
        reservation = spending.reserve(fixed + size(question.text) + question.max_answer_tokens)
        try:
            answer = _read(await self._reply(question, reservation.tokens, self._timeout_s * batches), question, shape)
        except RetryWithoutOption:
            spending.settle(reservation, 0, succeeded=False)
            raise
        except ModelError as error:
            spending.settle(reservation, error.tokens, succeeded=False)
            if isinstance(error, ModelUnavailable):
                self.backoff.failed(str(error), error.retry_after_s)
            raise
        spending.settle(reservation, answer.tokens, succeeded=True)
        return answer

    async def _reply(self, question: LlmRequest, worst_case: int, timeout_s: int) -> Reply:
        try:
            async with asyncio.timeout(timeout_s):
                reply = await self._backend.reply(question)
        except TimeoutError:
            raise TimedOut(
                f"{self.name} gave no answer in {timeout_s} s. Raise core.run_timeout_s, or use a faster model.",
                worst_case,
            ) from None
        self.backoff.answered()
        return reply


def with_schema(instructions: str, shape: type) -> str:
    """Most servers enforce a schema without showing it to the model, and some do neither."""
    schema = msgspec.json.encode(structured_output.strict_schema(shape)).decode()
    return f"{instructions}\n\nAnswer with one JSON object of this schema:\n{schema}"


def _read(reply: Reply, question: LlmRequest, shape: type[T]) -> Answer[T]:
    tokens = reply.tokens or likely_tokens(question.instructions, question.text, reply.text)
    try:
        return Answer(structured_output.parse(reply.text, shape), tokens)
    except BadAnswer as error:
        cut_off = "The model's answer was cut off. Raise model.answer_tokens, or choose a model that reasons less."
        raise BadAnswer(cut_off if reply.is_cut_off else str(error), tokens) from None
