"""Whether a lesson speaks of a failed command. Commands fail all the time, so only plain signs count."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from reflectd.daemon.text.failures import ERROR_LINE, diagnose
from reflectd.daemon.text.patterns import words
from reflectd.daemon.text.shell import programs
from reflectd.daemon.text.vocabulary import EVERYDAY, FILLER
from reflectd.store.model.drafts import Trigger
from reflectd.store.search import terms
from reflectd.store.search.keywords import Entry, Keywords

# Of the output, this much of each end is read.
END_CHARS = 8_000
MAX_LINES = 12
MAX_LINE_CHARS = 300
MAX_COMMAND_CHARS = 1_000
# An error that differs in a name or a path is still the same error, if the program is the same.
SAME_ERROR_SHARE = 0.6
SAME_FAILURE = 4.0  # surer than any other sign

_OF_ANY_ERROR = words("bash sh zsh bin usr cannot err exit fatal found status warning")
_SPAN = re.compile(r"`([^`]+)`")
_RULED_OUT = re.compile(r"\b(?:never|not|avoid|instead of)(?: use| run)? `?([\w.+-]*\w)`?(?:$|[,;:.]? *$|[,;:])")
_CODE_NAME = re.compile(r"\b(?:[A-Z][A-Z\d]*_[A-Z\d_]+|E(?!RROR)[A-Z]{5,}|[A-Z]{1,4}\d{3,})\b")


class FailedCommand:
    def __init__(self, command: str, output: str, keywords: Keywords) -> None:
        self._keywords = keywords
        self._plain = frozenset(keywords.stems(" ".join(EVERYDAY | FILLER | terms.STOPWORDS | _OF_ANY_ERROR)))
        failure = diagnose(command, output)
        self._signature = failure.signature if failure and failure.is_notable else ""
        command, lines = command[:MAX_COMMAND_CHARS], _error_lines(output)
        self.text = "\n".join([" ".join(sorted(programs(command))), failure.call.name if failure else "", *lines])
        self._command = set(self._stems(command))
        self._programs = self._telling(self._stems(" ".join(programs(command)))) | set(self._stems(command)[:1])
        self._argv = set(terms.indexed_text(command).split())
        self._lines = list(map(self._stems, lines))
        self._code_names = {name.casefold() for line in lines for name in _CODE_NAME.findall(line)}

    def fit(self, lesson: Entry, triggers: Sequence[Trigger]) -> float:
        """0 for no sign; higher is surer."""
        title = self._stems(lesson.title)
        if triggers:
            return max(self._fires(trigger, title) for trigger in triggers)
        is_named = bool(self._programs & {*title, *self._stems(" ".join(_SPAN.findall(lesson.body)))})
        is_ruled_out = any(program in self._argv for program in _RULED_OUT.findall(lesson.title.strip()))
        return is_ruled_out + self._mentions(f"{lesson.title}\n{lesson.body}", is_named)

    def _fires(self, trigger: Trigger, title: list[str]) -> float:
        if trigger.signature and trigger.signature == self._signature:
            return SAME_FAILURE
        if self._is_followed(title):
            return 0
        if trigger.error:
            return self._same_error(trigger.error, bool(self._programs & set(title)))
        return float(bool(trigger.program) and set(terms.indexed_text(trigger.program).split()) <= self._argv)

    def _is_followed(self, title: list[str]) -> bool:
        """The command already does what the title says, so it failed for another reason."""
        wanted = title[: title.index("never")] if "never" in title else title
        return bool(telling := self._telling(wanted)) and telling <= self._command

    def _same_error(self, quoted: str, is_named: bool) -> float:
        known = self._telling(self._stems(quoted))
        share = max((len(known.intersection(line)) / len(known) for line in self._lines if known), default=0)
        if is_named and known <= self._command:
            # "python: command not found" has no word of its own, so its plain words must agree instead.
            ending = self._stems(quoted)[-2:]
            return 3.0 * any(known <= set(line) and set(ending) <= set(line) for line in self._lines)
        is_same = share >= SAME_ERROR_SHARE if is_named else share == 1 and len(known) > 1
        return (1 + share + is_named) * is_same

    def _mentions(self, text: str, is_named: bool) -> float:
        """For a lesson in free words: a phrase of the error, or the program and something of the error."""
        stems = self._stems(text)
        phrases = {pair for pair in pairwise(stems) if len(self._telling(pair) - self._command) == 2}
        has_phrase = any(pair in phrases for line in self._lines for pair in pairwise(line))
        has_code_name = not self._code_names.isdisjoint(re.findall(r"\w+", text))
        own = self._telling(stems) - self._command
        shares_words = is_named and any(len(own.intersection(line)) > 1 for line in self._lines)
        return has_phrase + has_code_name + shares_words

    def _stems(self, text: str) -> list[str]:
        return self._keywords.stems(terms.indexed_text(text))

    def _telling(self, stems: Iterable[str]) -> set[str]:
        return {stem for stem in stems if stem not in self._plain and not stem.isdigit()}


def _error_lines(output: str) -> list[str]:
    """The lines that report an error, the last one first; else the last lines."""
    ends = f"{output[:END_CHARS]}\n{output[END_CHARS:][-END_CHARS:]}"
    lines = list(dict.fromkeys(line.strip()[:MAX_LINE_CHARS] for line in reversed(ends.splitlines()) if line.strip()))
    errors = list(filter(ERROR_LINE.search, lines)) or lines
    return errors[: MAX_LINES // 2] + errors[MAX_LINES // 2 :][-MAX_LINES // 2 :]
