import pytest
from hypothesis import given
from hypothesis import strategies as st

from reflectd.daemon.dashboard import operations
from reflectd.daemon.lessons.presentation import Presenter
from reflectd.daemon.lessons.shared_tier import SharedTier
from reflectd.store.model.drafts import Draft
from tests.support.stores import LEDGER, WEBSHOP, new_store

LESSONS = {
    "noun": Draft("Keep the configuration in one file", project=WEBSHOP),
    "verb": Draft("Ask before a deployment", "The proxy is configured by hand.", WEBSHOP),
    "run": Draft("Run the tests", "It is possible to deploy without them.", LEDGER),
    "status": Draft("Save $? before calling echo"),
    "echo": Draft("Prefer printf to echo", "Never pass --no-verify."),
    "accent": Draft("Le café casse le déploiement"),
    "russian": Draft("Проверяй миграции"),
    "chinese": Draft("部署之前必须先备份数据库"),
    "cpp": Draft("Format C++ with clang-format"),
}


class Library:
    def __init__(self):
        self.store = new_store()
        self.ids = {name: self.store.upserter.learn(draft).id for name, draft in LESSONS.items()}
        self.browse = operations.BrowseOperations(
            self.store, Presenter(self.store.lessons, self.store.projects, dict, SharedTier(self.store, True))
        ).lessons

    def found(self, text):
        names = {lesson: name for name, lesson in self.ids.items()}
        return [names[lesson["id"]] for lesson in self.browse(text)["lessons"]]


@pytest.fixture(scope="module")
def library():
    return Library()


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("configurat", ["noun", "verb"]),
        ("configurat prox", ["verb"]),
        ("configurat prox printf", []),
        ("deploy", ["run", "verb"]),
        ("echo", ["status", "echo"]),
        ("$?", ["status"]),
        ("echo $?", ["status"]),
        ("printf --", ["echo"]),
        ("--no-ver", ["echo"]),
        ("CAFE deploie", ["accent"]),
        ("миграц", ["russian"]),
        ("备份 库", ["chinese"]),
        ("备份 测试", []),
        ("c++", ["cpp"]),
    ],
)
def test_every_word_must_match_and_may_be_unfinished(library, text, names):
    assert sorted(library.found(text)) == sorted(names)


@pytest.mark.parametrize("word", ["configurations", "running", "possibility", "deployments", "deploying", "备份数据"])
def test_no_letter_on_the_way_loses_what_the_finished_word_finds(library, word):
    finished = set(library.found(word))
    assert finished
    assert [word[:n] for n in range(1, len(word)) if not finished <= set(library.found(word[:n]))] == []


def test_a_title_goes_before_a_body_and_a_whole_word_before_a_longer_one(library):
    assert library.found("configurat") == ["noun", "verb"]
    assert library.found("deploym")[0] == "verb"
    assert library.found("deploy")[0] == "run"


def test_the_start_of_an_id_is_a_word_like_any_other(library):
    start = library.ids["run"][:6].upper()
    assert [library.found(text) for text in (start, f"tests {start}", f"echo {start}")] == [["run"], ["run"], []]


@given(st.text(st.characters()))
def test_no_text_is_an_error_or_widens_the_search(library, text):
    assert set(library.found(f"echo {text}")) <= {"status", "echo"}


def test_counts_are_exact_beyond_a_page_and_say_what_the_filters_hide(monkeypatch):
    library = Library()
    library.store.editor.reject(library.ids["noun"])
    monkeypatch.setattr(operations, "MAX_PAGE", 2)

    def counts(text, **filters):
        page = library.browse(text, limit=1, **filters)
        return page["total"], page["hidden"], len(page["ids"]), len(page["lessons"])

    assert counts("the") == (3, 0, 2, 1)
    assert counts("the", statuses=("active",)) == (2, 1, 2, 1)
    assert counts("the", statuses=("active",), project=WEBSHOP) == (1, 2, 1, 1)
    assert counts("the", project="global") == (0, 3, 0, 0)
    assert counts("", project=LEDGER) == (1, 0, 1, 1)
