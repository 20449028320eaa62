import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reflectd.config.errors import ReflectdError
from reflectd.store.model import validation
from reflectd.store.model.drafts import Draft, Source
from reflectd.store.model.validation import MAX_NAME_CHARS, MAX_QUOTE_CHARS, MAX_TITLE_CHARS, clean_title
from reflectd.store.redaction import holds_secret

PIECES = ["password", "pw=a", "TOKEN=", " is ", "is", " ", "\n", "\xa0", "\x1b[0m", "hunter2", "[redacted]", "x" * 190]
texts = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


@pytest.mark.parametrize("gap", ["  ", "\xa0", "\n", " \t "])
def test_a_title_is_made_one_line_before_it_is_redacted(gap):
    assert clean_title(f"The password{gap}is{gap}hunter2") == "The password is [redacted]"


@settings(derandomize=True, max_examples=500)
@given(texts, texts)
def test_cleaned_text_holds_no_secret_and_is_accepted_again_unchanged(title, other):
    try:
        once = validation.clean_draft(Draft(title, other, sources=(Source("conversation", "c", other),)), "d", 5)
    except ReflectdError:
        return
    name, quote = validation.short_name(other), once.sources[0].quote
    assert validation.clean_draft(once, "d", 5) == once
    assert not any(map(holds_secret, (once.title, once.body, quote, name)))
    assert len(name) <= MAX_NAME_CHARS and len(quote) <= MAX_QUOTE_CHARS


def test_redaction_cannot_grow_a_title_beyond_its_limit_but_one_that_it_once_grew_is_read():
    title = "x" * (MAX_TITLE_CHARS - 11) + " PASSWORD=z"
    with pytest.raises(ReflectdError, match="in place of each secret, the title has 1,009 characters"):
        clean_title(title)
    grown = title.removesuffix("z") + "[redacted]"
    assert clean_title(grown) == grown
