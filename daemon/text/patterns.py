"""Case-blind patterns for searches that nearly always fail."""

import re
from functools import cached_property

from reflectd.daemon.text.vocabulary import pattern, unwrapped

# Escapes and the opening of a named group keep their case.
_CAPITAL = re.compile(r"\\.|\(\?P|(?P<letter>[A-Z])")


class PrefilteredPattern:
    """Finds what `pattern(source)` finds, and rules out most text several times faster.

    `re` can skip an alternative by its first letter only when case counts, so lower-case text is first
    searched for the pattern in lower case. `needs` takes its place there: plain alternatives, of which
    every match in ASCII text holds one. Other text is not screened, since its case is not so simple.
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
