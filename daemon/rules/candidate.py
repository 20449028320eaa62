"""A lesson as the rules report it."""

from dataclasses import dataclass
from typing import Literal

from reflectd.daemon.text.vocabulary import category_of, tools_in

MAX_TITLE_CHARS = 160
MAX_BODY_CHARS = 500
MAX_QUOTE_CHARS = 240
MAX_TAGS = 4

# Confidence ranks the kinds of evidence. It is not a measured probability.
EXPLICIT = 0.9
PLAIN = 0.8
LIKELY = 0.6
POSSIBLE = 0.4


@dataclass(frozen=True, slots=True)
class RuleCandidate:
    title: str
    body: str
    category: str
    tags: tuple[str, ...]
    state: Literal["active", "proposed"]
    confidence: float
    everywhere: bool  # the person said that it holds in all projects
    quote: str
    at: float


def finding(
    title: str, body: str, confidence: float, quote: str, at: float, *, everywhere: bool = False
) -> RuleCandidate:
    """Build a finding from text that is already redacted, since this cuts it."""
    return RuleCandidate(
        title=title,
        body=shortened(body, MAX_BODY_CHARS),
        category=category_of(title),
        tags=tools_in(title)[:MAX_TAGS],
        state="active" if confidence >= PLAIN else "proposed",
        confidence=confidence,
        everywhere=everywhere,
        quote=shortened(quote, MAX_QUOTE_CHARS).removesuffix("…"),
        at=at,
    )


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rsplit(" ", 1)[0] + "…"
