"""Case-blind patterns for searches that nearly always fail."""

import re
from collections.abc import Iterable
from functools import cached_property

from reflectd.daemon.learning.rules.vocabulary import pattern, unwrapped

# Escapes and the opening of a named group keep their case.
_CAPITAL = re.compile(r"\\.|\(\?P|(?P<letter>[A-Z])")


class Screened:
    """Finds what `pattern(source)` finds, and rules out most text several times faster.

    `re` can skip an alternative by its first letter only when case counts, so a lower-case
    pattern is tried on lower-case text first. Outside ASCII the two could disagree.
    """

    def __init__(self, source: str) -> None:
        self.pattern = unwrapped(source)

    # Compiled on first use, since many runs of the worker have only a few turns to read.
    @cached_property
    def _exact(self) -> re.Pattern[str]:
        return pattern(self.pattern)

    @cached_property
    def _screen(self) -> re.Pattern[str]:
        return re.compile(_CAPITAL.sub(_lowered, self.pattern))

    def search(self, text: str, start: int = 0) -> re.Match[str] | None:
        if text.isascii() and not self._screen.search(text.lower(), start):
            return None
        return self._exact.search(text, start)


def any_of(sources: Iterable[str]) -> Screened:
    """One search that tells whether a table of patterns is worth going through."""
    return Screened("|".join(sources))


def _lowered(match: re.Match[str]) -> str:
    return match[0].lower() if match["letter"] else match[0]
