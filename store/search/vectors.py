"""The lessons' vectors, which are local to this device. Triggers drop them when a lesson is reworded or deleted."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from reflectd.store.db.database import Database, as_array
from reflectd.store.db.key_value import KeyValueStore

_MODEL = "vectors/model"


class Unembedded(NamedTuple):
    number: int
    text_key: str
    title: str
    body: str


class Vectors:
    """Empty data marks a lesson that the embedder refused."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self._key_values = KeyValueStore(database)

    def adopt(self, model: str) -> None:
        """Vectors of two models cannot be compared, so another model starts afresh. Refused lessons are retried."""
        self._db.run("UPDATE vectors SET data = NULL WHERE length(data) = 0")
        if self._key_values.get(_MODEL, str) != model:
            with self._db.transaction():
                self._db.run("UPDATE vectors SET data = NULL WHERE data IS NOT NULL")
                self._key_values.set(_MODEL, model)

    def count_pending(self, at_most: int = -1) -> int:
        return int(self._db.value("SELECT count(*) FROM (SELECT 1 FROM vectors WHERE data IS NULL LIMIT ?)", at_most))

    def pending(self, limit: int) -> list[Unembedded]:
        """The latest arrivals first."""
        rows = self._db.rows(
            """SELECT number, text_key, content ->> 'title', coalesce(content ->> 'body', '')
               FROM vectors CROSS JOIN lessons USING (number) CROSS JOIN lesson_content USING (number)
               WHERE data IS NULL ORDER BY number DESC LIMIT ?""",
            limit,
        )
        return list(map(Unembedded._make, rows))

    def save(self, embedded: Iterable[tuple[Unembedded, bytes]]) -> list[tuple[int, bytes]]:
        """Gives what was kept: not the vectors of a lesson that changed or went while they were being made."""
        sql = """UPDATE vectors SET data = ?3
                 WHERE number = ?1 AND (SELECT text_key FROM lessons WHERE number = ?1) = ?2"""
        with self._db.transaction():
            return [
                (each.number, data) for each, data in embedded if self._db.run(sql, each.number, each.text_key, data)
            ]

    def of(self, numbers: Collection[int]) -> dict[int, bytes]:
        sql = "SELECT number, data FROM json_each(?) CROSS JOIN vectors ON number = value WHERE length(data)"
        return dict(self._db.rows(sql, as_array(numbers)))

    def page(self, after: int, limit: int) -> list[tuple[int, bytes]]:
        sql = "SELECT number, data FROM vectors WHERE number > ? AND length(data) ORDER BY number LIMIT ?"
        return self._db.rows(sql, after, limit)
