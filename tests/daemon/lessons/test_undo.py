from reflectd.daemon.lessons.undo import CHECKED_PER_STEP, UndoHistory
from reflectd.store.model.drafts import Draft
from reflectd.store.model.events import Action
from tests.support.stores import new_store


async def test_a_restore_from_the_archive_is_not_said_to_be_undone():
    store = new_store()
    lesson, history = store.upserter.learn(Draft("Use pnpm")).id, UndoHistory(store)
    for conversation in "abc":
        store.usage.record([(lesson, Action.NOT_USEFUL)], conversation)
    store.clock.advance(days=1)
    await history.carry_out([lesson], store.editor.restore)
    undone = await history.undo()
    assert undone.lessons == [] and "cannot go back to the archive" in undone.refusals[0]


async def test_a_large_decision_loses_only_its_forgotten_lessons():
    store = new_store()
    lessons = [store.upserter.learn(Draft(f"Lesson {number}")).id for number in range(CHECKED_PER_STEP + 2)]
    history = UndoHistory(store)
    decision = await history.carry_out(lessons, lambda lesson: lambda: None)
    store.erasure.forget([lessons[0], lessons[-1]])
    await history.drop_forgotten()
    assert decision.lessons == lessons[1:-1]
