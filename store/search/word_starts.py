"""Finding the lessons that hold a word of which only the start has been typed.

The index holds Porter stems, and FTS5 stems a prefix query too: `"deploy"*` looks for `deploi` and misses
"deployment". So the index's terms are read directly. A start matches the stems that begin with it, and the shorter
ones that it would have once it was finished: "configurat" may become "configuration", whose stem is `configur`.
"""

import math
from typing import cast

import apsw
import msgspec

from reflectd.store.db.database import Database

# The endings that Porter's algorithm removes or rewrites.
_ENDINGS = """
    able ably al alism ality alize ally ance ancy ant ate ation ational ative ator bility bly e ed eed ely ement
    ence ency ent ently er ful fulness ible ic ical icate icity ies ing ion ism ity ive iveness ivity ization ize
    izer logy ment ness ous ously ousness s sses tional y
"""
ENDINGS = tuple(_ENDINGS.split())
# From the weakest place to the strongest, on the scale of one word's BM25 score.
_COLUMN_WEIGHTS = {"body": 1.0, "keywords": 1.4, "title": 1.6}
_LAST_CHARACTER = "\U0010ffff"
_NUMBERS = msgspec.json.Decoder(list[int])

Scores = dict[int, float]  # by lesson number; higher is better


class WordStarts:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._splitter = database.connection.fts5_tokenizer("unicode61", ["remove_diacritics", "2"])
        self._stemmer = database.connection.fts5_tokenizer("porter", ["unicode61", "remove_diacritics", "2"])

    def split(self, folded: str) -> list[str]:
        """The words as the index sees them before it stems them."""
        return tokenize(self._splitter, folded)

    def scores(self, start: str) -> Scores:
        """For one word from `split`. A rare word scores higher, as does one in a title, and one that is whole."""
        # In `temp`, since it stores nothing. A rollback would drop it, so it is asked for each time.
        self._db.run(
            "CREATE VIRTUAL TABLE IF NOT EXISTS temp.lesson_words USING fts5vocab(main, lesson_text, instance)"
        )
        weights = self._weights(start, start + _LAST_CHARACTER)
        stems = set(tokenize(self._stemmer, " ".join(_completions(start))))
        for stem in (stem for stem in stems if not stem.startswith(start)):
            weights |= {n: weight for n, weight in self._weights(stem, stem).items() if weight > weights.get(n, 0)}
        for whole in tokenize(self._stemmer, start):
            weights |= {number: 2 * weight for number, weight in self._weights(whole, whole).items()}
        rarity = math.log(1 + self._db.value("SELECT count(*) FROM lessons") / max(len(weights), 1))
        return {number: weight * rarity for number, weight in weights.items()}

    def _weights(self, first: str, last: str) -> Scores:
        """Each lesson that has a term in this range, with the weight of the best column that holds one."""
        # As one value for each column: a row for each occurrence costs several times as much.
        columns = ", ".join(f"json_group_array(doc) FILTER (WHERE col = '{name}')" for name in _COLUMN_WEIGHTS)
        [found] = self._db.rows(f"SELECT {columns} FROM temp.lesson_words WHERE term BETWEEN ? AND ?", first, last)
        weights: Scores = {}
        for numbers, weight in zip(found, _COLUMN_WEIGHTS.values(), strict=True):
            weights |= dict.fromkeys(_NUMBERS.decode(numbers), weight)
        return weights


def tokenize(tokenizer: apsw.FTS5Tokenizer, text: str) -> list[str]:
    data = text.encode(errors="replace")
    found = tokenizer(data, apsw.FTS5_TOKENIZE_DOCUMENT, None, include_offsets=False, include_colocated=False)
    return cast(list[str], found)


def _completions(start: str) -> set[str]:
    """With each ending that may have been begun, or may come next."""
    return {
        start + ending[typed:] for ending in ENDINGS for typed in range(len(ending)) if start.endswith(ending[:typed])
    }
