"""The short cuts of `settle` and of the shared tier give what reading every event would."""

import random

import pytest

from reflectd.daemon.lessons.shared_tier import SharedTier
from reflectd.store.days import day_of
from reflectd.store.model.drafts import Draft
from reflectd.store.model.events import Action
from reflectd.store.model.strength import strength_on
from tests.support.stores import LEDGER, WEBSHOP, new_store, view

PROJECTS = (None, WEBSHOP, LEDGER)
ACTIONS = (Action.INJECT, Action.RETRIEVE, Action.NOT_USEFUL, *[Action.USEFUL] * 4)
PLACES = 2


def days_of_use(seed):
    """Gives the store after each step. Activity and verdicts may be read days late."""
    chance, store = random.Random(seed), new_store()
    clock = "active" if seed % 3 else "calendar"
    store.policy.set({"decay_per_day": 4, "decay_clock": clock, "shared_max_entries": PLACES, "shared_evict_slack": 9})
    drafts = [Draft(f"Lesson {n}", project=PROJECTS[n % 3], method="model" if n % 4 else "person") for n in range(8)]
    lessons = [store.upserter.learn(draft).id for draft in drafts]
    for step in range(150):
        day, project = day_of(store.clock()) - chance.choice([0, 0, 0, 1, 4]), chance.choice(PROJECTS)
        if (roll := chance.random()) < 0.2:
            store.clock.advance(days=chance.choice([1, 1, 3]))
        elif roll < 0.4:
            store.usage.mark_active(project, day)
        else:
            store.usage.record([(chance.choice(lessons), chance.choice(ACTIONS))], str(step), project, day)
        if chance.random() < 0.7:
            yield store


def strength(store, lesson, day):
    life = store.strengths.life(lesson)
    assert life.active_days == store.database.column(
        "SELECT DISTINCT day FROM active_days WHERE project = coalesce(?, project) ORDER BY day",
        store.lessons.get(lesson).project,
    )
    return strength_on(life, store.policy.get(), day)


def qualified(store, day):
    ranks = sorted((-strength(store, lesson, day), lesson) for lesson in view(store))
    floor = store.policy.get().shared_strength_floor
    return [lesson for rank, lesson in ranks if -rank >= floor and len(store.sharing.useful_in(lesson, day)) >= 2]


@pytest.mark.parametrize("seed", range(6))
def test_settled_strengths_are_those_that_the_events_give(seed):
    for store in days_of_use(seed):
        for lesson in view(store).values():
            assert lesson.strength == strength(store, lesson.id, day_of(store.clock()))


@pytest.mark.parametrize("seed", range(6))
def test_yesterdays_strongest_keep_their_shared_places(seed):
    for store in days_of_use(seed):
        today = day_of(store.clock())
        incumbents = qualified(store, today - 1)[:PLACES]
        expected = sorted(qualified(store, today), key=lambda lesson: lesson not in incumbents)[:PLACES]
        assert SharedTier(store).current().ids == set(expected)


def test_a_day_without_work_reads_no_events():
    store = new_store()
    store.upserter.learn(Draft("Use pnpm", method="model"))
    store.clock.advance(days=1)
    before = store.strengths.revision
    assert store.strengths.settle() == 1
    assert store.strengths.revision == before
