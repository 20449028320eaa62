import pytest

from reflectd.config.errors import ReflectdError
from reflectd.store.lessons.upsert import Imported, Outcome
from reflectd.store.model.drafts import Draft, Entity, Source
from reflectd.store.model.events import Action
from reflectd.store.model.validation import MAX_SOURCES
from tests.support.stores import LEDGER, START, WEBSHOP, converge, learned, new_store, view


def test_two_devices_that_learn_the_same_thing_make_one_lesson():
    a, b = new_store(), new_store()
    a.upserter.learn(learned("Use pnpm", "It is  faster.", "one"))
    b.upserter.learn(learned("use ＰＮＰＭ", "it is faster.", "two"))
    converge(a, b)
    [lesson] = view(a).values()
    assert (lesson.strength, {source.id for source in lesson.content.sources}) == (40, {"one", "two"})
    assert view(a) == view(b)


def test_the_same_evidence_again_writes_nothing_and_new_evidence_is_a_reoccurrence():
    store = new_store()
    store.upserter.learn(learned("Use pnpm"))
    digest = store.log.digest()
    assert store.upserter.learn(learned("Use pnpm")).outcome == Outcome.KNOWN
    assert store.log.digest() == digest
    assert store.upserter.learn(learned("Use pnpm", conversation="c2")).outcome == Outcome.REOCCURRED


def test_sources_are_capped_but_every_conversation_counts():
    store = new_store()
    for number in range(MAX_SOURCES + 5):
        lesson = store.upserter.learn(learned("Use pnpm", conversation=str(number))).id
    assert len(store.lessons.get(lesson).content.sources) == MAX_SOURCES
    assert len(store.lessons.uses(lesson)) == MAX_SOURCES + 5


def test_plain_evidence_activates_a_proposal_but_not_a_rejected_lesson():
    store = new_store()
    proposed, rejected = (store.upserter.learn(learned(title, state="proposed")).id for title in ("One", "Two"))
    store.editor.reject(rejected)
    for title in ("One", "Two"):
        store.upserter.learn(learned(title, conversation="c2"))
    assert [view(store)[lesson].status for lesson in (proposed, rejected)] == ["active", "rejected"]


def test_a_person_adding_a_retired_lesson_brings_it_back_as_their_own():
    store = new_store()
    lesson = store.upserter.learn(learned("Use pnpm")).id
    store.editor.reject(lesson)
    assert store.upserter.learn(Draft("Use pnpm")).id == lesson
    assert (view(store)[lesson].status, view(store)[lesson].content.method) == ("active", "person")


def test_learning_the_edited_text_is_a_reoccurrence():
    store = new_store()
    lesson = store.upserter.learn(learned("Use pnmp")).id
    store.editor.edit(lesson, title="Use pnpm")
    assert store.upserter.learn(learned("Use pnpm", conversation="c2")).id == lesson


def test_concurrent_edits_merge_per_field():
    a, b = new_store(), new_store()
    lesson = a.upserter.learn(Draft("Use pnpm", tags=("js", "old"))).id
    converge(a, b)
    a.editor.edit(lesson, title="Always use pnpm", tags=["js", "tooling"])
    b.editor.edit(lesson, body="npm breaks CI.", tags=["js", "old", "ci"])
    converge(a, b)
    content = view(a)[lesson].content
    assert (content.title, content.body, content.clashes) == ("Always use pnpm", "npm breaks CI.", {})
    assert set(content.tags) == {"js", "tooling", "ci"}


def test_a_clash_keeps_both_texts_until_one_is_chosen():
    a, b = new_store(), new_store()
    lesson = a.upserter.learn(Draft("Use pnpm")).id
    converge(a, b)
    a.editor.edit(lesson, title="Use pnpm 9")
    b.editor.edit(lesson, title="Use pnpm 10")
    converge(a, b)
    [clashing] = b.lessons.clashing()
    assert {version.text for version in clashing.content.clashes["title"]} == {"Use pnpm 9", "Use pnpm 10"}
    b.editor.edit(lesson, title=clashing.title)
    converge(a, b)
    assert a.lessons.clashing() == []


def test_a_merge_pools_events_and_restore_undoes_it():
    store = new_store()
    first, second = (store.upserter.learn(Draft(title)).id for title in ("Use pnpm", "Pnpm only"))
    store.usage.record([(first, Action.USEFUL), (second, Action.USEFUL)], "both")
    store.usage.record([(first, Action.USEFUL)], "one")
    store.editor.merge(first, second)
    assert (view(store)[first].status, view(store)[second].strength) == ("merged", 50)
    store.editor.restore(first)
    assert [view(store)[lesson].strength for lesson in (first, second)] == [50, 40]


@pytest.mark.parametrize("here", ["merge", "supersede"])
@pytest.mark.parametrize("there", ["merge", "supersede"])
def test_a_cycle_leaves_one_live_lesson(here, there):
    a, b = new_store(), new_store()
    first, second = (a.upserter.learn(Draft(title)).id for title in ("Use pnpm", "Pnpm only"))
    converge(a, b)
    getattr(a.editor, here)(first, second)
    getattr(b.editor, there)(second, first)
    converge(a, b)
    assert sum(lesson.is_live for lesson in view(a).values()) == 1
    assert view(a) == view(b)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 0, 2), (0, 2, 1), (1, 2, 0), (2, 0, 1)])
def test_the_latest_evidence_wins_in_any_reading_order(order):
    store = new_store()
    said = ["Use pnpm", "Use npm", "Use pnpm"]
    for turn in order:
        others = [lesson.id for lesson in view(store).values() if lesson.title != said[turn]]
        store.upserter.learn(learned(said[turn], conversation=str(turn), at=START - 99 + turn), supersedes=others)
    assert [lesson.title for lesson in view(store).values() if lesson.is_live] == ["Use pnpm"]


def test_a_proposal_supersedes_only_once_it_is_accepted():
    store = new_store()
    old = store.upserter.learn(Draft("Use npm")).id
    new = store.upserter.learn(learned("Use pnpm", state="proposed"), supersedes=[old]).id
    assert view(store)[old].status == "active"
    store.editor.restore(new)
    assert (view(store)[old].status, view(store)[old].superseded_by) == ("superseded", new)


def test_an_import_keeps_its_id_and_repeating_it_changes_nothing():
    store, imported = new_store(), Imported("c" * 32, created=1e9)
    assert store.upserter.learn(learned("Use pnpm"), imported=imported).id == "c" * 32
    digest = store.log.digest()
    store.upserter.learn(learned("Use pnpm"), imported=imported)
    assert (store.log.digest(), view(store)["c" * 32].content.created) == (digest, 1e9)


def test_merged_projects_share_their_lessons():
    store = new_store()
    lesson = store.upserter.learn(learned("Use pnpm", project=WEBSHOP)).id
    store.projects.alias(WEBSHOP, LEDGER)
    assert store.upserter.learn(learned("Use pnpm", conversation="c2", project=LEDGER)).id == lesson
    assert (view(store)[lesson].project, store.lessons.ids(project=LEDGER)) == (LEDGER, [lesson])


def test_projects_merged_both_ways_at_once_become_one():
    a, b = new_store(), new_store()
    a.projects.alias(WEBSHOP, LEDGER)
    b.projects.alias(LEDGER, WEBSHOP)
    converge(a, b)
    assert len({store.projects.canonical(project) for store in (a, b) for project in (WEBSHOP, LEDGER)}) == 1


def test_no_field_stores_a_secret_or_an_escape_sequence():
    store, secret = new_store(), "ghp_" + "a1B2" * 9
    text = f"\x1b[31m {secret}"
    draft = Draft(text, text, None, text, (text,), sources=(Source("file", text, text),), entities=(Entity(text),))
    lesson = store.upserter.learn(draft).id
    store.editor.edit(lesson, title=f"x {text}", body=f"x {text}", tags=[f"x {text}"])
    stored = b"".join(map(store.log.encoded, store.log.ids()))
    assert secret.encode() not in stored
    assert b"u001b" not in stored


@pytest.mark.parametrize(
    ("draft", "complaint"),
    [
        (Draft(" \n"), "title is empty"),
        (Draft("x" * 1001), "limit is 1,000"),
        (Draft("x", "y" * 64_001), "limit is 64,000"),
        (Draft("x", importance=float("nan")), "from 0 to 1"),
    ],
)
def test_a_bad_draft_is_refused_by_name(draft, complaint):
    store = new_store()
    with pytest.raises(ReflectdError, match=complaint):
        store.upserter.learn(draft)
    assert store.log.ids() == []


def test_a_file_publishes_a_policy_key_only_when_the_file_changes():
    store = new_store()
    store.policy.publish_file({"useful_bonus": 20.0})
    store.policy.set({"useful_bonus": 5})
    store.policy.publish_file({"useful_bonus": 20.0})
    assert store.policy.get().useful_bonus == 5
    store.policy.publish_file({"useful_bonus": 21.0})
    assert store.policy.get().useful_bonus == 21


def test_two_exported_lessons_with_one_text_stay_two():
    store = new_store()
    for lesson in ("c" * 32, "d" * 32):
        store.upserter.learn(learned("Use pnpm"), imported=Imported(lesson))
    assert view(store).keys() == {"c" * 32, "d" * 32}
