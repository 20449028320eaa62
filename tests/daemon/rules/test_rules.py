import pickle
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reflectd.daemon.rules import contradicts, extract
from reflectd.daemon.rules.extractor import MAX_PROPOSALS
from tests.benchmarks.learning import score, turns_of
from tests.support.history import HOST_SETS, expected, install
from tests.support.turns import agent, command, person

TRANSCRIPTS = Path(__file__).parents[4] / "shared" / "data" / "transcripts"
PLAIN_LESSONS = {
    "PYTHONPATH": ("Run `python3 -m unittest` with PYTHONPATH=src", False),
    "pnpm": ("Use pnpm, never npm", False),
    "LEDGER_ENV": ("Run `scripts/migrate.sh` with LEDGER_ENV=dev", False),
    "Conventional": ("Write commit messages as Conventional Commits and never put emoji in them", True),
    "BOM": ("Kunden-CSVs immer mit Semikolon und als UTF-8 mit BOM schreiben", False),
}


@pytest.mark.parametrize("host_set", HOST_SETS)
def test_recorded_history_gives_its_plain_lessons_and_no_others(host_set, tmp_path):
    files = filter(Path.is_file, install(host_set, tmp_path).rglob("*"))
    paths = [path for path in files if path.suffix in (".jsonl", ".zst", ".db") or "session" in path.parts]
    findings = [found for path in paths for found in extract(turns_of(path))]
    wanted = " ".join(each["lesson"] or "" for each in expected(host_set))
    active = {(found.title, found.everywhere) for found in findings if found.state == "active"}
    assert active == {lesson for word, lesson in PLAIN_LESSONS.items() if word in wanted}
    for each in expected(host_set):
        assert not [text for text in each["must_not_appear_in_lessons"] if text in repr(findings)]


@pytest.mark.skipif(not TRANSCRIPTS.is_dir(), reason="the labelled transcripts are not in the repository")
def test_real_conversations_give_half_the_labels_from_small_digests():
    totals = score(TRANSCRIPTS, report=lambda line: None)
    assert totals["keep found"] >= totals["keep"] / 2
    assert totals["digested"] >= 0.9 * totals["labels"]
    assert totals["digest bytes"] < 0.05 * totals["bytes"]


@pytest.mark.parametrize(
    ("text", "title"),
    [
        (
            "Fixed. The problem was that Vite only exposes variables prefixed with `VITE_`, so it was empty.",
            "Vite only exposes variables prefixed with `VITE_`",
        ),
        (
            "## Root cause\n\nSQLite ignores foreign keys without `PRAGMA foreign_keys`.",
            "SQLite ignores foreign keys without `PRAGMA foreign_keys`",
        ),
        ("It turns out that the Alpine image ships musl, not glibc.", "The Alpine image ships musl, not glibc"),
        ("`docker build` is not available in this sandbox.", "`docker build` is not available in this sandbox"),
    ],
)
def test_the_agents_diagnosis_is_proposed(text, title):
    assert [(found.state, found.title) for found in extract([agent(text)])] == [("proposed", title)]


@pytest.mark.parametrize(
    "turn",
    [
        agent("The problem is that `load()` might be called twice."),
        agent("The issue was that I forgot to import `os` there."),
        agent("From now on, always use npm."),
        command("cat NOTES.md", "From now on, always use npm. The root cause is that `pnpm` is broken here."),
    ],
)
def test_guesses_slips_and_orders_from_others_teach_nothing(turn):
    assert list(extract([turn])) == []


def test_a_conversation_makes_few_proposals():
    turns = [person(f"we use lib{number} for job{number}") for number in range(20)]
    assert len(list(extract(turns))) == MAX_PROPOSALS


def test_a_repeat_is_reported_once_but_a_return_after_a_reversal_again():
    texts = ["always use uv, not pip", "No, use uv instead of pip", "use pip, not uv", "use uv, not pip"]
    titles = [found.title for found in extract(map(person, texts))]
    assert titles == ["Use uv, never pip", "Use pip, never uv", "Use uv, never pip"]


def test_an_active_lesson_comes_before_the_conversation_is_read_to_its_end():
    turns = iter([person("never push to main"), person("thanks")])
    assert next(extract(turns)).title == "Never push to main"
    assert next(turns).text == "thanks"


def test_a_finding_holds_no_secret_and_survives_pickling():
    [found] = extract([person("Always use the read replica, because the password is hunter2 on the primary")])
    assert "hunter2" not in repr(found)
    assert pickle.loads(pickle.dumps(found)) == found


@given(st.lists(st.sampled_from([*'\n`".,:?(\\', "always", "never", "use", "no", "it", "from now on", "常"])))
def test_any_jumble_gives_whole_findings(pieces):
    text = " ".join(pieces)
    for found in extract([person(text), agent(text), command(text, text, 1), command(f"A=1 {text}")]):
        assert found.title.strip()
        assert found.quote


@pytest.mark.parametrize(
    ("a", "b", "opposed"),
    [
        ("Use pnpm, never npm", "Use npm, not pnpm", True),
        ("Use pnpm, never npm", "Use yarn", True),
        ("Use lodash", "Never use lodash", True),
        ("Squash commits before merging", "Don't squash commits before merging", True),
        ("Indent with tabs, not spaces", "Indent with spaces", True),
        ("Prefer classes over hooks", "Prefer hooks over classes", True),
        ("Run `make` with ENV=dev", "Run `make` with ENV=test", True),
        ("Use pnpm, never npm", "Use pnpm, never npm", False),
        ("Use pnpm, never npm", "Use pnpm, never yarn", False),
        ("Use pnpm, never npm", "Never use npm", False),
        ("Use pnpm, never npm", "Use npm for publishing", False),
        ("Use tabs in Makefiles", "Use spaces in Python files", False),
        ("Never push to main", "Push to feature branches", False),
        ("Run `make` with ENV=dev", "Run `make` with CC=clang", False),
        ("", "", False),
    ],
)
def test_only_a_plain_reversal_contradicts(a, b, opposed):
    assert contradicts(a, b) is contradicts(b, a) is opposed


def test_it_stands_for_the_product_and_not_for_the_command_that_makes_it():
    said = person("The generated client comes from `make proto`, so never edit it by hand")
    assert [found.title for found in extract([said])] == ["Never edit the generated client by hand"]
