"""How much it means that a text and a lesson share words.

A word is worth -ln(p), where p is the share of lessons that would hold it. In a small store p comes mostly from
a prior, and in a large one from the counts. Among n lessons, chance alone supplies evidence of about ln(n).
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from reflectd.daemon.matching.crowding import JARGON, NEUTRAL_RIVALS, crowding
from reflectd.daemon.text.vocabulary import EVERYDAY, content_words
from reflectd.store.search import terms
from reflectd.store.search.keywords import Entry, Keywords

# The prior counts as this many lessons, of which these shares hold a word.
PRIOR_LESSONS = 200
EVERYDAY_SHARE = 0.2
SUBJECT_SHARE = 0.002
EVERYDAY_WEIGHT = 0.5
BODY_WEIGHT = 0.75
# What the words of a typical prompt are worth together, and what is added to damp very short ones.
TYPICAL_WORTH = 20.0
BASE_WORTH = 3.0
LENGTH_DAMPING = 0.25
MARGIN_OVER_CHANCE = 0.8
FEW_HOLDERS = 2
SHORT_PROMPT_TERMS = 8
# Chance is reckoned for a scope of at least and at most this many lessons.
FEWEST_RIVALS, MOST_RIVALS = 25, 10_000
# Picking candidates reads the index for the rarest words only, and stops at this many entries.
MAX_POSTINGS = 1_500


@dataclass(frozen=True, slots=True)
class Term:
    word: str
    stem: str
    holders: int
    worth: float
    is_everyday: bool
    is_jargon: bool


@dataclass(frozen=True, slots=True)
class Overlap:
    evidence: float  # the worth of the shared words
    crowding: float  # what the number of lessons counts against this one
    is_convincing: bool  # enough for a match with no other sign


@dataclass(frozen=True)
class QueryTerms:
    terms: list[Term]
    rivals: int  # lessons that might match by chance
    worth: float

    @cached_property
    def stems(self) -> frozenset[str]:
        return frozenset(term.stem for term in self.terms)

    @cached_property
    def is_vague(self) -> bool:
        return all(term.is_everyday for term in self.terms)

    @cached_property
    def jargon(self) -> float:
        return sum(term.worth for term in self.terms if term.is_jargon) / self.worth


class LexicalScorer:
    def __init__(self, keywords: Keywords) -> None:
        self._keywords = keywords
        self._everyday = frozenset(keywords.stems(" ".join(EVERYDAY)))
        self._jargon = frozenset(keywords.stems(" ".join(JARGON)))

    def weigh(self, text: str, scope_size: int) -> QueryTerms:
        by_stem = self._by_stem(text)
        holders, total = self._keywords.frequencies(by_stem.values())
        found = []
        for stem, word in by_stem.items():
            is_everyday = self.is_everyday(stem)
            prior = PRIOR_LESSONS * (EVERYDAY_SHARE if is_everyday else SUBJECT_SHARE)
            # Other projects' lessons can show that a word is common, but not make it rarer than the scope allows.
            share = max((holders[word] + prior) / (total + PRIOR_LESSONS), 1 / (scope_size + PRIOR_LESSONS))
            worth = -math.log(share) * (EVERYDAY_WEIGHT if is_everyday else 1)
            found.append(Term(word, stem, holders[word], worth, is_everyday, stem in self._jargon))
        rivals = min(max(scope_size, FEWEST_RIVALS), MOST_RIVALS)
        return QueryTerms(found, rivals, BASE_WORTH + sum(term.worth for term in found))

    def is_everyday(self, stem: str) -> bool:
        return stem in self._everyday or stem.isdigit()

    def top(self, query: QueryTerms, members: Collection[int], count: int) -> list[int]:
        """The members that share the most with the query's rarer words."""
        shared: dict[int, float] = defaultdict(float)
        postings = 0
        for term in sorted((term for term in query.terms if term.holders), key=lambda term: term.holders):
            postings += term.holders
            if postings > MAX_POSTINGS and len(shared) >= min(count, len(members)):
                break
            for number in self._keywords.holding(term.word):
                if number in members:
                    shared[number] += term.worth
        return heapq.nlargest(count, shared, key=shared.__getitem__)

    def overlap(self, query: QueryTerms, entry: Entry) -> Overlap:
        title = query.stems.intersection(self._keywords.stems(entry.title))
        anywhere = title | query.stems.intersection(self._keywords.stems(entry.body))
        evidence = telling = 0.0
        has_subject = False
        for term in query.terms:
            if term.stem in anywhere:
                is_in_title = term.stem in title
                evidence += term.worth if is_in_title else term.worth * BODY_WEIGHT
                telling += term.worth if is_in_title and not term.is_jargon else 0
                has_subject |= not term.is_everyday
        crowd = crowding(query.rivals, query.jargon, query.worth / TYPICAL_WORTH, telling / math.sqrt(query.worth))
        is_convincing = has_subject and (_beats_chance(query, evidence, crowd) or _names(query, title))
        return Overlap(evidence, crowd, is_convincing)

    def _by_stem(self, text: str) -> dict[str, str]:
        words = content_words(text)[: terms.MAX_TERMS]
        return {stem: word for word in words for stem in self._keywords.stems(word)[:1]}


def _beats_chance(query: QueryTerms, evidence: float, crowd: float) -> bool:
    # A long prompt has more chances to share a word.
    damping = math.pow(TYPICAL_WORTH / query.worth, LENGTH_DAMPING)
    return evidence * damping >= math.log(NEUTRAL_RIVALS) + crowd + MARGIN_OVER_CHANCE


def _names(query: QueryTerms, title: frozenset[str]) -> bool:
    """The title holds all of the prompt, or a word of a short prompt that hardly any other lesson has."""
    if len(title) == len(query.terms) > 1:
        return True
    return len(query.terms) <= SHORT_PROMPT_TERMS and any(
        term.stem in title and term.holders <= FEW_HOLDERS and not term.is_everyday for term in query.terms
    )
