"""The only way to a model: one call at a time, redacted, paid for in advance, and checked for its shape."""

import asyncio
from dataclasses import dataclass
from typing import Generic, TypeVar

import msgspec

from reflectd.config.settings import Settings
from reflectd.daemon.llm import structured_output
from reflectd.daemon.llm.backend import Backend, LlmRequest, Reply, RetryWithoutOption, likely_tokens, size
from reflectd.daemon.llm.backoff import Backoff
from reflectd.daemon.llm.budget import Budget
from reflectd.daemon.llm.errors import BadAnswer, ModelError, ModelUnavailable
from reflectd.store.days import iso_time
from reflectd.store.redaction import redact
from reflectd.store.store import Store

T = TypeVar("T")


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

    async def ask(self, instructions: str, text: str, shape: type[T], *, now: bool = False) -> Answer[T]:
        """`now` is for a person's command: it skips a pause that the server did not ask for."""
        schema = structured_output.strict_schema(shape)
        # Most servers enforce a schema without showing it to the model, and some do neither.
        instructions += f"\n\nAnswer with one JSON object of this schema:\n{msgspec.json.encode(schema).decode()}"
        text = await asyncio.to_thread(redact, text.encode(errors="replace").decode())
        fixed = size(instructions) + self._backend.added_tokens
        async with self._turn:
            if outage := self.backoff.pause(insisting=now):
                until = iso_time(outage.ends_at(insisting=now))
                raise ModelUnavailable(f"{outage.reason} No call is made before {until}.")
            while True:
                room = self._budget.room_for_answer(fixed, size(text))
                try:
                    return await self._call(LlmRequest(instructions, text, schema, room), shape, fixed)
                except RetryWithoutOption:
                    continue

    async def _call(self, question: LlmRequest, shape: type[T], fixed: int) -> Answer[T]:
        spending = self._budget.spending
        reservation = spending.reserve(fixed + size(question.text) + question.max_answer_tokens)
        try:
            answer = _read(await self._reply(question, reservation.tokens), question, shape)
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

    async def _reply(self, question: LlmRequest, worst_case: int) -> Reply:
        try:
            async with asyncio.timeout(self._timeout_s):
                reply = await self._backend.reply(question)
        except TimeoutError:
            raise BadAnswer(
                f"{self.name} gave no answer in {self._timeout_s} s. Raise core.run_timeout_s, or use a faster model.",
                worst_case,
            ) from None
        self.backoff.answered()
        return reply


def _read(reply: Reply, question: LlmRequest, shape: type[T]) -> Answer[T]:
    tokens = reply.tokens or likely_tokens(question.instructions, question.text, reply.text)
    try:
        return Answer(structured_output.parse(reply.text, shape), tokens)
    except BadAnswer as error:
        cut_off = "The model's answer was cut off. Give it a longer context, or choose one that reasons less."
        raise BadAnswer(cut_off if reply.is_cut_off else str(error), tokens) from None
