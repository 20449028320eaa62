import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reflectd.store.lessons.upsert import Imported, Outcome
from reflectd.store.model import ids
from reflectd.store.model.drafts import Draft
from reflectd.store.model.events import Action
from tests.support.stores import LEDGER, WEBSHOP, converge, learned, new_store, view

TEXTS = ["Run git branch -d", "Run git branch -D", "Use pnpm", "Never use pnpm"]
STEPS = st.tuples(
    st.sampled_from(["add", "add", "edit", "move", "forget"]),
    st.sampled_from(TEXTS),
    st.sampled_from([None, WEBSHOP, LEDGER]),
    st.integers(0, 9),
)


def texts(store):
    return {lesson.id: (lesson.title, lesson.project) for lesson in view(store).values()}


@settings(derandomize=True, max_examples=150)
@given(st.lists(STEPS, max_size=14))
def test_adding_stores_its_text_and_forgetting_erases_no_other(steps):
    store, has_lost_context = new_store(), False
    for action, title, project, number in steps:
        before = texts(store)
        chosen = sorted(before)[number % len(before)] if before else None
        if action == "add" or chosen is None:
            result = store.upserter.learn(Draft(title, project=project))
            if result.outcome is Outcome.FORGOTTEN:
                assert has_lost_context and (title, project) not in before.values()
            else:
                assert texts(store) == before | {result.id: (title, project)}
                assert (result.outcome is Outcome.NEW) == ((title, project) not in before.values())
        elif action == "forget":
            has_lost_context = True
            assert {before[each] for each in store.erasure.forget([chosen])} == {before[chosen]}
            assert {text for each, text in before.items() if each not in texts(store)} == {before[chosen]}
        else:
            store.editor.edit(chosen, **({"title": title} if action == "edit" else {"project": project or ""}))


@pytest.mark.parametrize(
    ("first", "second", "are_same"),
    [
        ("Use  PNPM", "use pnpm", True),
        ("Delete with git branch -d", "delete with GIT branch -d", True),
        ("Delete with git branch -d", "Delete with git branch -D", False),
        ("Import `foo`", "Import `Foo`", False),
        ("Read docs/readme.md", "Read docs/README.md", False),
        ("Format dates with %m", "Format dates with %M", False),
        ("Press g in vim", "Press G in vim", False),
        ("Name it userId", "Name it userID", False),
    ],
)
def test_case_matters_only_in_code(first, second, are_same):
    store = new_store()
    assert (store.upserter.learn(Draft(first)).id == store.upserter.learn(Draft(second)).id) == are_same


def test_devices_give_a_text_whose_id_is_taken_the_same_next_one():
    laptop, desktop = new_store(), new_store()
    edited = laptop.upserter.learn(Draft("Use pnpm")).id
    laptop.editor.edit(edited, title="Never use pnpm")
    converge(laptop, desktop)
    assert laptop.upserter.learn(Draft("Use pnpm")).id == desktop.upserter.learn(Draft("Use pnpm")).id != edited
    assert edited == ids.lesson_id(None, "Use pnpm", "")


def test_the_evidence_or_import_that_a_lesson_came_from_does_not_bring_its_first_text_back():
    store = new_store()
    lesson = store.upserter.learn(learned("Use pnpm")).id
    store.editor.edit(lesson, title="Never use pnpm")
    assert store.upserter.learn(learned("Use pnpm")).outcome is Outcome.KNOWN
    assert store.upserter.learn(Draft("Use pnpm", method="import"), imported=Imported()).outcome is Outcome.KNOWN
    assert store.upserter.learn(learned("Use pnpm", conversation="c2")).outcome is Outcome.NEW
    assert view(store)[lesson].strength == 30


def test_forgetting_one_of_a_family_that_the_first_release_imported_keeps_the_others_and_their_verdicts():
    laptop, desktop = new_store(), new_store()
    given = [f"{n:032}" for n in range(40)]
    for each in given:
        laptop.upserter.learn(Draft(f"Lesson {int(each)}"), imported=Imported(each))
    laptop.usage.record([(given[5], Action.USEFUL)], "c1")
    laptop.editor.supersede(given[1], given[2])
    laptop.upserter.learn(Draft("Lesson 7", project=WEBSHOP), imported=Imported(f"{99:032}"))
    converge(laptop, desktop)
    assert laptop.erasure.forget([given[7]]) == [given[7]]
    converge(laptop, desktop)
    strengths = {lesson.title: lesson.strength for lesson in view(desktop).values()}
    assert strengths == {f"Lesson {n}": 40 if n == 5 else 30 for n in range(40)}
    assert [each.title for each in view(desktop).values() if not each.is_live] == ["Lesson 1"]
    assert [each.project for each in view(desktop).values() if each.title == "Lesson 7"] == [WEBSHOP]
