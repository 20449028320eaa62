"""The ledger: tombstones, project names and project aliases, as keys of the form `kind/subject`."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from reflectd.store.db.database import Database
from reflectd.store.log.record_log import RecordLog
from reflectd.store.log.records import Kind, Record
from reflectd.store.model import crdt, ids

MAX_ENTRIES_PER_RECORD = 5000


class Topic(StrEnum):
    FORGET = "forget"  # a lesson's family: every generation, for good
    PURGE = "purge"  # one generation
    SOURCE = "source"  # a conversation in which a forgotten lesson was seen
    QUOTE = "quote"  # a hash of a forgotten lesson's evidence
    DISTINCT = "distinct"  # two families that a person said are not duplicates or rivals
    PROJECT = "project"  # its value is the project's name
    ALIAS = "alias"  # its value is the project that this one was merged into


class Entry(NamedTuple):
    topic: str
    subject: str
    value: str = ""


def read_entries(record: Record) -> list[Entry]:
    return [
        Entry(topic, subject, value)
        for key, value in crdt.read_standalone(record.change).items()
        for topic, _, subject in [key.partition("/")]
        if isinstance(value, str) and _is_well_formed(topic, subject, value)
    ]


def _is_well_formed(topic: str, subject: str, value: str) -> bool:
    match topic:
        case Topic.FORGET:
            return ids.is_lesson_id(subject + "0000")
        case Topic.PURGE:
            return ids.is_lesson_id(subject)
        case Topic.ALIAS:
            return ids.is_project_id(subject) and ids.is_project_id(value)
    return True


class Ledger:
    def __init__(self, database: Database, log: RecordLog) -> None:
        self._db = database
        self._log = log

    def write(self, entries: Iterable[Entry]) -> None:
        values = [(f"{entry.topic}/{entry.subject}", entry.value) for entry in entries]
        with self._db.transaction():
            for start in range(0, len(values), MAX_ENTRIES_PER_RECORD):
                self._log.append_values(Kind.LEDGER, dict(values[start : start + MAX_ENTRIES_PER_RECORD]))

    def project(self, entries: Iterable[Entry], at: float) -> None:
        self._db.run_many(
            """INSERT INTO ledger VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE
               SET at = excluded.at, value = excluded.value WHERE (excluded.at, excluded.value) > (at, value)""",
            [(entry.topic, entry.subject, at, entry.value) for entry in entries],
        )

    def written_at(self, topic: Topic, subject: str) -> float | None:
        at: float | None = self._db.value("SELECT at FROM ledger WHERE kind = ? AND subject = ?", topic, subject)
        return at

    def is_forgotten(self, lesson: str) -> bool:
        return self.written_at(Topic.FORGET, ids.family(lesson)) is not None

    def is_purged(self, lesson: str) -> bool:
        return self.written_at(Topic.PURGE, lesson) is not None

    def current_generation(self, lesson: str) -> str:
        """The first generation, from this one on, that has not been purged."""
        candidate = lesson
        while self.is_purged(candidate) and (candidate := ids.next_generation(candidate)) != lesson:
            pass
        return candidate
