"""A merge, a superseding or a restore takes effect, whatever other devices and their clocks wrote before it."""

import pytest

from reflectd.store.model.drafts import Draft
from tests.support.stores import Clock, converge, learned, new_store, view


def lessons_on(*stores):
    found = [stores[0].upserter.learn(Draft(title)).id for title in ("One", "Two", "Three")]
    converge(*stores)
    return found


def test_a_lesson_that_was_merged_into_a_forgotten_one_can_be_superseded():
    a, b = new_store(), new_store()
    first, second, third = lessons_on(a, b)
    a.editor.merge(first, second)
    b.erasure.forget([second])
    converge(a, b)
    a.editor.supersede(first, third)
    assert view(a)[first].superseded_by == third


def test_undoing_a_merge_that_was_made_both_ways_leaves_two_lessons():
    a, b = new_store(), new_store()
    first, second, _ = lessons_on(a, b)
    a.editor.merge(first, second)
    b.editor.merge(second, first)
    converge(a, b)
    [merged] = a.lessons.ids(["merged"])
    a.editor.restore(merged)
    assert all(lesson.is_live for lesson in view(a).values())


@pytest.mark.parametrize(("verb", "status"), [("merge", "merged"), ("supersede", "superseded")])
def test_a_pointer_from_a_fast_clock_can_be_turned_around(verb, status):
    clock = Clock()
    clock.advance(days=365)
    a, fast = new_store(), new_store(clock)
    first, second, _ = lessons_on(a, fast)
    fast.editor.supersede(first, second)
    converge(a, fast)
    getattr(a.editor, verb)(second, first)
    assert (view(a)[first].status, view(a)[second].status) == ("active", status)


def test_a_proposal_can_be_accepted_after_what_it_supersedes_was_merged_into_it():
    store = new_store()
    old = store.upserter.learn(Draft("Use npm")).id
    new = store.upserter.learn(learned("Use pnpm", state="proposed"), supersedes=[old]).id
    store.editor.merge(old, new)
    store.editor.restore(new)
    assert view(store)[new].status == "active"
