"""Turning any text into what FTS5 indexes, and any query into terms that are never its syntax."""

import re
import unicodedata

MAX_TERMS = 64

# Scripts written without spaces: Thai, kana, Han and Hangul. They are indexed as overlapping pairs.
_UNSPACED = re.compile(
    "[\u0e01-\u0e4e\u3005\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003134f]+"
)
_WORD = re.compile(r"[^\W_]+")
_LANGUAGE_SUFFIX = re.compile(r"([cfg])(?<![^\W_].)(\+\+|#)")  # the letter comes first, which is far quicker to find

_STOPWORDS = """
    a about after again all also am an and any are as at be because been before being but by can could d did do
    does doing don for from had has have he her here him his how i if in into is it its just know let like ll m
    me might more my need no not now of ok okay on one or other our out please re really remember s shall she
    should so some something t tell than thank thanks that the their them then there these they thing things
    think this those to too up us ve very want was way we were what when where whether which while who why will
    with wondering would yes you your
"""
STOPWORDS = frozenset(_STOPWORDS.split())


def _fold(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text).casefold()
    return _LANGUAGE_SUFFIX.sub(lambda found: found[1] + ("sharp" if found[2] == "#" else "pp"), folded)


def _pairs(run: str) -> list[str]:
    return [run[at : at + 2] for at in range(len(run) - 1)]


def indexed_text(text: str) -> str:
    # The last character stands alone too, so that every character starts some token.
    return _UNSPACED.sub(lambda run: f" {' '.join([*_pairs(run[0]), run[0][-1]])} ", _fold(text))


def words(text: str) -> list[str]:
    """The distinct words of a text, in order."""
    return list(dict.fromkeys(tokens(text)))


def tokens(text: str) -> list[str]:
    spaced = _UNSPACED.sub(lambda run: f" {' '.join(_pairs(run[0]) or [run[0]])} ", _fold(text))
    return _WORD.findall(spaced)


def rough_stem(word: str) -> str:
    """Enough to tell that two short texts share a word."""
    return word.removesuffix("s")[:5]


def query_terms(text: str) -> list[str]:
    """The words that carry meaning; all of them if none does."""
    found = words(text)
    return ([word for word in found if word not in STOPWORDS] or found)[:MAX_TERMS]


def any_of(terms: list[str]) -> str:
    """An FTS5 expression."""
    return " OR ".join(f'"{term}"*' if _is_lone_character(term) else f'"{term}"' for term in terms)


def _is_lone_character(term: str) -> bool:
    return len(term) == 1 and _UNSPACED.match(term) is not None
