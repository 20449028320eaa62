"""Whether two lessons make the same point or opposite ones, as far as their words can tell."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import Enum, auto
from functools import lru_cache

from reflectd.daemon.text.patterns import pattern, words
from reflectd.daemon.text.vocabulary import ALTERNATIVE_TOOLS, VERBS, first_word
from reflectd.store.model.ids import normalise
from reflectd.store.search.terms import STOPWORDS, rough_stem, tokens

SAME_WORDS = 0.75  # the share of the longer title's words that both must have
RELATED_WORDS = 0.34
SAME_PASSAGE = 0.6
MAX_COMPARED = 30

_FILLERS = STOPWORDS | words("always never avoid use using prefer run only instead rather must without dont longer")
_REFUSAL = pattern(r"\b(?:never|not|no(?: longer)?|don['’]?t|avoid|without|instead of|rather than|over|^stop)\b(?!-):?")
# A comma ends a prohibition only before a new clause, since "never commit plans, specs or logs" goes on.
_END_OF_REFUSAL = pattern(
    rf"[;:!]|\.(?: |$)| [—–-] |, (?=(?:but|just|instead|always|only|it|they|{'|'.join(sorted(VERBS))}) )"
)
_SCOPE = pattern(r" (?:for|in|on|when|before|after|inside|under) ")
_CHOOSES = pattern(r"\W*(?:(?:always|only|we|please) )*(?:use|prefer)\b")
_TERM = re.compile(r"\w+(?:[./=-]\w+)*")
_SETTING = re.compile(r"(\w+)=(\S+)")
_VALUE = re.compile(r"(?<![\w-])--?[a-z][\w-]*|\w+=\S+|\d+(?:\.\d+)*", re.IGNORECASE)


class Relation(Enum):
    """How two lesson titles relate."""

    UNRELATED = auto()
    RELATED = auto()
    SAME = auto()
    # One refuses something that the other asks for, or names another value. Enough to stop a merge or a count.
    MAY_CONFLICT = auto()
    # A plain reversal, which is enough to retire one. Rules for different places or purposes can both hold.
    CONTRADICTS = auto()

    @property
    def is_opposed(self) -> bool:
        return self in (Relation.MAY_CONFLICT, Relation.CONTRADICTS)


@dataclass(frozen=True, slots=True)
class _Title:
    """A title, split into what it asks for and what it forbids."""

    text: str
    stems: frozenset[str]
    values: frozenset[str]  # flags, settings and numbers
    # Whole terms. Those in a phrase such as "in tests" are kept separately, in `scope`.
    wanted: frozenset[str]
    refused: frozenset[str]
    scope: frozenset[str]
    # Word stems, including those of the scope.
    asks_for: frozenset[str]
    rules_out: frozenset[str]


def compare(title_a: str, title_b: str) -> Relation:
    a, b = _parsed(title_a), _parsed(title_b)
    if _contradicts(a, b):
        return Relation.CONTRADICTS
    if _rules_out(a, b) or _rules_out(b, a) or (a.values - b.values and b.values - a.values):
        return Relation.MAY_CONFLICT
    shared = len(a.stems & b.stems)
    if shared and shared >= SAME_WORDS * max(len(a.stems), len(b.stems)):
        return Relation.SAME
    return Relation.RELATED if similarity(title_a, title_b) >= RELATED_WORDS else Relation.UNRELATED


def contradicts(title_a: str, title_b: str) -> bool:
    return _contradicts(_parsed(title_a), _parsed(title_b))


def violates(advice: str, rule: str) -> bool:
    """Whether a title or a command does what the rule forbids."""
    a, b = _parsed(advice), _parsed(rule)
    forbidden = b.rules_out - b.asks_for
    # "Run the linter before you push" only mentions pushing.
    is_its_point = not stems(" ".join(b.refused)).isdisjoint(stems(" ".join(a.wanted)))
    return _contradicts(a, b) or (bool(forbidden) and forbidden <= a.asks_for - a.rules_out and is_its_point)


def similarity(title_a: str, title_b: str) -> float:
    """The share of their word stems that two titles have in common, from 0 to 1."""
    a, b = stems(title_a), stems(title_b)
    return 2 * len(a & b) / (len(a) + len(b) or 1)


def covers(text: str, title: str, share: float = SAME_WORDS) -> bool:
    """Whether `text` contains at least `share` of the words of `title`."""
    wanted = stems(title)
    return bool(wanted) and len(wanted & stems(text)) >= share * len(wanted)


def differ_in_values(text_a: str, text_b: str) -> bool:
    """Whether each text has a flag, setting or number that the other lacks."""
    a, b = set(_VALUE.findall(text_a)), set(_VALUE.findall(text_b))
    return bool(a - b and b - a)


def is_same_passage(quote_a: str, quote_b: str) -> bool:
    """Whether two quotes mostly overlap."""
    a, b = normalise(quote_a), normalise(quote_b)
    shared = SequenceMatcher(None, a, b, autojunk=False).find_longest_match().size
    return shared > 0 and shared >= SAME_PASSAGE * min(len(a), len(b))


@lru_cache(maxsize=4096)
def stems(text: str) -> frozenset[str]:
    return frozenset(rough_stem(word) for word in tokens(text) if word not in _FILLERS)


def index_keys(title: str) -> set[str]:
    """Keys for an inverted index. Titles that may be related or opposed share at least one.

    A key is a word stem or a group of alternative tools, so that "tabs" finds "spaces".
    """
    said = set(tokens(title))
    return {*stems(title), *(f"rivals/{number}" for number, rivals in enumerate(ALTERNATIVE_TOOLS) if said & rivals)}


def search_words(title: str) -> set[str]:
    """Like `index_keys`, but as plain words for a full-text search."""
    said = set(tokens(title)) - _FILLERS
    return said.union(*(tokens(" ".join(rivals)) for rivals in ALTERNATIVE_TOOLS if said & rivals))


class RuleIndex:
    """Finds the position of a sentence that states a title, or contradicts it, among a document's sentences."""

    def __init__(self, sentences: Sequence[str]) -> None:
        self._sentences = sentences
        self._postings: defaultdict[str, list[int]] = defaultdict(list)
        for number, sentence in enumerate(sentences):
            for key in index_keys(sentence):
                self._postings[key].append(number)

    def stating(self, title: str) -> int | None:
        return next((number for number in self._near(title) if _states(self._sentences[number], title)), None)

    def contradicting(self, title: str) -> int | None:
        return next(
            (number for number in self._near(title) if _sentence_contradicts(self._sentences[number], title)), None
        )

    def _near(self, title: str) -> list[int]:
        shared = Counter(number for key in index_keys(title) for number in self._postings.get(key, ()))
        return [number for number, _ in shared.most_common(MAX_COMPARED)]


def _states(sentence: str, title: str) -> bool:
    said, wanted = _parsed(sentence), _parsed(title)
    forbids_too = bool(said.rules_out) or not wanted.rules_out
    is_its_subject = len(wanted.stems) > 2 or len(said.stems) <= len(wanted.stems) + 3
    return covers(sentence, title) and forbids_too and is_its_subject and not compare(sentence, title).is_opposed


def _sentence_contradicts(sentence: str, title: str) -> bool:
    """Whether the sentence contradicts the title. Only an instruction can: "This is a Python project" is none."""
    said = _parsed(sentence)
    is_choice = bool(_CHOOSES.match(sentence))
    is_order = is_choice or (first_word(sentence.lstrip("*")) in VERBS and len(_parsed(title).rules_out) > 1)
    chooses_rival = is_choice and not _parsed(title).scope and _choose_alternatives(said, _parsed(title))
    return violates(title, sentence) or (is_order and violates(sentence, title)) or chooses_rival


@lru_cache(maxsize=4096)
def _parsed(title: str) -> _Title:
    first, *rest = _REFUSAL.split(title)
    # "Never npm; use pnpm" goes on to say what it wants.
    halves = [[*_END_OF_REFUSAL.split(part, maxsplit=1), ""] for part in rest]
    wanted, refused = [first, *(half[1] for half in halves)], [half[0] for half in halves]
    wanted_parts, refused_parts = ([_SCOPE.split(part, maxsplit=1) for part in side] for side in (wanted, refused))
    return _Title(
        text=title,
        stems=stems(title),
        values=frozenset(_VALUE.findall(title)),
        wanted=_terms([part[0] for part in wanted_parts]),
        refused=_terms([part[0] for part in refused_parts]),
        scope=_terms([scope for part in wanted_parts + refused_parts for scope in part[1:]]),
        asks_for=stems(" ".join(wanted)),
        rules_out=stems(" ".join(refused)),
    )


def _terms(parts: list[str]) -> frozenset[str]:
    return frozenset(_TERM.findall(" ".join(parts).casefold())) - _FILLERS


def _contradicts(a: _Title, b: _Title) -> bool:
    if _SETTING.search(a.text) and _SETTING.sub(r"\1", a.text) == _SETTING.sub(r"\1", b.text):
        return a.text != b.text
    return a.scope == b.scope and (_refuses(a, b) or _refuses(b, a) or _choose_alternatives(a, b))


def _refuses(a: _Title, b: _Title) -> bool:
    # In "Indent with tabs, never spaces" the refusal borrows the words that the two titles share.
    return bool(a.refused) and a.refused in (b.wanted, b.wanted - a.wanted)


def _choose_alternatives(a: _Title, b: _Title) -> bool:
    only_a, only_b = a.wanted - b.wanted, b.wanted - a.wanted
    return len(only_a) == len(only_b) == 1 and any(only_a | only_b <= row for row in ALTERNATIVE_TOOLS)


def _rules_out(a: _Title, b: _Title) -> bool:
    """Whether `a` forbids something that only `b` wants."""
    return bool((a.rules_out - a.asks_for) & (b.asks_for - b.rules_out))
