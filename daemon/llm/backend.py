"""The interface that each way of reaching a model implements, and helpers for counting tokens."""

import re
from dataclasses import dataclass
from typing import Any, Protocol

from reflectd.store.redaction import redact

BYTES_PER_TOKEN = 3  # overestimates the tokens of prose; about right for code
MAX_REPLY_BYTES = 4 << 20
MAX_QUOTED_CHARS = 300
ECHO_CHARS = 20  # an error that shares this many in a row with the text is quoting it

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
    def assumed_tokens(self) -> int:
        """The tokens to count when the real number is unknown: the prompt and the longest allowed answer."""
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
    """The server allows fewer answer tokens than were asked for."""

    def __init__(self, most_tokens: int) -> None:
        self.most_tokens = most_tokens  # that the server allows


class Backend(Protocol):
    name: str  # for people, so without any key
    assumed_context_tokens: int  # used when neither the settings nor the server give a size

    @property
    def added_tokens(self) -> int:
        """The most tokens that the backend adds to a request."""

    async def context_tokens(self) -> int | None:
        """The size of the model's context, if that can be found out at no cost."""

    async def reply(self, request: LlmRequest) -> Reply:
        """Make one call. The caller applies the timeout."""

    async def check_available(self) -> str | None:
        """Why a call would fail, as far as can be told without making one. None if nothing is wrong."""


def byte_size(*texts: str) -> int:
    """The length in UTF-8 bytes. No token is shorter than a byte, so this is also an upper bound on tokens."""
    return sum(len(text.encode(errors="replace")) for text in texts)


def likely_tokens(*texts: str) -> int:
    return -(-byte_size(*texts) // BYTES_PER_TOKEN)


def is_overflow_error(error_message: str) -> bool:
    return bool(_OVERFLOW.search(error_message))


def quoted(error_message: str, text: str) -> str:
    """Another program's error, cut for use in a message.

    It is cut where it starts to repeat `text`, since `forget` could not erase the text from there.
    """
    words = " ".join(redact(error_message).split())[:MAX_QUOTED_CHARS]
    text = " ".join(text.split())
    echo = next((at for at in range(len(words) - ECHO_CHARS + 1) if words[at : at + ECHO_CHARS] in text), None)
    return words[:echo].rstrip(". ")
