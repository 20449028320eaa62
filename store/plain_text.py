"""Text as a reader sees it: without terminal codes, and without characters that can hide something."""

import re
from bisect import bisect_right

Span = tuple[int, int]

# They show nothing, but emoji and some scripts need them, so stored text keeps them.
INVISIBLE = "\xad\u034f\u061c\u115f\u1160\u180e\u200b-\u200f\u2060-\u2064\u206a-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0"
JOINERS = "\u200c\u200d"

# Colours and cursor moves; links and window titles; a choice of character set; a few of one letter.
_TERMINAL_CODE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[()][0-9A-Z]|[78=>Mc])|\x9b[\d;]*m"
)
# Controls, lone surrogates, direction overrides and tag characters.
_HIDDEN = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f]")

# A colour code that has lost its escape character, or in which a program has spelled that character out.
_BARE_COLOUR = re.compile(r"\[(?:[\d;:]++[mKG](?:\[K)?|m\[K)")
_SPELLED_COLOUR = re.compile(rf"(?:\\(?:e|033|x1[bB]|u001[bB])|\^\[)?{_BARE_COLOUR.pattern}")
_INVISIBLE = re.compile(f"[{INVISIBLE}]")
_ODD_SPACE = re.compile("[\xa0\u1680\u2000-\u200a\u202f\u205f\u3000]")
_SPACES = re.compile("   *")  # two literal spaces let `re` skip ahead


def without_terminal_codes(text: str) -> str:
    return _TERMINAL_CODE.sub("", text)


def plain_text(text: str) -> str:
    """With Unix line ends."""
    if not _HIDDEN.search(text):
        return text
    return _HIDDEN.sub("", without_terminal_codes(text).replace("\r\n", "\n").replace("\r", "\n"))


def with_gaps(text: str) -> str:
    """With a space for whatever is hidden, which may also have stood between two words."""
    for hidden in (_TERMINAL_CODE, _HIDDEN, _BARE_COLOUR, _INVISIBLE):
        text = hidden.sub(" ", text)
    return text


class Skeleton:
    """Plain text with single spaces and nothing invisible: the form in which to search it."""

    def __init__(self, text: str) -> None:
        self._steps: list[tuple[str, re.Pattern[str], str]] = []
        self.text = text.replace("\t", " ")
        if _BARE_COLOUR.search(text):
            self._simplify(_SPELLED_COLOUR, "")
        if not text.isascii():
            self._simplify(_INVISIBLE, "")
            self.text = _ODD_SPACE.sub(" ", self.text)
        self.has_hidden_parts = len(self.text) < len(text)
        self._simplify(_SPACES, " ")

    def _simplify(self, pattern: re.Pattern[str], replacement: str) -> None:
        self._steps.append((self.text, pattern, replacement))
        self.text = pattern.sub(replacement, self.text)

    def in_original(self, spans: list[Span]) -> list[Span]:
        for text, pattern, replacement in reversed(self._steps) if spans else ():
            places, removed = [], [0]
            for found in pattern.finditer(text):
                places.append(found.start() + len(replacement) - removed[-1])
                removed.append(removed[-1] + len(found[0]) - len(replacement))
            spans = [
                (start + removed[bisect_right(places, start)], end + removed[bisect_right(places, end - 1)])
                for start, end in spans
            ]
        return spans
