from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reflectd.store.db.database import Database
from reflectd.store.lessons.erasure import MIN_TRACEABLE_CHARS
from reflectd.store.lessons.upsert import Outcome
from reflectd.store.model.drafts import Draft, Entity
from tests.support.stores import LEDGER, START, WEBSHOP, converge, learned, new_store, view

# One word for each place that holds text. The index stores a word less what it shares with the one before it,
# so the search is for their ends.
WORDS = {
    "title": "qtitlexkvz",
    "body": "qbodyjwxk",
    "edit": "qeditzzvk",
    "quote": "qquotewkxj",
    "tag": "qtagvvxq",
    "entity": "qentitykkzx",
    "episode": "qepisodejjqk",
    "merged": "qmergedxxwq",
}


def traces(folder):
    """Which of the words are in any byte of the database or its write-ahead log."""
    data = b"".join(file.read_bytes() for file in folder.iterdir())
    return {place for place, word in WORDS.items() if word[-7:].encode() in data}


def scrub(store):
    list(store.erasure.mentions.erase())
    return store.erasure.finish_scrub(store.erasure.pending_scrub())


def add_episode(store, conversation, text):
    store.episodes.add(conversation, "codex", None, START, START, text)


def learn_the_words(store):
    draft = learned(
        f"Use {WORDS['title']}",
        # Long enough for overflow pages.
        f"{'Some padding. ' * 600}{WORDS['body']}",
        quote=f"always {WORDS['quote']}",
        tags=(WORDS["tag"],),
        entities=(Entity(WORDS["entity"]),),
    )
    lesson = store.upserter.learn(draft).id
    store.editor.edit(lesson, title=f"Use {WORDS['edit']}")
    store.editor.edit(lesson, title="Use the other one")
    store.editor.merge(store.upserter.learn(Draft(f"Prefer {WORDS['merged']}")).id, lesson)
    add_episode(store, "c1", f"The person said {WORDS['episode']}")
    return lesson


def learn_others(store, numbers):
    for number in numbers:
        store.upserter.learn(Draft(f"Lesson {number}", " ".join(f"word{number}x{each}" for each in range(30))))


@pytest.fixture
def on_disk(tmp_path):
    opened = []

    def open_store(name):
        opened.append(new_store(path=tmp_path / name / "reflectd.db"))
        return opened[-1], tmp_path / name

    yield open_store
    for store in opened:
        store.close()


@pytest.mark.parametrize("others", [0, 60])
def test_forgotten_text_is_in_no_byte_of_the_database(on_disk, others):
    store, folder = on_disk("desk")
    learn_others(store, range(others))
    lesson = learn_the_words(store)
    learn_others(store, range(others, 2 * others))
    assert traces(folder) == WORDS.keys()
    store.erasure.forget([lesson])
    assert scrub(store)
    assert (traces(folder), store.erasure.pending_scrub(), len(view(store))) == (set(), None, 2 * others)


def test_no_forgotten_word_stays_as_the_key_of_an_index_page(on_disk):
    store, _ = on_disk("desk")
    # So many neighbours in the index that some of them lead a page.
    kept = " ".join(f"host{number:04}" for number in range(2000))
    secret = " ".join(f"{word}z{end}" for word in kept.split() for end in "qx"[: 1 + int(word[4:]) % 2])
    with store.database.transaction():
        lessons = [store.upserter.learn(Draft(title, body)).id for title, body in (("Kept", kept), ("Secret", secret))]
    store.database.run("INSERT INTO lesson_text (lesson_text) VALUES ('optimize')")
    sql = "SELECT term FROM lesson_text_idx WHERE instr(term, CAST('z' AS BLOB))"
    assert store.database.column(sql)
    store.erasure.forget(lessons[1:])
    assert scrub(store)
    assert store.database.column(sql) == []
    assert [hit.lesson for hit in store.text.search("host1999", ["active"], 5)] == lessons[:1]


def test_a_device_that_was_offline_erases_its_own_edits_and_episodes_too(on_disk):
    (desk, desk_folder), (laptop, laptop_folder) = on_disk("desk"), on_disk("laptop")
    lesson = desk.upserter.learn(learned(f"Use {WORDS['title']}", WORDS["body"])).id
    converge(desk, laptop)
    desk.erasure.forget([lesson])
    laptop.upserter.learn(learned(f"Use {WORDS['title']}", WORDS["body"], "c2", quote=f"always {WORDS['quote']}"))
    laptop.editor.edit(lesson, title=f"Use {WORDS['edit']}")
    add_episode(laptop, "c2", WORDS["episode"])
    add_episode(laptop, "c3", f"The agent read: Use {WORDS['title']}")
    add_episode(laptop, "c4", "Something else")
    assert traces(laptop_folder) == {"title", "body", "quote", "edit", "episode"}
    converge(laptop, desk)
    assert [scrub(desk), scrub(laptop)] == [True, True]
    assert traces(desk_folder) == traces(laptop_folder) == set()
    assert [episode.text for episode in laptop.episodes.after(0, 9)] == ["Something else"]
    assert laptop.erasure.blocks("c2", START)


def test_an_open_reader_postpones_the_scrub(on_disk):
    store, folder = on_disk("desk")
    lesson = learn_the_words(store)
    reader = Database.open_reader(store.database.path)
    with reader.transaction():
        assert reader.value("SELECT count(*) FROM lessons") == 2
        store.erasure.forget([lesson])
        assert not scrub(store)
        assert traces(folder)
    assert scrub(store)
    assert traces(folder) == set()
    reader.close()


def test_a_forget_during_a_scrub_asks_for_another(on_disk):
    store, _ = on_disk("desk")
    first, second = (store.upserter.learn(Draft(title)).id for title in ("One", "Two"))
    store.erasure.forget([first])
    ticket = store.erasure.pending_scrub()
    store.erasure.forget([second])
    store.erasure.finish_scrub(ticket)
    assert store.erasure.pending_scrub() is not None


def test_the_same_evidence_in_other_words_is_not_learned_again():
    store = new_store()
    store.erasure.forget([store.upserter.learn(learned("Use pnpm", quote="pnpm, please")).id])
    assert store.upserter.learn(learned("Prefer pnpm", quote="pnpm, please")).outcome == Outcome.FORGOTTEN


@pytest.mark.parametrize("titles", list(permutations(["One", "Two", "Three"], 2)))
def test_a_merged_group_can_be_forgotten_by_a_device_whose_strengths_are_stale(titles):
    desk, laptop = new_store(), new_store()
    duplicate = desk.upserter.learn(Draft(titles[0], project=WEBSHOP)).id
    survivor = desk.upserter.learn(Draft(titles[1], project=LEDGER)).id
    desk.editor.merge(duplicate, survivor)
    converge(desk, laptop)
    laptop.usage.mark_active(WEBSHOP)
    desk.erasure.forget([survivor])
    converge(desk, laptop)
    assert view(laptop) == {}


def test_a_twin_under_a_project_alias_is_forgotten_openly_with_what_was_merged_into_it():
    store = new_store()
    first, twin = (store.upserter.learn(Draft("Use pnpm", project=project)).id for project in (WEBSHOP, LEDGER))
    duplicate = store.upserter.learn(Draft("Pnpm only", project=LEDGER)).id
    store.editor.merge(duplicate, twin)
    store.projects.alias(WEBSHOP, LEDGER)
    assert set(store.erasure.forget([first])) == {first, twin, duplicate}
    assert view(store) == {}


def test_each_forget_erases_what_a_conversation_has_added_since_the_last():
    desk, laptop = new_store(), new_store()
    for title in ("Use pnpm", "Run the linter"):
        laptop.clock.advance(days=1)
        said_at = laptop.clock()
        laptop.upserter.learn(learned(title, conversation="long"))
        add_episode(laptop, "long", "The same thing in other words")
        desk.erasure.forget([desk.upserter.learn(Draft(title)).id])
        converge(desk, laptop)
        assert (laptop.episodes.after(0, 9), laptop.erasure.blocks("long", said_at)) == ([], True)


def test_a_survivor_loses_the_strength_of_a_forgotten_duplicate():
    store = new_store()
    duplicate, survivor = (store.upserter.learn(learned(title, conversation=title)).id for title in ("One", "Two"))
    store.editor.merge(duplicate, survivor)
    assert store.lessons.get(survivor).strength == 40
    store.erasure.forget([duplicate])
    assert store.lessons.get(survivor).strength == 30


phrases = st.lists(st.sampled_from(["use", "pnpm", "npm", "lockfile", " ", " ", "\n"]), max_size=9).map("".join)


@settings(derandomize=True, max_examples=60)
@given(st.lists(phrases, min_size=1, max_size=50), st.lists(phrases, max_size=30), st.data())
def test_exactly_the_episodes_that_quote_an_erased_text_are_deleted(texts, others, data):
    store = new_store()
    episodes = [other + data.draw(st.sampled_from(["", *texts])) + other for other in others]
    for text in episodes:
        store.episodes.add("c", "codex", None, START, START, text)
    store.erasure.mentions.note(texts)
    list(store.erasure.mentions.erase())
    traceable = [text for text in texts if len(text) >= MIN_TRACEABLE_CHARS]
    assert [each.text for each in store.episodes.of("c")] == [
        episode for episode in episodes if not any(text in episode for text in traceable)
    ]
    assert store.database.rows("SELECT * FROM erased_texts") == []
