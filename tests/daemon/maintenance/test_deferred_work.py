import asyncio

from reflectd.daemon.maintenance.deferred_work import SETTLED_PER_STEP, settle
from reflectd.store.model.drafts import Draft
from reflectd.store.model.events import Action
from reflectd.store.usage.strength_cache import MAX_SETTLED_AT_ONCE
from tests.support.stores import new_store


async def test_a_request_does_not_wait_for_strengths_that_arriving_events_keep_outdating():
    store = new_store()
    lessons = [store.upserter.learn(Draft(f"Lesson {number}")).id for number in range(MAX_SETTLED_AT_ONCE + 1)]
    uses = [(lesson, Action.RETRIEVE) for lesson in lessons]
    store.usage.record(uses, "first")
    settling = asyncio.create_task(settle(store.strengths))
    await asyncio.sleep(0)
    store.usage.record(uses, "second")
    assert await settling == SETTLED_PER_STEP
    assert await settle(store.strengths) == len(lessons)
