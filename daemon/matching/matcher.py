"""Which lessons an agent should see now. Nothing here records usage.

Words and meaning each pick a few candidates from the scope, and only those are scored. Lesson numbers are good only
until the next write, so nothing is awaited between reading a scope's members and naming the lessons.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

from reflectd.config.files import without_surrogates
from reflectd.config.settings import Core
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.lessons.shared_tier import SharedTier
from reflectd.daemon.lessons.triggers import triggers_of
from reflectd.daemon.matching.failed_commands import FailedCommand
from reflectd.daemon.matching.lexical import LexicalScorer, Overlap, QueryTerms
from reflectd.daemon.matching.scoring import score
from reflectd.daemon.matching.semantic import BRIEF_WAIT_S, PATIENT_WAIT_S, SemanticIndex, SemanticMatch
from reflectd.daemon.text.vocabulary import content_words
from reflectd.store.lessons.queries import Lesson
from reflectd.store.redaction import redact
from reflectd.store.search.keywords import Entry, Keywords, Scope
from reflectd.store.store import Store
from reflectd.store.usage.strength_cache import Status

# Candidates beyond the number asked for.
BY_MEANING = 16
BY_WORDS = 6
BY_WORDS_ALONE = 40
MAX_EXCLUDED = 200
MAX_FIXES = 2
# A secret that straddles the cut is recognised only whole.
REDACTION_MARGIN_CHARS = 4_000
FUSION_RANK = 10
# What only the entity graph finds comes after the best direct hits, and before the weaker ones.
BEFORE_LINKED = 3
MAX_LINKED = 2


@dataclass(frozen=True)
class MatchHit:
    id: str
    title: str
    score: float | None


@dataclass(frozen=True)
class Match:
    pointers: list[MatchHit]
    degraded: bool
    over_floor: int


class _Found(NamedTuple):
    rank: float
    id: str
    score: float | None = None


class Matcher:
    def __init__(
        self, store: Store, settings: Core, lookup: ProjectLookup, shared: SharedTier, semantic: SemanticIndex
    ) -> None:
        self._store = store
        self._settings = settings
        self._lookup = lookup
        self._shared = shared
        self._semantic = semantic
        self.cosines = semantic.cosines
        self._keywords = Keywords(store.database)
        self._lexical = LexicalScorer(self._keywords)

    async def match(
        self,
        query: str,
        project: str | None,
        *,
        exclude: Collection[str] = (),
        limit: int | None = None,
        is_patient: bool = False,
        is_wanted: Callable[[Lesson], bool] = lambda lesson: True,
        outer: Sequence[str] = (),
    ) -> Match:
        """`is_patient` is for a caller that would rather wait some seconds for the embedder than get keywords.

        `outer` are the project's superprojects.
        """
        limit = limit or self._settings.match_max_pointers
        scope = await self._scope(project, outer)
        found, degraded = await self._find(query, scope, limit + min(len(exclude), MAX_EXCLUDED), is_patient)
        return self._answer(found, exclude, limit, degraded, is_wanted)

    async def match_failure(
        self,
        command: str,
        output: str,
        project: str | None,
        exclude: Collection[str] = (),
        is_wanted: Callable[[Lesson], bool] = lambda lesson: True,
        outer: Sequence[str] = (),
    ) -> Match:
        """By words alone whatever the mode, so there are no scores and it is never degraded."""
        members = self._keywords.members(await self._scope(project, outer))
        failure = FailedCommand(command, output, self._keywords)
        candidates = self._lexical.top(self._lexical.weigh(failure.text, len(members)), members, BY_WORDS_ALONE)
        entries = self._keywords.entries(candidates)
        triggers = {each.id: triggers_of(each) for each in self._store.lessons.many(entry.id for entry in entries)}
        found = [_Found(fit, entry.id) for entry in entries if (fit := failure.fit(entry, triggers[entry.id]))]
        return self._answer(found, exclude, min(MAX_FIXES, self._settings.match_max_pointers), False, is_wanted)

    async def search(self, text: str, statuses: Collection[Status], limit: int, own_project: str | None) -> list[str]:
        """The full-text hits and the lessons that are close in meaning, fused by rank; then a few through the graph."""
        hidden = await self._lookup.hidden()
        close: list[str] = []
        if self._semantic.is_available:
            scope = Scope(None, self._spellings(hidden), statuses=tuple(statuses))
            found, _ = await self._find(text, scope, limit, is_patient=True)
            lessons = self._store.lessons.many(each.id for each in _best_first(found) if each.score is not None)
            close = [
                each.id for each in sorted(lessons, key=lambda each: not own_project or each.project != own_project)
            ]
        by_words = [hit.lesson for hit in self._store.text.search(text, statuses, limit, own_project, hidden)]
        fused: dict[str, float] = defaultdict(float)
        for ranking in (by_words, close):
            for place, lesson in enumerate(ranking):
                fused[lesson] += 1 / (FUSION_RANK + place)
        best = sorted(fused, key=lambda lesson: -fused[lesson])[:limit]
        reached = self._store.lessons.many(self._store.graph.reach(text, statuses))
        linked = [each.id for each in reached if each.id not in best and each.project not in hidden][:MAX_LINKED]
        return [*best[:BEFORE_LINKED], *linked, *best[BEFORE_LINKED:]][:limit]

    async def _scope(self, project: str | None, outer: Sequence[str]) -> Scope:
        hidden = self._spellings(await self._lookup.hidden())
        return Scope(self._spellings([project, *outer] if project else []), hidden, self._shared.ids)

    def _spellings(self, projects: Collection[str]) -> frozenset[str]:
        return frozenset(spelling for project in projects for spelling in self._store.projects.spellings(project))

    def _cut(self, query: str) -> str:
        length = self._settings.match_query_max_chars
        # JSON can carry half of a surrogate pair, which no tokenizer takes.
        text = without_surrogates(query.lstrip()[: length + REDACTION_MARGIN_CHARS])
        return (redact(text) if self._settings.embed_url else text)[:length]

    async def _find(self, prompt: str, scope: Scope, wanted: int, is_patient: bool) -> tuple[list[_Found], bool]:
        """The lessons over the floor, and whether keywords had to do."""
        text = self._cut(prompt)
        if not content_words(text):
            return [], not self._semantic.is_available
        await self._semantic.settle(PATIENT_WAIT_S if is_patient else BRIEF_WAIT_S)
        # All that needs no vector is done while the embedder works.
        started = self._semantic.start(text)
        members = self._keywords.members(scope)
        query = self._lexical.weigh(text, len(members))
        by_words = self._lexical.top(query, members, wanted + BY_WORDS_ALONE)
        overlap = cache(partial(self._lexical.overlap, query))
        for entry in self._keywords.entries(by_words[: wanted + BY_WORDS]) if started else ():
            overlap(entry)
        embedded = await self._semantic.finish(started, is_patient=is_patient) if started else None
        members = self._keywords.members(scope)
        candidates, closeness = _candidates([each for each in by_words if each in members], embedded, members, wanted)
        judged = (
            self._judge(query, entry, overlap(entry), closeness.get(entry.number), scope)
            for entry in self._keywords.entries(candidates)
        )
        return list(filter(None, judged)), embedded is None

    def _judge(
        self, query: QueryTerms, entry: Entry, overlap: Overlap, closeness: float | None, scope: Scope
    ) -> _Found | None:
        lift = self._settings.match_shared_lift if entry.id in scope.shared else 1
        floor = self._settings.match_min_similarity
        if closeness is None:
            # With no vector, it ranks as if its meaning had just reached the floor.
            return _Found(score(floor, overlap, query) * lift, entry.id) if overlap.is_convincing else None
        lifted = score(closeness, overlap, query) * lift
        return _Found(lifted, entry.id, round(lifted, 4)) if lifted >= floor else None

    def _answer(
        self,
        found: list[_Found],
        exclude: Collection[str],
        limit: int,
        degraded: bool,
        is_wanted: Callable[[Lesson], bool],
    ) -> Match:
        pointers: list[MatchHit] = []
        for each in _best_first(found):
            if len(pointers) == limit:
                break
            # Reading a lesson settles its strength, which may archive it.
            lesson = None if each.id in exclude else self._store.lessons.get(each.id)
            if lesson and lesson.is_live and is_wanted(lesson):
                pointers.append(MatchHit(lesson.id, lesson.title, each.score))
        return Match(pointers, degraded, len(found))


def _candidates(
    by_words: list[int], embedded: SemanticMatch | None, members: frozenset[int], wanted: int
) -> tuple[set[int], dict[int, float]]:
    """The lessons to judge, and the closeness of those that have vectors."""
    if embedded is None:
        return set(by_words), {}
    candidates = {*by_words[: wanted + BY_WORDS], *embedded.top(members, wanted + BY_MEANING)}
    return candidates, embedded.closeness(candidates)


def _best_first(found: list[_Found]) -> list[_Found]:
    return sorted(found, key=lambda each: (-each.rank, each.id))
