"""The client for every model call. It runs one at a time, redacts the text, keeps the budget and checks the answer."""

import asyncio
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import msgspec

from reflectd.config.model_url import LONGER_CONTEXT
from reflectd.config.settings import Settings
from reflectd.daemon.llm import structured_output
from reflectd.daemon.llm.backend import (
    BYTES_PER_TOKEN,
    Backend,
    LlmRequest,
    Reply,
    RetryWithoutOption,
    RetryWithShorterAnswer,
    byte_size,
    likely_tokens,
)
from reflectd.daemon.llm.errors import BadAnswer, ContextOverflow, ModelError, ModelUnavailable, OnlyReasoned, TimedOut
from reflectd.daemon.llm.limits import TokenLimits
from reflectd.daemon.llm.throttling import Backoff, Budget
from reflectd.store.days import iso_time
from reflectd.store.redaction import redact
from reflectd.store.store import Store

T = TypeVar("T")

CONTEXT_KEPT_S = 600  # a server may be restarted with another context size
LEAST_TEXT_TOKENS = 200


@dataclass(frozen=True)
class Answer(Generic[T]):
    value: T
    tokens: int


class LlmClient:
    def __init__(self, backend: Backend, store: Store, settings: Settings, lock: asyncio.Lock | None = None) -> None:
        self.name = backend.name
        self.check_available = backend.check_available
        self.backoff = Backoff(store.key_values, store.clock, backend.name)
        self._backend = backend
        self._budget = Budget(store.spending, settings.model)
        self._timeout_s = settings.core.run_timeout_s
        self._lock = lock or asyncio.Lock()
        self._clock = store.clock
        self._limits = TokenLimits(settings.model, backend.assumed_context_tokens)
        self._context_asked_at: float | None = None

    @property
    def context_tokens(self) -> int | None:
        """The model's context size, if it is known."""
        return self._limits.context

    async def room_for_text(self, instructions: str, shape: type) -> int:
        """The bytes that fit in the model's context beside these instructions and an answer."""
        if self._context_asked_at is None:
            await self._ask_for_context()
        fixed = likely_tokens(with_schema(instructions, shape)) + self._backend.added_tokens
        return (self._limits.question_tokens - fixed) * BYTES_PER_TOKEN

    async def ask(
        self, instructions: str, text: str, shape: type[T], *, now: bool = False, batches: int = 1
    ) -> Answer[T]:
        """Ask the model for an answer of type `shape`.

        `now` is for a person's command: it skips any backoff that the server did not ask for. The model has
        `run_timeout_s` for each of the `batches` that the text holds.
        """
        schema = structured_output.strict_schema(shape)
        instructions = with_schema(instructions, shape)
        text = await asyncio.to_thread(redact, text)
        async with self._lock:
            if outage := self.backoff.pause(on_command=now):
                until = iso_time(outage.ends_at(on_command=now))
                raise ModelUnavailable(f"{outage.reason} No call is made before {until}.")
            try:
                await self._check_fit(instructions, text)
                return await self._until_answered(LlmRequest(instructions, text, schema, 0), shape, batches)
            except ModelUnavailable as error:
                self._context_asked_at = None
                self.backoff.failed(str(error), error.retry_after_s)
                raise

    async def _ask_for_context(self) -> None:
        self._limits.stated_context = await self._backend.context_tokens()
        self._context_asked_at = self._clock()

    async def _check_fit(self, instructions: str, text: str) -> None:
        """Raise if the prompt exceeds the context.

        Some servers would silently drop its start, with the instructions.
        """
        if self._context_asked_at is None or abs(self._clock() - self._context_asked_at) > CONTEXT_KEPT_S:
            self._affordable(instructions, text, 1)  # first, since finding the context may load the model
            await self._ask_for_context()
        fixed = likely_tokens(instructions) + self._backend.added_tokens
        if not self._limits.fits(fixed + likely_tokens(text)):
            # Where no shorter text would help, it is not this text's fault.
            error = ContextOverflow if self._limits.fits(fixed + LEAST_TEXT_TOKENS) else ModelUnavailable
            raise error(f"{self.name} has a context of only {self._limits.context:,} tokens. {LONGER_CONTEXT}")

    def _affordable(self, instructions: str, text: str, answer_tokens: int) -> int:
        return self._budget.room_for_answer(
            byte_size(instructions) + self._backend.added_tokens, byte_size(text), answer_tokens
        )

    async def _until_answered(self, request: LlmRequest, shape: type[T], batches: int) -> Answer[T]:
        """Call the model, and retry whenever a failure shows how to adjust the request.

        There are only a few adjustments.
        """
        limits, spent = self._limits, 0
        length = likely_tokens(request.instructions, request.text) + self._backend.added_tokens
        while True:
            try:
                wanted = limits.answer_tokens(length)
                room = self._affordable(request.instructions, request.text, wanted)
                answer = await self._call(
                    replace(request, max_answer_tokens=room, effort=limits.effort), shape, batches
                )
            except RetryWithShorterAnswer as refusal:
                limits.most_answer = refusal.most_tokens
            except RetryWithoutOption:
                continue
            except ModelError as error:
                error.tokens = spent = spent + error.tokens
                if isinstance(error, ContextOverflow):
                    self._context_asked_at = None
                if not (isinstance(error, OnlyReasoned) and limits.make_room(length)):
                    raise
            else:
                return Answer(answer.value, spent + answer.tokens)

    async def _call(self, request: LlmRequest, shape: type[T], batches: int) -> Answer[T]:
        """One call. Its worst case is reserved from the budget first, and corrected afterwards."""
        spending = self._budget.spending
        length = byte_size(request.instructions, request.text) + self._backend.added_tokens
        reservation = spending.reserve(length + request.max_answer_tokens)
        try:
            reply = await self._reply(request, reservation.tokens, self._timeout_s * batches)
            answer = self._read(reply, request, shape)
        except RetryWithoutOption:
            spending.settle(reservation, 0, succeeded=False)
            raise
        except ModelError as error:
            spending.settle(reservation, error.tokens, succeeded=False)
            raise
        spending.settle(reservation, answer.tokens, succeeded=True)
        return answer

    async def _reply(self, request: LlmRequest, worst_case: int, timeout_s: int) -> Reply:
        try:
            async with asyncio.timeout(timeout_s):
                reply = await self._backend.reply(request)
        except TimeoutError:
            raise TimedOut(
                f"{self.name} gave no answer in {timeout_s} s. Raise core.run_timeout_s, or use a faster model.",
                worst_case,
            ) from None
        self.backoff.answered()
        return reply

    def _read(self, reply: Reply, request: LlmRequest, shape: type[T]) -> Answer[T]:
        unreported = (
            request.assumed_tokens
            if reply.is_cut_off
            else likely_tokens(request.instructions, request.text, reply.text)
        )
        tokens = reply.tokens or unreported
        if reply.question_tokens and self._limits.was_cut(request, reply.question_tokens):
            what = f"{self.name} read only {reply.question_tokens:,} tokens of a longer text."
            raise ContextOverflow(f"{what} {LONGER_CONTEXT}", tokens)
        try:
            return Answer(structured_output.parse(reply.text, shape), tokens)
        except BadAnswer as error:
            if not reply.is_cut_off:
                raise BadAnswer(str(error), tokens) from None
        what, remedy = "The model's answer was cut off", "Raise model.answer_tokens or the model's context"
        if reply.has_reasoned:
            why = f"it reasoned until its {request.max_answer_tokens:,} tokens were used up"
            raise OnlyReasoned(f"{what}: {why}. {remedy}, lower model.reasoning_effort, or choose another.", tokens)
        raise BadAnswer(f"{what}. {remedy}, or choose another model.", tokens)


def with_schema(instructions: str, shape: type) -> str:
    """The instructions with the schema appended. Most servers enforce it without showing it, and some do neither."""
    schema = msgspec.json.encode(structured_output.strict_schema(shape)).decode()
    return f"{instructions}\n\nAnswer with one JSON object of this schema:\n{schema}"
