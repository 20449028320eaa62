"""What every prompt or `status` asks must not read the whole store. SQLite's own count of steps shows it."""

import pytest

from reflectd.store.model.drafts import Draft
from reflectd.store.model.events import Action
from reflectd.store.usage.strength_cache import LIVE
from tests.support.stores import WEBSHOP, new_store

QUESTIONS = {
    "the strongest global lessons": lambda store, _: store.lessons.ids(LIVE, only_global=True, limit=3),
    "the strongest of a project": lambda store, _: store.lessons.ids(LIVE, WEBSHOP, limit=3),
    "suggestions": lambda store, _: store.suggestions.pending(),
    "clashes": lambda store, _: store.lessons.clashing(),
    "a verdict and the digest": lambda store, lesson: (
        store.usage.record([(lesson, Action.USEFUL)], "talk"),
        store.log.digest(),
    ),
}


@pytest.fixture(scope="module")
def stores():
    made = []
    for size in (20, 200):
        store = new_store()
        for number in range(size):
            lesson = store.upserter.learn(Draft(f"Lesson {number}", project=WEBSHOP if number % 2 else None)).id
        store.log.digest()
        made.append((store, lesson))
    return made


def steps(question, store, lesson):
    counted = []
    store.database.connection.set_progress_handler(lambda: bool(counted.append(1)), 1)
    question(store, lesson)
    store.database.connection.set_progress_handler(None)
    return len(counted)


@pytest.mark.parametrize("question", QUESTIONS.values(), ids=QUESTIONS)
def test_it_costs_the_same_with_ten_times_the_lessons(stores, question):
    small, large = (steps(question, *each) for each in stores)
    assert 0 < large <= 1.2 * small
