"""What matching asks of the full-text index: how common a word is, and which lessons of a scope hold it."""

from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import NamedTuple

import msgspec

from reflectd.store.db.database import Database, as_array
from reflectd.store.search import terms
from reflectd.store.search.word_starts import tokenize
from reflectd.store.usage.strength_cache import LIVE, Status

CACHED_SCOPES = 8
CACHED_WORDS = 4096

_NUMBERS = msgspec.json.Decoder(list[int])


class Scope(NamedTuple):
    """Global lessons, the `shared` ones and those of `projects` (None for all). Projects come in every spelling."""

    projects: frozenset[str] | None
    hidden: frozenset[str] = frozenset()
    shared: frozenset[str] = frozenset()
    statuses: tuple[Status, ...] = LIVE


class Entry(NamedTuple):
    """A lesson as the index holds it. Its number is good only until the next write."""

    number: int
    id: str
    title: str  # folded, and with the tags
    body: str  # folded


class Keywords:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._tokenizer = database.connection.fts5_tokenizer("porter", ["unicode61", "remove_diacritics", "2"])
        self._revision = -1
        self._members = lru_cache(CACHED_SCOPES)(self._find_members)
        self._holders = lru_cache(CACHED_WORDS)(self._count_holders)
        self._total = 0

    def stems(self, folded: str) -> list[str]:
        """The tokens that the index makes of a text that has been through `terms`."""
        return tokenize(self._tokenizer, folded)

    def members(self, scope: Scope) -> frozenset[int]:
        """The numbers of the lessons in a scope."""
        self._catch_up()
        return self._members(scope)

    def frequencies(self, words: Iterable[str]) -> tuple[dict[str, int], int]:
        """How many lessons hold each word, and how many there are."""
        self._catch_up()
        return {word: self._holders(word) for word in words}, self._total

    def holding(self, word: str) -> list[int]:
        # As one value: a row for each costs several times as much.
        sql = "SELECT json_group_array(rowid) FROM lesson_text WHERE lesson_text MATCH ?"
        return _NUMBERS.decode(self._db.value(sql, terms.any_of([word])))

    def entries(self, numbers: Collection[int]) -> list[Entry]:
        rows = self._db.rows(
            """SELECT number, lessons.id, title || ' ' || keywords, body FROM json_each(?)
               CROSS JOIN lessons ON number = value CROSS JOIN lesson_text ON lesson_text.rowid = number""",
            as_array(numbers),
        )
        return list(map(Entry._make, rows))

    def _catch_up(self) -> None:
        revision = self._db.value("SELECT revision FROM match_revision")
        if revision != self._revision:
            self._members.cache_clear()
            self._holders.cache_clear()
            self._revision, self._total = revision, self._db.value("SELECT count(*) FROM lessons")

    def _count_holders(self, word: str) -> int:
        return int(self._db.value("SELECT count(*) FROM lesson_text WHERE lesson_text MATCH ?", terms.any_of([word])))

    def _find_members(self, scope: Scope) -> frozenset[int]:
        # One statement for each test, so that each has its index. `+status` leaves the choice to that of the ids.
        visible = """SELECT number FROM lessons WHERE status IN (SELECT value FROM json_each(?1))
                     AND coalesce(project, '') NOT IN (SELECT value FROM json_each(?2))"""
        given = as_array(scope.statuses), as_array(scope.hidden)
        if scope.projects is None:
            return frozenset(self._db.column(visible, *given))
        listed = "IN (SELECT value FROM json_each(?3))"
        return frozenset(
            self._db.column(f"{visible} AND project IS NULL", *given)
            + self._db.column(f"{visible} AND project {listed}", *given, as_array(scope.projects))
            + self._db.column(f"{visible.replace('status', '+status')} AND id {listed}", *given, as_array(scope.shared))
        )
