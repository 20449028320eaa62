import asyncio

from reflectd.daemon.maintenance.deferred_work import SETTLED_PER_STEP, DeferredWork, settle
from reflectd.daemon.runtime.error_reporting import ErrorReporter
from reflectd.daemon.runtime.pacing import background_task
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


async def test_erasing_in_the_background_does_not_start_again_after_each_step_of_a_long_forget():
    store, refreshed = new_store(), asyncio.Event()
    left = [store.upserter.learn(Draft(f"Lesson {number}")).id for number in range(6)]

    async def forget_another():
        if left:
            store.erasure.forget([left.pop()])

    async def refresh():
        refreshed.set()

    work = DeferredWork(store, ErrorReporter(store), [forget_another], [refresh])
    await forget_another()
    async with background_task(work.run()):
        work.schedule()
        await refreshed.wait()
    assert len(left) == 4
    assert store.erasure.pending_scrub() is not None

    assert await work.scrub()
    assert (left, store.erasure.pending_scrub()) == ([], None)
