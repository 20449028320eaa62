"""What a way of reaching a model has to provide."""

import re
from dataclasses import dataclass
from typing import Any, Protocol

from reflectd.store.redaction import redact

BYTES_PER_TOKEN = 3  # on the dear side for prose, about right for code
MAX_REPLY_BYTES = 4 << 20
MAX_QUOTED_CHARS = 300
ECHO_CHARS = 20  # in a row that a complaint shares with the text

_OVERFLOW = re.compile(
    r"exceed_context_size|context[ _](length|size|window|limit)|maximum context|too many (input )?tokens"
    r"|(prompt|input) is too long|maximum model length|ContextOverflow|input token count",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class LlmRequest:
    instructions: str
    text: str
    schema: dict[str, Any]
    max_answer_tokens: int
    effort: str = ""  # of reasoning; empty leaves it to the model

    @property
    def spent_unseen(self) -> int:
        """Where it is unknown how far the model got, it is taken to have said all that it was allowed."""
        return likely_tokens(self.instructions, self.text) + self.max_answer_tokens


@dataclass(frozen=True)
class Reply:
    text: str
    tokens: int | None  # None if the other side did not say
    is_cut_off: bool = False
    has_reasoned: bool = False
    question_tokens: int | None = None  # as the server counted them


class RetryWithoutOption(Exception):
    """The server refused a part of the request, which the backend will leave out from now on. Ask again."""


class RetryWithShorterAnswer(RetryWithoutOption):
    def __init__(self, most_tokens: int) -> None:
        self.most_tokens = most_tokens  # that the server allows


class Backend(Protocol):
    name: str  # for people, so without any key
    assumed_context_tokens: int  # where nobody says

    @property
    def added_tokens(self) -> int:
        """The most that it adds to a question."""

    async def context_tokens(self) -> int | None:
        """What the model can take in one call, if that can be found out for nothing."""

    async def reply(self, question: LlmRequest) -> Reply:
        """One call. The caller keeps the time, and cancels."""

    async def check_available(self) -> str | None:
        """What would make a call fail, as far as can be told without making one."""


def size(*texts: str) -> int:
    """In bytes. No token is shorter than one, so this also bounds the tokens."""
    return sum(len(text.encode(errors="replace")) for text in texts)


def likely_tokens(*texts: str) -> int:
    return -(-size(*texts) // BYTES_PER_TOKEN)


def tells_of_overflow(complaint: str) -> bool:
    return bool(_OVERFLOW.search(complaint))


def quoted(complaint: str, text: str) -> str:
    """Another program's words, fit for a message. None of the text is repeated: forgetting would miss it there."""
    words = " ".join(redact(complaint).split())[:MAX_QUOTED_CHARS]
    text = " ".join(text.split())
    echo = next((at for at in range(len(words) - ECHO_CHARS + 1) if words[at : at + ECHO_CHARS] in text), None)
    return words[:echo].rstrip(". ")
