import pytest
from hypothesis import given
from hypothesis import strategies as st

from reflectd.store.model.drafts import Draft
from reflectd.store.usage.strength_cache import LIVE
from tests.support.stores import LEDGER, WEBSHOP, new_store

TITLES = {
    "pnpm": "Use pnpm, never npm",
    "flag": "Do NOT pass --no-verify to git commit",
    "path": "Run the tests with PYTHONPATH=src",
    "accent": "Le café décaféiné casse le déploiement",
    "german": "Die Straße braucht ein Semikolon",
    "chinese": "部署之前必须先备份数据库",
    "japanese": "本番環境ではテストを実行しない",
    "korean": "배포하기 전에 테스트를 실행하세요",
    "cpp": "Format C++ with clang-format",
    "c": "Compile C with gcc",
    "status": "Save $? before calling echo",
}


@pytest.fixture(scope="module")
def search():
    store = new_store()
    names = {store.upserter.learn(Draft(title)).id: name for name, title in TITLES.items()}
    return lambda text: [names[hit.lesson] for hit in store.text.search(text, LIVE, 10)]


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ('"pnpm', "pnpm"),
        ("pnpm NOT npm", "pnpm"),
        ("NOT", "flag"),
        ("title:pnpm* AND (NEAR", "pnpm"),
        ("--no-verify", "flag"),
        ("PYTHONPATH=src", "path"),
        ("pythonp", "path"),
        ("running a test", "path"),
        ("cafe deploiement", "accent"),
        ("CAFÉ", "accent"),
        ("strasse", "german"),
        ("备份", "chinese"),
        ("库", "chinese"),
        ("環境", "japanese"),
        ("ﾃｽﾄ", "japanese"),
        ("배포", "korean"),
        ("c++", "cpp"),
        ("$?", "status"),
        (
            "Hi, I was wondering whether you could remind me what it is that we do about pnpm or npm here?",
            "pnpm",
        ),
    ],
)
def test_any_text_finds_its_lesson(search, query, best):
    assert search(query)[0] == best


@pytest.mark.parametrize("query", ["", "   ", "kubernetes", "備蓄", "***"])
def test_unrelated_text_finds_nothing(search, query):
    assert search(query) == []


@given(st.text())
def test_no_text_is_taken_for_syntax(search, query):
    assert set(search(query)) <= TITLES.keys()


def test_the_asking_project_comes_first_and_others_follow():
    store = new_store()
    for project in (WEBSHOP, LEDGER):
        store.upserter.learn(Draft("Run the migrations first", project=project))
    for own, other in ((WEBSHOP, LEDGER), (LEDGER, WEBSHOP)):
        assert [hit.project for hit in store.text.search("migrations", LIVE, 5, own)] == [own, other]
    assert [hit.project for hit in store.text.search("migrations", LIVE, 5, None, [LEDGER])] == [WEBSHOP]


def test_an_edit_replaces_the_indexed_words():
    store = new_store()
    lesson = store.upserter.learn(Draft("Use yarn")).id
    store.editor.edit(lesson, title="Use pnpm")
    assert [len(store.text.search(word, LIVE, 5)) for word in ("yarn", "pnpm")] == [0, 1]


def test_an_unfinished_word_counts_beside_whole_ones_and_after_them():
    store = new_store()
    titles = ["Check the configuration", "Use pnpm", "Pin pnpm in its configuration", "Never edit the config"]
    names = {store.upserter.learn(Draft(title)).id: number for number, title in enumerate(titles)}

    def found(text):
        return [names[hit.lesson] for hit in store.text.search(text, LIVE, 10)]

    assert sorted(found("configurat")) == [0, 2]
    assert (found("configurat pnpm")[0], sorted(found("configurat pnpm"))) == (2, [0, 1, 2])
    assert (found("config")[0], sorted(found("config"))) == (3, [0, 2, 3])
