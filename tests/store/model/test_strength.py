import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reflectd.config.policy import Policy
from reflectd.store.days import day_of
from reflectd.store.model.drafts import Draft
from reflectd.store.model.events import Action
from reflectd.store.model.strength import Life, strength_on
from tests.support.stores import LEDGER, START, WEBSHOP, Clock, converge, deliver, learned, new_store, view

CASES = json.loads((Path(__file__).parents[2] / "fixtures" / "strength-cases.json").read_text())
ACTIONS = {action.name.lower(): action for action in Action} | {"reoccur": Action.LEARNED}
BIRTH = day_of(START)


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_worked_case(case):
    clock = Clock()
    store = new_store(clock)
    store.policy.set({"decay_clock": case["decay_clock"]})
    draft = Draft("Use pnpm", project=WEBSHOP) if case["by_person"] else learned("Use pnpm", project=WEBSHOP)
    lesson = store.upserter.learn(draft).id
    # Everything is recorded first, so each expectation also shows that later events wait.
    clock.advance(days=1000)
    for event in case["events"]:
        store.usage.record([(lesson, ACTIONS[event["action"]])], event["conversation"], day=BIRTH + event["day"])
    for day in case["active_days"]:
        store.usage.mark_active(WEBSHOP, BIRTH + day)
    for expected in case["expect"]:
        clock.now = START
        clock.advance(days=expected["day"])
        found = store.lessons.get(lesson)
        assert (found.strength, found.status) == (expected["strength"], expected["status"])


def day_by_day(life, policy, today):
    """The rule as it is written down, with no shortcut over quiet days."""
    strength, first_seen = policy.base_strength, False
    for day in range(life.born, today + 1):
        seen = [action for at, action in life.events if at <= today and max(at, life.born) == day]
        if Action.LEARNED in seen and not first_seen:
            seen.remove(Action.LEARNED)
            first_seen = True
        counts = policy.decay_clock == "calendar" or (day in life.active_days and Action.INJECT not in seen)
        if day > life.born and counts and strength < 80 and not life.by_person:
            strength = max(strength - 1, 0)
        good = seen.count(Action.USEFUL) + seen.count(Action.LEARNED)
        strength = max(strength, 30 * (Action.RESTORE in seen), 15 * bool(good))
        for _ in range(seen.count(Action.RETRIEVE)):
            strength += strength < 40
        strength = min(max(strength + 10 * good - 15 * seen.count(Action.NOT_USEFUL), 0), 100)
    return strength


@given(
    events=st.lists(st.tuples(st.integers(-5, 70), st.sampled_from(Action)), max_size=40),
    active=st.sets(st.integers(-5, 70)),
    clock=st.sampled_from(["active", "calendar"]),
    by_person=st.booleans(),
    today=st.integers(0, 60),
)
def test_skipping_quiet_days_changes_nothing(events, active, clock, by_person, today):
    life, policy = Life(0, by_person, events, sorted(active)), Policy(decay_clock=clock)
    assert strength_on(life, policy, today) == day_by_day(life, policy, today)


def test_work_elsewhere_decays_global_lessons_but_not_a_resting_project():
    store = new_store()
    resting = store.upserter.learn(learned("Use pnpm", project=WEBSHOP)).id
    everywhere = store.upserter.learn(learned("Sign commits")).id
    store.clock.advance(days=1)
    view(store)
    store.usage.mark_active(LEDGER)
    assert [view(store)[lesson].strength for lesson in (resting, everywhere)] == [30, 29]


def test_two_devices_do_not_decay_a_lesson_twice():
    clock = Clock()
    a, b = new_store(clock), new_store(clock)
    lesson = a.upserter.learn(learned("Use pnpm", project=WEBSHOP)).id
    clock.advance(days=1)
    a.usage.mark_active(WEBSHOP)
    b.usage.mark_active(WEBSHOP)
    converge(a, b)
    assert view(a)[lesson].strength == view(b)[lesson].strength == 29


def test_a_verdict_reported_on_two_devices_counts_once():
    a, b = new_store(), new_store()
    lesson = a.upserter.learn(learned("Use pnpm")).id
    converge(a, b)
    a.usage.record([(lesson, Action.USEFUL)], "s", WEBSHOP)
    b.usage.record([(lesson, Action.USEFUL)], "s", LEDGER)
    converge(a, b)
    assert view(a)[lesson].strength == 40
    assert a.lessons.uses(lesson) == b.lessons.uses(lesson)


def test_verdicts_without_a_conversation_count_once_a_day():
    store = new_store()
    lesson = store.upserter.learn(Draft("Use pnpm")).id
    assert [store.usage.record([(lesson, Action.USEFUL)], None) for _ in range(2)] == [1, 0]
    store.clock.advance(days=1)
    assert store.usage.record([(lesson, Action.USEFUL)], None) == 1


def test_a_policy_change_applies_to_all_history_on_every_device():
    a, b = new_store(), new_store()
    lesson = a.upserter.learn(learned("Use pnpm")).id
    a.usage.record([(lesson, Action.USEFUL)], "s")
    b.policy.set({"useful_bonus": "50"})
    converge(a, b)
    assert (view(a)[lesson].strength, view(a)[lesson].status) == (80, "core")


def test_a_lesson_from_a_fast_clock_is_not_hidden_and_takes_verdicts():
    fast, right = new_store(), new_store()
    fast.clock.advance(days=365)
    lesson = fast.upserter.learn(learned("Use pnpm")).id
    deliver(fast, right)
    right.usage.record([(lesson, Action.USEFUL)], "s")
    assert (view(right)[lesson].strength, view(right)[lesson].status) == (40, "active")


def test_a_lesson_from_a_slow_clock_is_not_aged():
    store = new_store()
    for day in range(BIRTH - 100, BIRTH + 1):
        store.usage.mark_active(WEBSHOP, day)
    store.clock.advance(days=-365)
    lesson = store.upserter.learn(learned("Use pnpm", project=WEBSHOP)).id
    store.clock.advance(days=365)
    assert view(store)[lesson].strength == 28


def test_a_peers_fast_clock_does_not_date_this_devices_lessons():
    fast, right = new_store(), new_store()
    for _ in range(5):
        fast.clock.advance(days=100)
        fast.usage.mark_active(WEBSHOP)
    deliver(fast, right)
    assert right.lessons.get(right.upserter.learn(learned("Use pnpm")).id).content.born == BIRTH


def test_thresholds_that_merged_out_of_order_block_no_other_change():
    a, b = new_store(), new_store()
    a.policy.set({"base_strength": 70})
    b.policy.set({"core_threshold": 40})
    converge(a, b)
    a.policy.set({"useful_bonus": 5})
    assert a.policy.get().useful_bonus == 5
