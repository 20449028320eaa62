"""Lessons from requests that the person makes again and again.

Two requests are neighbours if they share most of their words, or share some and have similar embeddings. A request with
neighbours in enough conversations becomes a lesson, and later neighbours count for that lesson.
"""

import math
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import NamedTuple

import msgspec

from reflectd.daemon.lessons.candidates import Candidate, is_rough
from reflectd.daemon.lessons.evidence import EvidenceKind
from reflectd.daemon.rules.requests import Request
from reflectd.daemon.runtime.pacing import Pace
from reflectd.daemon.text.comparison import compare
from reflectd.daemon.text.safety import is_unsafe
from reflectd.daemon.text.vocabulary import category_of, first_word, is_about_practice, shortened, tools_in
from reflectd.store.lessons.queries import Lesson, Lessons
from reflectd.store.lessons.upsert import CONVERSATION
from reflectd.store.local.sightings import Sighting, Sightings, hashed
from reflectd.store.model.drafts import BY_RECURRENCE, Draft, Source
from reflectd.store.store import Store

CONVERSATIONS = 3
SAME_WORDS = 0.5  # of all the words of the two
# With embeddings: this share of the words of the longer one, and this cosine.
SOME_WORDS = 0.4
MIN_COSINE = 0.75
POSTINGS_PER_WORD = 100
MAX_COMPARED = 30
JOINED_TITLE_CHARS = 100
EXAMPLES = 3
EXAMPLE_CHARS = 110
PREFIX = "Often asked: "
CAUTION = "Expect this wish where it applies; it is no order for now."

# For each pair of texts, the cosine of their vectors; 0 where there is no embedder that reads them.
Cosines = Callable[[Sequence[tuple[str, str]]], Awaitable[list[float]]]


class RequestSighting(NamedTuple):
    """A request's sighting, decoded."""

    sighting: Sighting
    request: Request
    words: frozenset[str]

    @classmethod
    def of(cls, sighting: Sighting) -> "RequestSighting":
        request = msgspec.json.decode(sighting.detail, type=Request)
        return cls(sighting, request, request.words)

    def keys(self, project: str) -> list[int]:
        return [hashed(project, word) for word in self.words]


async def semantic_matches(store: Store, batch: Sequence[RequestSighting], cosines: Cosines) -> set[tuple[str, str]]:
    """The pairs of clauses that share too few words to decide, but have similar embeddings."""
    pairs: set[tuple[str, str]] = set()
    pace = Pace()
    for number, sighted in enumerate(batch):
        pairs.update(
            (sighted.request.clause, other.request.clause)
            for other in (*_earlier(store, sighted), *batch[:number])
            if _share_some_words(sighted, other) and not _share_most_words(sighted, other)
        )
        await pace.yield_to_requests()
    scores = await cosines(list(pairs)) if pairs else []
    return {pair for pair, score in zip(pairs, scores, strict=True) if score >= MIN_COSINE}


def neighbours(
    store: Store, sighted: RequestSighting, similar_pairs: Collection[tuple[str, str]]
) -> list[RequestSighting]:
    """The earlier requests that ask for the same. `similar_pairs` comes from `semantic_matches`."""
    clause = sighted.request.clause
    return [
        other
        for other in _earlier(store, sighted)
        if _share_most_words(sighted, other) or (clause, other.request.clause) in similar_pairs
        if not compare(clause, other.request.clause).is_opposed
    ]


def _earlier(store: Store, sighted: RequestSighting) -> list[RequestSighting]:
    needed = max(2, math.ceil(SOME_WORDS * len(sighted.words)))
    return [
        RequestSighting.of(sighting)
        for project in store.projects.spellings(sighted.sighting.project)
        for sighting in store.sightings.sharing(sighted.keys(project), needed, POSTINGS_PER_WORD, MAX_COMPARED)
    ]


def _share_most_words(a: RequestSighting, b: RequestSighting) -> bool:
    """Two shared words, such as "commit message", are only a subject. They count if the verb is the same too."""
    is_same_act = len(a.words & b.words) > 2 or first_word(a.request.clause) == first_word(b.request.clause)
    return is_same_act and _overlap(a, b) >= SAME_WORDS


def _share_some_words(a: RequestSighting, b: RequestSighting) -> bool:
    return len(a.words & b.words) >= SOME_WORDS * max(len(a.words), len(b.words))


def is_worth_keeping(group: Sequence[RequestSighting]) -> bool:
    """Whether the request has recurred often enough.

    Twice is usually one task taken up again, unless the request is about working practice.
    """
    conversations = len({each.sighting.conversation for each in group})
    is_practice = all(is_about_practice(each.request.clause) for each in group)
    return conversations >= CONVERSATIONS - is_practice


def asked_together(lessons: Lessons, sightings: Sightings, group: Sequence[RequestSighting]) -> Lesson | None:
    """The lesson of another request that came in the same prompts as these, as the steps of a routine do."""
    beside = Counter(
        lesson
        for each in group
        for lesson in {other.lesson for other in sightings.at_moment(each.sighting.conversation, each.sighting.at)}
    )
    # The newest one's companions may not have been compared yet.
    found = lessons.many(sorted(each for each in beside if each and beside[each] >= max(len(group) - 1, 2)))
    has_room = (each for each in found if each.title.startswith(PREFIX) and len(each.title) < JOINED_TITLE_CHARS)
    return next(filter(is_rough, has_room), None)


def joined(title: str, candidate: Candidate) -> str:
    return f"{title}; {candidate.draft.title.removeprefix(PREFIX)}"


def _overlap(a: RequestSighting, b: RequestSighting) -> float:
    return len(a.words & b.words) / len(a.words | b.words)


def known_lesson(group: Sequence[RequestSighting]) -> str | None:
    """The lesson that most of them count for."""
    counts = Counter(each.sighting.lesson for each in group if each.sighting.lesson)
    return counts.most_common(1)[0][0] if counts else None


def request_candidate(group: Sequence[RequestSighting], project: str) -> Candidate:
    """The candidate, worded as an observation.

    As an instruction, "open a pull request" would be carried out at once.
    """
    typical_first = sorted(group, key=lambda one: (-sum(_overlap(one, other) for other in group), one.sighting.at))
    clause = typical_first[0].request.clause
    clause = clause.lower() if clause.isupper() else clause
    sentences = dict.fromkeys(shortened(each.request.sentence, EXAMPLE_CHARS) for each in typical_first)
    examples = [each for each in sentences if not is_unsafe(each) and each.rstrip(".!").casefold() != clause.casefold()]
    quoted = "; ".join(f"“{each}”" for each in examples[:EXAMPLES])
    first_in = {each.sighting.conversation: each for each in reversed(group)}
    draft = Draft(
        title=f"{PREFIX}{clause}",
        body=f"{CAUTION} In their words: {quoted}" if quoted else CAUTION,
        project=project,
        category=category_of(clause),
        tags=tools_in(clause),
        method=BY_RECURRENCE,
        sources=tuple(
            Source(CONVERSATION, conversation, each.request.sentence, at=each.sighting.at, host=each.sighting.host)
            for conversation, each in first_in.items()
        ),
    )
    return Candidate(draft, EvidenceKind.PERSON, project, needs=CONVERSATIONS)
