"""Whether two texts make the same point or opposite ones, as far as their words can tell."""

import re
from difflib import SequenceMatcher

from reflectd.daemon.text.contradiction import contradicts
from reflectd.store.model.ids import normalise
from reflectd.store.search.terms import STOPWORDS, words

STEM_CHARS = 5
SAME_WORDS = 0.75
SAME_PASSAGE = 0.6

_EMPTY = STOPWORDS | {"always", "never", "avoid", "use", "using", "prefer", "run", "here", "instead", "rather"}
_REFUSAL = re.compile(
    r"(?i)\b(?:never|not|don['’]?t|avoid|no longer|stop|instead of|rather than)\b((?:[^,;:.!]|\.\S)*)"
)
_NUMBER = re.compile(r"\d+(?:\.\d+)*")


def stems(text: str) -> set[str]:
    return {word.removesuffix("s")[:STEM_CHARS] for word in words(text) if word not in _EMPTY}


def reverses(a: str, b: str) -> bool:
    """One refuses what the other asks for. Looser than `contradicts`, so it may stop a count but retires nothing."""
    return _refuses(a, b) or _refuses(b, a)


def _refuses(a: str, b: str) -> bool:
    wanted = stems(_REFUSAL.sub("", b))
    return any(refused and refused <= wanted for refused in map(stems, _REFUSAL.findall(a)))


def opposes(title_a: str, title_b: str) -> bool:
    """Reversed, or naming another version, port or limit."""
    a, b = set(_NUMBER.findall(title_a)), set(_NUMBER.findall(title_b))
    return contradicts(title_a, title_b) or reverses(title_a, title_b) or bool(a - b and b - a)


def restates(title_a: str, title_b: str) -> bool:
    a, b = stems(title_a), stems(title_b)
    return bool(a & b) and len(a & b) >= SAME_WORDS * max(len(a), len(b)) and not opposes(title_a, title_b)


def is_same_passage(quote_a: str, quote_b: str) -> bool:
    a, b = normalise(quote_a), normalise(quote_b)
    shared = SequenceMatcher(None, a, b, autojunk=False).find_longest_match().size
    return shared > 0 and shared >= SAME_PASSAGE * min(len(a), len(b))
