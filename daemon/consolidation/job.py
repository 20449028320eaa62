"""The `consolidate` job. It compares each lesson once, when it is new or edited, with its nearest neighbours."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from reflectd.config.replies.jobs import ConsolidationSummary
from reflectd.daemon.consolidation.decisions import Decisions, may_correct
from reflectd.daemon.consolidation.llm_review import LESSONS_PER_CALL, ComparisonGroup, ModelReview
from reflectd.daemon.extraction.eligibility import Eligibility
from reflectd.daemon.llm.client import LlmClient
from reflectd.daemon.matching.matcher import Matcher
from reflectd.daemon.runtime.jobs import JobResult, Progress
from reflectd.daemon.text.comparison import RELATED_WORDS, contradicts, index_keys, similarity
from reflectd.store.lessons.queries import Lesson
from reflectd.store.model.drafts import BY_RULES
from reflectd.store.model.ids import meaning_of
from reflectd.store.store import Store
from reflectd.store.usage.strength_cache import LIVE

INDEXED_PER_STEP = 200
NEAR_DUPLICATE = 0.7  # the share of their words that two titles have in common
MIN_MATCH_SCORE = 0.8  # from the matcher, at which two lessons count as near duplicates
NEIGHBOURS = 8
# A word that is in more titles than this is not followed, which keeps the whole comparison linear.
MAX_POSTINGS = 200


class TitleIndex:
    """Finds the lessons whose titles share the most words with another's."""

    def __init__(self) -> None:
        self._postings: defaultdict[tuple[str | None, str], list[str]] = defaultdict(list)

    def add(self, lessons: Sequence[Lesson]) -> None:
        for lesson in lessons:
            for key in index_keys(lesson.title):
                self._postings[lesson.project, key].append(lesson.id)

    def near(self, lesson: Lesson, projects: Sequence[str | None]) -> list[str]:
        shared: Counter[str] = Counter()
        for key in index_keys(lesson.title):
            for project in projects:
                if len(postings := self._postings.get((project, key), ())) <= MAX_POSTINGS:
                    shared.update(postings)
        del shared[lesson.id]
        return sorted(shared, key=lambda other: (-shared[other], other))[:NEIGHBOURS]


class Consolidation:
    def __init__(
        self,
        store: Store,
        matcher: Matcher,
        model: LlmClient | None,
        eligibility: Eligibility,
        should_yield: Callable[[], bool] = lambda: False,
    ) -> None:
        self._store = store
        self._matcher = matcher
        self._model = model
        self._eligibility = eligibility
        self._should_yield = should_yield  # checked between the calls of a background run

    async def run(
        self, progress: Progress = lambda done, total: None, *, on_command: bool = False
    ) -> JobResult[ConsolidationSummary]:
        store, decisions = self._store, Decisions(self._store)
        # Project by project, because the matcher lists a scope's lessons afresh when the scope changes.
        excluded = await self._eligibility.excluded_projects()
        due = store.lessons.by_project(store.suggestions.uncompared(by_model=False) | self._due_for_model(excluded))
        index, projects = await self._index() if due else (TitleIndex(), [])
        for_model: list[ComparisonGroup] = []
        for done, name in enumerate(due):
            progress(done, len(due))
            if (lesson := store.lessons.get(name)) and lesson.is_live:
                neighbours = await self._neighbours(lesson, index, projects)
                shown = [other.id for other, _ in neighbours if excluded.isdisjoint((lesson.project, other.project))]
                with store.database.transaction():
                    self._judge_by_wording(lesson, neighbours, decisions, shown if self._model else [])
                    store.suggestions.mark_compared([lesson], by_model=False)
                if lesson.project not in excluded:
                    for_model.append((name, shown))
            await asyncio.sleep(0)
        summary: ConsolidationSummary = {"compared": len(due), "tokens": 0, "waiting": 0}
        if self._model is None:
            return JobResult(any(decisions.counts.values()), summary | decisions.counts)
        review = ModelReview(store, self._model, decisions, on_command)
        await review.run(self._with_small_scopes(for_model), self._should_yield)
        summary |= {"tokens": review.tokens, "waiting": len(self._due_for_model(excluded))}
        return JobResult(
            any(decisions.counts.values()), summary | decisions.counts, review.failures, review.is_out_of_budget
        )

    def _due_for_model(self, excluded: set[str]) -> set[str]:
        if self._model is None:
            return set()
        withheld = (self._store.lessons.ids(LIVE, project) for project in excluded)
        return self._store.suggestions.uncompared(by_model=True).difference(*withheld)

    async def _index(self) -> tuple[TitleIndex, list[str | None]]:
        index, live = TitleIndex(), self._store.lessons.ids(LIVE)
        for start in range(0, len(live), INDEXED_PER_STEP):
            index.add(self._store.lessons.many(live[start : start + INDEXED_PER_STEP]))
            await asyncio.sleep(0)
        return index, list(self._store.lessons.live_counts_by_project())

    async def _neighbours(
        self, lesson: Lesson, index: TitleIndex, projects: Sequence[str | None]
    ) -> list[tuple[Lesson, float]]:
        """The lessons similar to this one, each with its match score, or 0 if only the title index found it."""
        lookup = [lesson.project, None] if lesson.project else projects
        match = await self._matcher.match(lesson.title, lesson.project, exclude={lesson.id}, limit=NEIGHBOURS)
        scores = {pointer.id: pointer.score or 0.0 for pointer in match.pointers}
        return [
            (other, scores.get(other.id, 0.0))
            for other in self._store.lessons.many(dict.fromkeys([*index.near(lesson, lookup), *scores]))
            if other.is_live and other.project in lookup
            if other.id in scores or _is_near_in_words(lesson.title, other.title)
        ]

    def _judge_by_wording(
        self, lesson: Lesson, neighbours: list[tuple[Lesson, float]], decisions: Decisions, left_to_model: Sequence[str]
    ) -> None:
        for other, score in neighbours:
            is_near = similarity(lesson.title, other.title) >= NEAR_DUPLICATE or score >= MIN_MATCH_SCORE
            if _are_the_same(lesson, other):
                decisions.merge([lesson, other])
            elif contradicts(lesson.title, other.title) or (is_near and may_correct(lesson, other)):
                decisions.suggest(lesson, other, "contradiction")
            elif is_near and other.id not in left_to_model:
                decisions.suggest(lesson, other, "duplicate")

    def _with_small_scopes(self, groups: list[ComparisonGroup]) -> list[ComparisonGroup]:
        """Add all of a project's lessons where they fit in one call, which finds paraphrases that share no word."""
        lessons = self._store.lessons
        small = {
            project: lessons.ids(LIVE, project, only_global=project is None)
            for project, count in lessons.live_counts_by_project().items()
            if count <= LESSONS_PER_CALL
        }
        found = [(lesson, near) for name, near in groups if (lesson := lessons.get(name)) and lesson.is_live]
        found.sort(key=lambda each: each[0].project or "")
        return [(lesson.id, [*near, *small.get(lesson.project, ())]) for lesson, near in found]


def _is_near_in_words(title: str, other: str) -> bool:
    return similarity(title, other) >= RELATED_WORDS or contradicts(title, other)


def _are_the_same(one: Lesson, other: Lesson) -> bool:
    """Whether two lessons have the same text.

    The rules word a lesson the same each time, so there the title is enough.
    """
    by_rules = one.content.method == other.content.method == BY_RULES
    return meaning_of(one.title) == meaning_of(other.title) and (
        by_rules or meaning_of(one.body) == meaning_of(other.body)
    )
