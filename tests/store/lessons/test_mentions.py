from hypothesis import given, settings
from hypothesis import strategies as st

from reflectd.store.lessons.mentions import MIN_TRACEABLE_CHARS
from tests.support.stores import START, new_store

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
