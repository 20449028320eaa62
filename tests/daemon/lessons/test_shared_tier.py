import pytest

from reflectd.daemon.lessons.shared_tier import SharedTier
from reflectd.store.model.drafts import Draft
from reflectd.store.model.events import Action
from tests.support.stores import LEDGER, WEBSHOP, new_store


@pytest.fixture
def store():
    store = new_store()
    store.policy.set({"shared_max_entries": 2, "shared_evict_slack": 1})
    return store


def proven(store, title, verdicts, projects=(WEBSHOP, LEDGER)):
    lesson = store.upserter.learn(Draft(title)).id
    for number in range(verdicts):
        store.usage.record([(lesson, Action.USEFUL)], str(number), projects[number % len(projects)])
    return lesson


def members(store):
    store.strengths.settle()
    return [store.lessons.get(seat.lesson).title for seat in SharedTier(store).current().members]


def test_it_takes_two_projects_and_the_floor(store):
    proven(store, "one project", 5, [WEBSHOP])
    proven(store, "no project", 5, [WEBSHOP, None])
    store.usage.record([(proven(store, "too weak", 2), Action.NOT_USEFUL)], "x")
    proven(store, "in", 2)
    assert members(store) == ["in"]
    store.projects.alias(WEBSHOP, LEDGER)
    assert members(store) == []


def test_pins_go_first_and_drops_stay_out(store):
    strong, weak = proven(store, "strong", 4), proven(store, "weak", 0)
    proven(store, "middling", 3)
    store.editor.mark(weak, "pin")
    assert members(store) == ["weak", "strong"]
    store.editor.mark(strong, "drop")
    assert members(store) == ["weak", "middling"]


def test_yesterdays_member_keeps_its_place_within_the_slack_for_a_day(store):
    proven(store, "first", 6)
    proven(store, "incumbent", 2)
    store.clock.advance(days=1)
    proven(store, "challenger", 3)
    assert members(store) == ["first", "incumbent"]
    store.clock.advance(days=1)
    assert members(store) == ["first", "challenger"]


def test_beyond_the_slack_it_goes_at_once(store):
    proven(store, "first", 6)
    proven(store, "incumbent", 2)
    store.clock.advance(days=1)
    proven(store, "challenger", 4)
    proven(store, "another", 3)
    assert members(store) == ["first", "challenger"]
