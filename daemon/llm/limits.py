"""How a model's context is shared between the text and the answer, and how much the model may reason."""

import re

from reflectd.config import settings
from reflectd.daemon.llm.backend import LlmRequest, byte_size

# The answer's first limit is a quarter of the context, within these. Reasoning models think within it.
LEAST_ANSWER_TOKENS = 1024
USUAL_ANSWER_TOKENS = 8192
MOST_ANSWER_TOKENS = 32_768  # for a model that has used up a lower limit on reasoning
USELESS_ANSWER_TOKENS = 512

_USUAL_CONTEXTS = [1 << power for power in range(11, 19)]
# Each word is a token at least. The margin is for servers that leave what they had cached out of the count.
_LEAST_TOKENS_PER_WORD = 0.75
_LEAST_TOKENS_AFTER_A_CUT = 1024


class TokenLimits:
    """Token limits that start from the settings, and adapt to what calls reveal about the model."""

    def __init__(self, chosen: settings.Model, assumed_context: int) -> None:
        self._chosen = chosen
        self._assumed_context = assumed_context
        self._grown_answer = 0
        self.stated_context: int | None = None  # by the server
        self.most_answer = chosen.answer_tokens or MOST_ANSWER_TOKENS  # lowered if the server refuses as much
        self.effort = chosen.reasoning_effort

    @property
    def context(self) -> int | None:
        """The context size, if known.

        The setting can only lower the server's figure, since a longer text would be cut.
        """
        return min(filter(None, (self._chosen.context_tokens, self.stated_context)), default=None)

    @property
    def _answer(self) -> int:
        share = min(max((self.context or self._assumed_context) // 4, LEAST_ANSWER_TOKENS), USUAL_ANSWER_TOKENS)
        return min(self._chosen.answer_tokens or self._grown_answer or share, self.most_answer)

    @property
    def question_tokens(self) -> int:
        context = self.context or self._assumed_context
        return context - min(self._answer, context // 2)

    def fits(self, question_tokens: int) -> bool:
        return self.context is None or question_tokens + USELESS_ANSWER_TOKENS <= self.context

    def answer_tokens(self, question_tokens: int) -> int:
        return min(self._answer, self.context - question_tokens) if self.context else self._answer

    def make_room(self, question_tokens: int) -> bool:
        """After reasoning used up the answer, allow more tokens and less reasoning. False if neither can change."""
        before = self.answer_tokens(question_tokens), self.effort
        self._grown_answer = 2 * self._answer
        if not self._chosen.reasoning_effort:
            has_grown = self.answer_tokens(question_tokens) > before[0]
            self.effort = "low" if self.effort == "" or (has_grown and self.effort == "low") else "none"
        return (self.answer_tokens(question_tokens), self.effort) != before

    def was_cut(self, request: LlmRequest, counted: int) -> bool:
        """Whether the server silently dropped part of the prompt, judging by the tokens that it `counted`."""
        length = byte_size(request.instructions, request.text)
        contexts = [self.stated_context] if self.stated_context else _USUAL_CONTEXTS
        # Ollama's versions cut to these lengths.
        if any(counted in (context, context - 1, context // 2 + 2) for context in contexts if length > context):
            return True
        words = len(re.findall(r"[^\W_]+", f"{request.instructions} {request.text}"))
        return _LEAST_TOKENS_AFTER_A_CUT <= counted < words * _LEAST_TOKENS_PER_WORD
