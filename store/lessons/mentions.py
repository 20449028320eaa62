"""Deleting the episodes and errors that quote a forgotten lesson.

That means reading them all, so the texts wait in a table and one pass serves any number of lessons.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from reflectd.store.db.database import Database, as_array

# Shorter texts, such as a title of one word, occur in episodes that have nothing to do with the lesson.
MIN_TRACEABLE_CHARS = 8
PER_STEP = 20
# With fewer texts than this, looking for each is quicker than splitting an episode into words.
MIN_INDEXED = 16

# Each query gives a row's number, its text, and the number of the row to delete from the table named beside it.
_PLACES = (
    ("SELECT id, text, id FROM episodes WHERE id > ? ORDER BY id LIMIT ?", "episodes"),
    ("SELECT id, detail, episode FROM sightings WHERE id > ? ORDER BY id LIMIT ?", "episodes"),
    ("SELECT number, message || context, number FROM errors WHERE number > ? ORDER BY number LIMIT ?", "errors"),
)


class _Texts:
    """Each is filed under one of its inner words, which a text that quotes it must have as a word too."""

    def __init__(self, is_indexed: bool) -> None:
        self._is_indexed = is_indexed
        self._by_word: defaultdict[str, list[str]] = defaultdict(list)
        self._others: list[str] = []
        self._uses: Counter[str] = Counter()

    def add(self, texts: Sequence[str]) -> None:
        for text in texts:
            inner = text.split()[1:-1] if self._is_indexed else []
            self._uses.update(set(inner))
            rarest = min(inner, key=lambda word: (self._uses[word], -len(word)), default="")
            (self._by_word[rarest] if rarest else self._others).append(text)

    def are_quoted_in(self, text: str) -> bool:
        words = self._by_word.keys() & text.split() if self._by_word else ()
        return any(each in text for texts in (self._others, *map(self._by_word.__getitem__, words)) for each in texts)


class Mentions:
    def __init__(self, database: Database) -> None:
        self._db = database

    def note(self, texts: Iterable[str]) -> None:
        traceable = [(text,) for text in texts if len(text) >= MIN_TRACEABLE_CHARS]
        self._db.run_many("INSERT INTO erased_texts (text) VALUES (?)", traceable)

    def erase(self) -> Iterator[None]:
        """Yields after each small step. Stopping early loses nothing."""
        waiting = self._db.column("SELECT id FROM erased_texts")
        steps = [as_array(waiting[start : start + PER_STEP]) for start in range(0, len(waiting), PER_STEP)]
        texts = _Texts(len(waiting) >= MIN_INDEXED)
        for step in steps:
            for text in self._db.column(
                "SELECT text FROM erased_texts WHERE id IN (SELECT value FROM json_each(?))", step
            ):
                # A sighting is JSON, and holds words in another form than its episode does, such as a rule's title.
                texts.add(list({text, msgspec.json.encode(text).decode()[1:-1]}))
            yield
        for query, table in _PLACES if waiting else ():
            last = 0
            while rows := self._db.rows(query, last, PER_STEP):
                last = rows[-1][0]
                self._delete(table, as_array(owner for _, text, owner in rows if texts.are_quoted_in(text)))
                yield
        for step in steps:
            self._delete("erased_texts", step)
            yield

    def _delete(self, table: str, rows: str) -> None:
        if rows != "[]":
            self._db.run(f"DELETE FROM {table} WHERE rowid IN (SELECT value FROM json_each(?))", rows)
