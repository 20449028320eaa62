from contextlib import suppress

import pytest

from reflectd.daemon.llm.errors import BadAnswer, BudgetSpent, ContextOverflow
from tests.support.scripted_model import ask_colour, model_at, says
from tests.support.stores import new_store


async def calls_allowed(model, text="teal"):
    for calls in range(100):
        try:
            with suppress(BadAnswer):
                await ask_colour(model, text, now=True)
        except BudgetSpent:
            return calls
    pytest.fail("no cap was reached")


async def test_failed_calls_count_and_a_restart_forgets_none(server, clock, tmp_path):
    server.replies += ["rubbish"]
    for allowed in (3, 0):
        store = new_store(clock, tmp_path / "store.db")
        assert await calls_allowed(model_at(server, store, daily_calls=3)) == allowed
        store.close()
    assert len(server.requests) == 3


@pytest.mark.parametrize("cap", [6000, 9000, 20_000, 33_333])
async def test_a_model_that_takes_all_it_can_stays_under_the_token_cap(server, store, cap):
    def greedy(request):
        return says(
            {"colour": "teal"}, len((request.instructions + request.text).encode()) + request.body["max_tokens"]
        )

    server.otherwise = greedy
    assert await calls_allowed(model_at(server, store, daily_tokens=cap), "青緑" * 300)
    assert cap / 2 < store.spending.today().tokens <= cap


@pytest.mark.parametrize("cap", ["daily_calls", "daily_tokens"])
async def test_a_cap_of_nothing_allows_nothing(server, store, cap):
    with pytest.raises(BudgetSpent, match=f"model.{cap}"):
        await ask_colour(model_at(server, store, **{cap: 0}))
    assert not server.requests


async def test_a_text_too_long_for_any_day_is_to_be_split_rather_than_waited_for(server, store):
    with pytest.raises(ContextOverflow, match="daily_tokens"):
        await ask_colour(model_at(server, store, daily_tokens=10_000), "teal " * 3000)
    assert store.spending.today().calls == 0


async def test_only_a_new_day_brings_a_new_budget(server, store, clock):
    model = model_at(server, store, daily_calls=2)
    allowed = []
    for days in (0, -3, 0.9, 2.1, 1):
        clock.advance(days)
        allowed.append(await calls_allowed(model))
    assert allowed == [2, 0, 0, 0, 2]


async def test_a_clock_that_was_years_ahead_costs_one_day(server, store, clock):
    model = model_at(server, store, daily_calls=2)
    allowed = []
    for days in (4000, -4000, 1, 1):
        clock.advance(days)
        allowed.append(await calls_allowed(model))
    assert allowed == [2, 0, 2, 2]
    assert [spent.calls for spent in store.spending.recent(4)] == [0, 2, 2, 2]


def test_a_call_over_midnight_is_settled_on_the_day_that_it_began(store, clock):
    reservation = store.spending.reserve(5000)
    clock.advance(days=1)
    store.spending.settle(reservation, 300, succeeded=True)
    assert [(each.calls, each.failed, each.tokens) for each in store.spending.recent(2)] == [(1, 0, 300), (0, 0, 0)]
