"""What consolidation remembers: the lessons it has compared, the pairs it is unsure of, and a person's answers."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from reflectd.store.db.database import Database
from reflectd.store.db.key_value import KeyValueStore
from reflectd.store.lessons.queries import Lesson
from reflectd.store.log.ledger import Entry, Ledger, Topic
from reflectd.store.log.locality import Locality
from reflectd.store.model import ids

Doubt = Literal["duplicate", "contradiction"]

_REOPENED = "reopened/"


class Suggestion(NamedTuple):
    lesson: str  # the one that would be retired
    other: str
    kind: Doubt


def _pair(one: str, other: str) -> str:
    return "".join(sorted((ids.family(one), ids.family(other))))


class Suggestions:
    def __init__(self, database: Database, ledger: Ledger, locality: Locality) -> None:
        self._key_values = KeyValueStore(database)
        self._db = database
        self._ledger = ledger
        self._locality = locality

    def uncompared(self, by_model: bool) -> set[str]:
        """Live lessons that are new or edited since they were last compared in that way."""
        self._db.run("DELETE FROM consolidated WHERE lesson NOT IN (SELECT id FROM lessons)")
        return set(
            self._db.column(
                """SELECT id FROM lessons WHERE status IN ('active', 'core') AND NOT EXISTS (
                       SELECT 1 FROM consolidated
                       WHERE lesson = id AND consolidated.text_key = lessons.text_key AND by_model >= ?)""",
                by_model,
            )
        )

    def mark_compared(self, lessons: Iterable[Lesson], by_model: bool) -> None:
        rows = [(lesson.id, ids.text_key(lesson.title, lesson.body), by_model) for lesson in lessons]
        self._db.run_many("INSERT OR REPLACE INTO consolidated VALUES (?, ?, ?)", rows)

    def add(self, suggestion: Suggestion) -> bool:
        """A lesson has one open question at a time. Whether this is a new one."""
        if self.are_distinct(suggestion.lesson, suggestion.other) or self.pending(suggestion.lesson):
            return False
        self._db.run("INSERT OR REPLACE INTO suggestions VALUES (?, ?, ?)", *suggestion)
        return True

    def pending(self, lesson: str | None = None) -> list[Suggestion]:
        """Those whose two lessons are both still live, for one lesson or for all."""
        rows = self._db.rows(
            f"""SELECT lesson, kept.id, kind FROM suggestions
                CROSS JOIN lessons AS retired ON retired.id = lesson CROSS JOIN lessons AS named ON named.id = other
                CROSS JOIN lessons AS kept ON kept.id = named.survivor
                WHERE {"lesson = ?1" if lesson else "?1 ISNULL"} AND kept.id != lesson
                AND retired.status IN ('active', 'core') AND kept.status IN ('active', 'core')
                ORDER BY kept.id, lesson""",
            lesson,
        )
        return [Suggestion(*row) for row in rows if not self.are_distinct(row[0], row[1])]

    def was_questioned(self, lesson: str) -> bool:
        """Whether it has a suggestion that was not carried out: one that is pending, turned down or overtaken."""
        return bool(self._db.value("SELECT 1 FROM suggestions WHERE lesson = ?", lesson))

    def close(self, lesson: str) -> None:
        self._db.run("DELETE FROM suggestions WHERE lesson = ?", lesson)

    def declare_distinct(self, one: str, other: str) -> None:
        """On every device, so that none asks again."""
        self._ledger.write([Entry(Topic.DISTINCT, _pair(one, other))], is_local=self._locality.keeps([one, other]))
        self._key_values.delete(_REOPENED + _pair(one, other))

    def reopen(self, one: str, other: str) -> None:
        """Take that back. The ledger cannot, so only this device asks again, until any gives the answer anew."""
        if (declared := self._ledger.written_at(Topic.DISTINCT, _pair(one, other))) is not None:
            self._key_values.set(_REOPENED + _pair(one, other), declared)

    def are_distinct(self, one: str, other: str) -> bool:
        declared = self._ledger.written_at(Topic.DISTINCT, _pair(one, other))
        return declared is not None and declared != self._key_values.get(_REOPENED + _pair(one, other), float)
