import pytest

from tests.support.learning import History
from tests.support.turns import person


async def test_a_request_is_proposed_after_two_conversations_and_active_after_three(history):
    assert await history.learn(person("commit, push and open a draft PR with the template")) == {}
    statuses = await history.learn(person("Can you open the draft PR using our template?"))
    assert statuses == {"Often asked: open a draft PR with the template": "proposed"}
    assert list((await history.learn(person("looks good. please open a draft PR (template!)"))).values()) == ["active"]
    [lesson] = history.lessons()
    assert (lesson.strength, [source.id for source in lesson.content.sources]) == (50, ["c1", "c2", "c3"])


@pytest.mark.parametrize(
    "text",
    [
        "Regenerate the protobuf stubs afterwards",
        "Aktualisiere bitte auch die Übersetzungen im Frontend",
        "Actualiza también las traducciones del proyecto",
        "整理一下，跟我討論下一步動作",
        "Обнови также переводы интерфейса",
    ],
)
async def test_it_works_for_any_verb_and_in_any_language(history, text):
    for _ in range(3):
        statuses = await history.learn(person(text))
    assert list(statuses.values()) == ["active"]


@pytest.mark.parametrize(
    "text",
    [
        "commit and push the changes",
        "fix the failing tests",
        "why is the invoice total still wrong?",
        "the staging deploy is broken again",
        "skip the slow browser tests, just this once",
        "```\nupdate the vendor manifest nightly\n```",
        "do option 2 from the migration plan",
    ],
)
async def test_chores_questions_and_one_offs_teach_nothing_however_often(history, text):
    for _ in range(4):
        history.add(person(text))
    assert await history.learn() == {}


async def test_repeats_within_one_conversation_do_not_count(history):
    assert await history.learn(*[person("regenerate the protobuf stubs")] * 5) == {}


@pytest.mark.parametrize("text", ["skip the flaky browser tests in CI", "delete the staging database and its indexes"])
async def test_a_request_to_get_round_a_check_or_to_destroy_stays_proposed(history, text):
    for _ in range(5):
        statuses = await history.learn(person(text))
    assert list(statuses.values()) == ["proposed"]


async def test_opposite_requests_do_not_add_up(history):
    for text in ("squash the fixup commits first", "don't squash the fixup commits first") * 2:
        history.add(person(text))
    assert "active" not in (await history.learn()).values()


async def test_the_steps_of_a_routine_make_one_lesson(history):
    for _ in range(3):
        history.add(person("- regenerate the protobuf stubs\n- bump the schema revision"))
    assert await history.learn() == {"Often asked: bump the schema revision; regenerate the protobuf stubs": "active"}


async def test_embeddings_join_wordings_that_words_alone_do_not():
    async def all_alike(pairs):
        return [0.9] * len(pairs)

    texts = ["prune stale local branches weekly", "delete stale merged branches", "remove stale branches on origin"]
    found = []
    for history in (History(), History(all_alike)):
        for text in texts:
            history.add(person(text))
        found.append(list((await history.learn()).values()))
    assert found == [[], ["active"]]


async def test_asking_for_tests_is_one_request_whatever_they_are_for(history):
    for wish in (
        "Add a test for the empty basket.",
        "Please write unit tests covering refunds.",
        "also add an e2e test",
    ):
        found = await history.learn(person(wish))
    assert found == {"Often asked: add tests with the change": "active"}
