import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from reflectd.daemon.rules import languages, qualifiers, titles
from reflectd.daemon.text.patterns import PrefilteredPattern, pattern

# Only ASCII text is screened. The few other characters are those that the patterns name.
ALPHABET = st.characters(codec="ascii") | st.sampled_from("—–’☀")
SCREENED = {
    **{
        f"marker {number}": (each, pattern(each.pattern))
        for number, each in enumerate((qualifiers._EVERYWHERE, qualifiers._STANDING, qualifiers._HERE))
    },
    **{f"spelling {number}": (titles._ANY_SPELLING, each) for number, (each, _) in enumerate(titles._SPELLINGS)},
}

examples = settings(suppress_health_check=list(HealthCheck), deadline=None, derandomize=True, max_examples=60)


@pytest.mark.parametrize("text", ["i said SO", "I SAID so", "he said so", "he \u017faid so", "said  so", "nothing"])
def test_a_screened_pattern_finds_what_the_plain_one_does(text):
    source = r"(?<!\bI )(?P<verb>SAID) \S+"
    assert repr(PrefilteredPattern(source).search(text)) == repr(pattern(source).search(text))


@pytest.mark.parametrize(("screened", "plain"), SCREENED.values(), ids=SCREENED)
@examples
@given(st.data())
def test_what_a_pattern_needs_rules_out_none_of_its_matches(screened, plain, data):
    assert screened.search(data.draw(st.from_regex(plain, alphabet=ALPHABET)))


@pytest.mark.parametrize("language", languages._LANGUAGES, ids=range(len(languages._LANGUAGES)))
@examples
@given(st.data())
def test_every_instruction_of_a_language_holds_one_of_its_words_for_always(language, data):
    assert pattern(language.always).search(data.draw(st.from_regex(pattern(language.instruction))))
