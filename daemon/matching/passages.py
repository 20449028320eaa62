"""The texts that are embedded for one lesson. A prompt often resembles one sentence of it and not the rest."""

import re

MAX_PASSAGE_CHARS = 1_000
MAX_PARTS = 12
# A line up to this long stays whole.
MAX_LINE_CHARS = 200

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")


def passages(title: str, body: str) -> list[str]:
    """The whole lesson, then its parts."""
    parts = [title]
    for line in map(str.strip, body.splitlines()):
        parts += _SENTENCE_END.split(line) if len(line) > MAX_LINE_CHARS else [line]
    by_words = [part for part in parts if any(map(str.isalpha, part))]
    texts = [f"{title}\n{body}".strip(), *by_words[:MAX_PARTS]]
    return list(dict.fromkeys(text[:MAX_PASSAGE_CHARS] for text in texts))
