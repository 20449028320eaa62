"""Whether two titles give opposite instructions."""

import re
from dataclasses import dataclass

from reflectd.daemon.text.vocabulary import RIVALS, pattern, words

_NEGATION = pattern(r"\b(?:never|not|don['’]?t|avoid|instead of|rather than|over)\b")
_SCOPE = pattern(r" (?:for|in|on|when|before|after|inside|under) ")
_EMPTY_WORDS = words("always use using prefer do the a an and or but only please to with")
_SETTING = re.compile(r"(\w+)=(\S+)")


@dataclass(frozen=True, slots=True)
class _Stance:
    wanted: frozenset[str]
    refused: frozenset[str]
    scope: frozenset[str]


def contradicts(title_a: str, title_b: str) -> bool:
    """True only for a plain reversal: rules for different places or purposes can both hold."""
    if _SETTING.search(title_a) and _SETTING.sub(r"\1", title_a) == _SETTING.sub(r"\1", title_b):
        return title_a != title_b
    a, b = _stance(title_a), _stance(title_b)
    if a.scope != b.scope:
        return False
    return _refuses(a, b) or _refuses(b, a) or _choose_rivals(a, b)


def _refuses(a: _Stance, b: _Stance) -> bool:
    # In "Indent with tabs, never spaces" the refusal borrows the words that the two titles share.
    return bool(a.refused) and a.refused in (b.wanted, b.wanted - a.wanted)


def _choose_rivals(a: _Stance, b: _Stance) -> bool:
    only_a, only_b = a.wanted - b.wanted, b.wanted - a.wanted
    return len(only_a) == len(only_b) == 1 and any(only_a | only_b <= row for row in RIVALS)


def _stance(title: str) -> _Stance:
    wanted, *refused = _NEGATION.split(title, maxsplit=1)
    wanted, *wanted_scope = _SCOPE.split(wanted, maxsplit=1)
    unwanted, *unwanted_scope = _SCOPE.split("".join(refused), maxsplit=1)
    return _Stance(_terms(wanted), _terms(unwanted), _terms(" ".join(wanted_scope + unwanted_scope)))


def _terms(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+(?:[./=-]\w+)*", text.casefold())) - _EMPTY_WORDS
