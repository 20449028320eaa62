"""Asking a model which of some neighbouring lessons are duplicates, and which are outdated."""

import random
from collections.abc import Callable, Iterator
from importlib import resources

import msgspec
from msgspec import Struct

from reflectd.daemon.consolidation.decisions import Decisions
from reflectd.daemon.lessons.rendering import shortened
from reflectd.daemon.llm.client import LlmClient
from reflectd.daemon.llm.errors import BadAnswer, BudgetSpent, ContextOverflow, ModelError, ModelUnavailable
from reflectd.store.days import day_of, iso_time
from reflectd.store.lessons.queries import Lesson
from reflectd.store.lessons.upsert import last_stated
from reflectd.store.store import Store

LESSONS_PER_CALL = 24
SHOWN_BODY_CHARS = 300
MAX_BAD_ANSWERS = 3

_FAILED_ON = "consolidation.failed_on"


class _Duplicates(Struct):
    lessons: list[int]


class _Outdated(Struct):
    old: int
    by: int


class _Answer(Struct):
    duplicates: list[_Duplicates]
    outdated: list[_Outdated]


# A lesson that is to be compared, and the ids of its neighbours.
ComparisonGroup = tuple[str, list[str]]


class ModelReview:
    """One run's calls to the model."""

    def __init__(self, store: Store, model: LlmClient, decisions: Decisions, on_command: bool) -> None:
        self._store = store
        self._model = model
        self._decisions = decisions
        self._on_command = on_command
        self._instructions = (resources.files("reflectd.daemon.consolidation") / "prompt.md").read_text("utf-8")
        self.tokens = 0
        self.is_out_of_budget = False
        self.failures: list[str] = []

    async def run(self, groups: list[ComparisonGroup], should_yield: Callable[[], bool]) -> None:
        alone = [name for name, near in groups if not set(near) - {name}]
        self._store.suggestions.mark_compared(self._store.lessons.many(alone), by_model=True)
        waiting = list(_batches([each for each in groups if set(each[1]) - {each[0]}]))
        today = day_of(self._store.clock())
        if waiting and not self._on_command and self._store.key_values.get(_FAILED_ON, int) == today:
            # The scheduler retries a failure every hour, which would spend the day's calls on the same answers.
            self.failures.append("The model gave unusable answers today. `reflectd consolidate` asks again.")
            return
        # In another order each day, so that batches which always fail do not keep the others waiting for ever.
        random.Random(today).shuffle(waiting)
        while waiting and len(self.failures) < MAX_BAD_ANSWERS:
            if not self._on_command and should_yield():
                self.is_out_of_budget = True  # so that the rest is retried soon, and not in a week
                return
            batch = waiting.pop()
            try:
                await self._ask(batch)
            except ModelError as error:
                self.tokens += error.tokens
                if isinstance(error, ContextOverflow) and len(batch) > 1:
                    waiting += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
                    continue
                if isinstance(error, BadAnswer | ContextOverflow):
                    self._store.key_values.set(_FAILED_ON, today)
                self.is_out_of_budget = isinstance(error, BudgetSpent)
                if not self.is_out_of_budget:
                    self.failures.append(str(error))
                if isinstance(error, BudgetSpent | ModelUnavailable):
                    return

    async def _ask(self, batch: list[ComparisonGroup]) -> None:
        names = dict.fromkeys(name for subject, near in batch for name in (subject, *near))
        shown = dict(enumerate((each for each in self._store.lessons.many(names) if each.is_live), 1))
        answer = _Answer([], [])
        if len(shown) > 1:
            text = msgspec.json.encode([self._entry(number, lesson) for number, lesson in shown.items()]).decode()
            reply = await self._model.ask(self._instructions, text, _Answer, now=self._on_command)
            self.tokens, answer = self.tokens + reply.tokens, reply.value
        with self._store.database.transaction():
            # First, so that a correction which the model also calls a duplicate is kept as a correction.
            for pair in answer.outdated:
                if pair.old in shown and pair.by in shown:
                    self._decisions.supersede(shown[pair.old], shown[pair.by])
            for group in answer.duplicates:
                if group.lessons and shown.keys() >= set(group.lessons):
                    self._decisions.merge([shown[number] for number in group.lessons])
            subjects = {subject for subject, _ in batch}
            self._store.suggestions.mark_compared([each for each in shown.values() if each.id in subjects], True)

    def _entry(self, number: int, lesson: Lesson) -> dict[str, object]:
        return {
            "number": number,
            "project": self._store.projects.name(lesson.project) if lesson.project else "all",
            "stated": iso_time(last_stated(lesson)),
            "title": lesson.title,
            "body": shortened(lesson.body, SHOWN_BODY_CHARS),
        }


def _batches(groups: list[ComparisonGroup]) -> Iterator[list[ComparisonGroup]]:
    batch: list[ComparisonGroup] = []
    shown: set[str] = set()
    for subject, near in groups:
        if batch and len(shown | {subject, *near}) > max(LESSONS_PER_CALL, len(shown)):
            yield batch
            batch, shown = [], set()
        batch.append((subject, near))
        shown |= {subject, *near}
    if batch:
        yield batch
