"""Reading a chat completion, in the forms that servers give it."""

from typing import Annotated, Any

import msgspec

from reflectd.daemon.llm import structured_output
from reflectd.daemon.llm.backend import Reply
from reflectd.daemon.runtime.http_client import HttpReply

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


def read_completion(response: HttpReply) -> Reply | None:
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
