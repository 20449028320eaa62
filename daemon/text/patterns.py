"""Building the case-insensitive regular expressions and word lists that the text rules use."""

import re
from functools import cached_property

# Escapes and the opening of a named group keep their case.
_CAPITAL = re.compile(r"\\.|\(\?P|(?P<letter>[A-Z])")


def pattern(source: str) -> re.Pattern[str]:
    """Compile a case-insensitive pattern that may be wrapped over several lines."""
    return re.compile(unwrapped(source), re.IGNORECASE)


def unwrapped(source: str) -> str:
    """Join a wrapped pattern. Indentation is dropped in fours; one further space is part of the pattern."""
    return re.sub(r"\n(?: {4})*", "", source)


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


class PrefilteredPattern:
    """Finds what `pattern(source)` finds, but is several times faster on text that does not match.

    `re` can skip an alternative by its first letter only in a case-sensitive search. So the text is lower-cased and
    first searched with a lower-case copy of the pattern, or with `needs`: plain alternatives, one of which every match
    contains. Non-ASCII text skips the prefilter, since its case rules are not so simple.
    """

    def __init__(self, source: str, needs: str = "") -> None:
        self.pattern = unwrapped(source)
        self._needs = unwrapped(needs)

    # Compiled on first use, since many runs of the worker have only a few turns to read.
    @cached_property
    def _exact(self) -> re.Pattern[str]:
        return pattern(self.pattern)

    @cached_property
    def _screen(self) -> re.Pattern[str]:
        return re.compile(self._needs or _CAPITAL.sub(_lowered, self.pattern))

    def search(self, text: str, start: int = 0) -> re.Match[str] | None:
        if text.isascii() and not self._screen.search(text.lower(), start):
            return None
        return self._exact.search(text, start)


def _lowered(match: re.Match[str]) -> str:
    return match[0].lower() if match["letter"] else match[0]
