import pytest

from reflectd.store.days import DAY
from reflectd.store.lessons.purging import Backlog
from reflectd.store.lessons.upsert import Imported, Outcome
from reflectd.store.model import ids
from reflectd.store.model.drafts import Draft
from reflectd.store.model.events import Action
from tests.support.stores import Clock, converge, learned, new_store, view

ALONE = {}


@pytest.fixture
def store():
    store = new_store()
    store.policy.set({"purge_ttl_days": 0})
    return store


def sink(store, lesson):
    for conversation in ("bad1", "bad2"):
        store.usage.record([(lesson, Action.NOT_USEFUL)], conversation)
    assert store.lessons.get(lesson).status == "archived"
    return lesson


def archived(store, title="Use pnpm"):
    return sink(store, store.upserter.learn(learned(title)).id)


def run_daily(store, days, synced_at=ALONE):
    purged = []
    for _ in range(days):
        store.clock.advance(days=1)
        purged += store.purging.run(synced_at)
    return purged


@pytest.mark.parametrize(("ttl", "days"), [(0, 7), (10, 10)])
def test_a_lesson_is_purged_after_enough_separate_days_in_the_archive(store, ttl, days):
    store.policy.set({"purge_ttl_days": ttl})
    lesson = archived(store)
    assert run_daily(store, days - 1) == []
    assert store.purging.run(ALONE) == []
    assert run_daily(store, 1) == [lesson]
    assert view(store) == {}


def test_a_purged_lesson_is_learned_afresh_as_the_next_generation(store):
    lesson = archived(store)
    run_daily(store, 7)
    again = store.upserter.learn(learned("Use pnpm", conversation="c2"))
    assert (again.id, again.outcome) == (ids.next_generation(lesson), Outcome.NEW)
    assert view(store)[again.id].strength == 30


@pytest.mark.parametrize(
    "touch",
    [
        lambda store, lesson: store.editor.edit(lesson, body="It is faster."),
        lambda store, lesson: store.editor.mark(lesson, "drop"),
        lambda store, lesson: store.upserter.learn(learned("Use pnpm"), imported=Imported(lesson)),
        lambda store, lesson: store.editor.merge(store.upserter.learn(Draft("Pnpm only")).id, lesson),
    ],
    ids=["edited", "marked", "imported", "merged with a person's"],
)
def test_what_a_person_touched_is_never_purged(store, touch):
    lesson = archived(store)
    run_daily(store, 6)
    touch(store, lesson)
    assert run_daily(store, 10) == []
    assert view(store)[lesson].status == "archived"


def test_a_policy_change_restarts_the_count(store):
    lesson = archived(store)
    run_daily(store, 6)
    store.policy.set({"useful_bonus": 11})
    assert (run_daily(store, 6), run_daily(store, 1)) == ([], [lesson])


def test_a_revival_between_two_runs_restarts_the_count(store):
    lesson = archived(store)
    run_daily(store, 6)
    store.usage.record([(lesson, Action.USEFUL)], "good")
    store.usage.record([(lesson, Action.NOT_USEFUL)], "bad3")
    assert (run_daily(store, 6), run_daily(store, 1)) == ([], [lesson])


def test_a_member_that_has_not_synced_since_holds_the_purge_up_and_is_named(store):
    lesson = archived(store)
    stale = {"laptop": store.clock(), "server": None}
    assert run_daily(store, 9, stale) == []
    assert store.purging.backlog(stale) == Backlog(1, ["laptop", "server"])
    assert store.purging.run({"laptop": store.clock(), "server": store.clock() + DAY}) == []
    assert store.purging.run(dict.fromkeys(stale, store.clock())) == [lesson]


def test_falling_due_under_a_fast_clock_does_not_hold_the_purge_up_for_a_year(store):
    lesson = archived(store)
    run_daily(store, 6, {"laptop": None})
    store.clock.advance(days=365)
    store.purging.run({"laptop": None})
    store.clock.advance(days=-365)
    assert store.purging.run({"laptop": store.clock()}) == []
    assert store.purging.run({"laptop": store.clock()}) == [lesson]


def test_two_devices_that_carry_a_lesson_make_one_with_both_their_edits(store):
    laptop, server = new_store(store.clock), new_store(store.clock)
    lesson = archived(store)
    converge(store, laptop, server)
    run_daily(store, 7)
    laptop.editor.edit(lesson, title="Always use pnpm")
    server.editor.edit(lesson, body="It is faster.")
    converge(store, laptop, server)
    [carried] = view(store).values()
    assert (carried.id, carried.title, carried.body) == (
        ids.next_generation(lesson),
        "Always use pnpm",
        "It is faster.",
    )
    assert view(store) == view(laptop) == view(server)


def test_a_merged_group_is_carried_whole(store):
    laptop = new_store(store.clock)
    duplicate, survivor = archived(store, "Pnpm only"), archived(store)
    store.editor.merge(duplicate, survivor)
    converge(store, laptop)
    assert set(run_daily(store, 7)) == {duplicate, survivor}
    laptop.usage.record([(survivor, Action.USEFUL)], "good")
    converge(store, laptop)
    statuses = {lesson.id: lesson.status for lesson in view(store).values()}
    assert statuses == {ids.next_generation(duplicate): "merged", ids.next_generation(survivor): "active"}


def test_a_device_with_a_slow_clock_carries_a_lesson_whose_useful_verdict_still_waits(store):
    slow, laptop = new_store(Clock()), new_store(store.clock)
    lesson = archived(store)
    run_daily(store, 6)
    converge(store, slow, laptop)
    laptop.usage.record([(lesson, Action.USEFUL)], "good")
    converge(slow, laptop)
    assert view(slow)[lesson].status == "archived"
    assert run_daily(store, 1) == [lesson]
    converge(store, slow)
    assert list(view(slow)) == [ids.next_generation(lesson)]
