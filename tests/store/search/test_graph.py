import pytest

from reflectd.store.model.drafts import Draft, Entity, Relation
from reflectd.store.model.entities import mentioned
from reflectd.store.usage.strength_cache import LIVE
from tests.support.stores import converge, new_store


def test_code_spans_and_error_names_are_entities_without_a_model():
    entities, _ = mentioned(
        "Run `uv sync` first", "Else ModuleNotFoundError or TS2307, EXCEPT in `a long example of a call`."
    )
    assert {(each.name, each.type) for each in entities} == {
        ("uv sync", "code"),
        ("ModuleNotFoundError", "error"),
        ("TS2307", "error"),
    }


@pytest.fixture
def store():
    return new_store()


def test_a_symptom_leads_to_a_fix_that_shares_no_word_with_it(store):
    symptom = store.upserter.learn(Draft("Long queries die with ECONNRESET behind `pgbouncer`")).id
    fix = store.upserter.learn(Draft("Use port 5432 to bypass `pgbouncer` for migrations")).id
    store.upserter.learn(Draft("Use `pnpm` for installs"))
    assert [hit.lesson for hit in store.text.search("Error: read ECONNRESET", LIVE, 5)] == [symptom]
    assert store.graph.reach("Error: read ECONNRESET", LIVE) == [symptom, fix]
    assert store.graph.related(fix, store.lessons.get(fix).content, 5) == {symptom: ["pgbouncer", "econnreset"]}


def test_given_relations_replicate_and_their_ends_need_no_declaring(store):
    relation = Relation("spawn_blocking", "Cannot start a runtime", "solves")
    draft = Draft("Keep sync code off the executor", entities=(Entity("Tokio", "technology"),), relations=(relation,))
    lesson, peer = store.upserter.learn(draft).id, new_store()
    converge(store, peer)
    assert peer.graph.reach("panicked: cannot start a RUNTIME from within one", LIVE) == [lesson]


def test_an_edit_or_a_forget_takes_its_entities_along(store):
    lesson = store.upserter.learn(Draft("Use `yarn`")).id
    store.editor.edit(lesson, title="Use `pnpm`")
    assert [store.graph.reach(word, LIVE) for word in ("yarn", "pnpm")] == [[], [lesson]]
    store.erasure.forget([lesson])
    assert store.database.rows("SELECT * FROM graph") == []


def test_an_entity_that_everything_names_connects_nothing(store):
    for number in range(30):
        store.upserter.learn(Draft(f"Tip {number} about `git`"))
    assert store.graph.reach("git", LIVE) == []
