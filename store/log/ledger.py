"""The ledger: tombstones, project names and project aliases, as keys of the form `kind/subject`.

Each log has its own. Readers see both, but a local tombstone never erases a shared record.
"""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from reflectd.store.db.database import Database
from reflectd.store.log.record_log import Logs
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
    LOCAL = "local"  # only in the local ledger: a project, with a value while it is local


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


def _table(is_local: bool) -> str:
    return "local_ledger" if is_local else "ledger"


class Ledger:
    def __init__(self, database: Database, logs: Logs) -> None:
        self._db = database
        self._logs = logs

    def write(self, entries: Iterable[Entry], *, is_local: bool, not_before: float = 0) -> None:
        values = [(f"{entry.topic}/{entry.subject}", entry.value) for entry in entries]
        with self._db.transaction():
            for start in range(0, len(values), MAX_ENTRIES_PER_RECORD):
                part = dict(values[start : start + MAX_ENTRIES_PER_RECORD])
                self._logs.of(is_local).append_values(Kind.LEDGER, part, not_before)

    def project(self, entries: Iterable[Entry], at: float, is_local: bool) -> None:
        self._db.run_many(
            f"""INSERT INTO {_table(is_local)} VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE
                SET at = excluded.at, value = excluded.value WHERE (excluded.at, excluded.value) > (at, value)""",
            [(entry.topic, entry.subject, at, entry.value) for entry in entries],
        )

    def project_log(self, is_local: bool) -> None:
        """Afresh. Its tombstones were carried out when they arrived."""
        self._db.run(f"DELETE FROM {_table(is_local)}")
        for record in self._logs.of(is_local).of_kind(Kind.LEDGER):
            self.project(read_entries(record), record.time, is_local)

    def written_at(self, topic: Topic, subject: str, *, only_shared: bool = False) -> float | None:
        sql = f"SELECT at FROM {'ledger' if only_shared else 'both_ledgers'} WHERE kind = ? AND subject = ?"
        return max(self._db.column(sql, topic, subject), default=None)

    def erases(self, lesson: str, is_local: bool) -> bool:
        """Whether the lesson's records in that log are refused."""
        keys = (Topic.FORGET, ids.family(lesson)), (Topic.PURGE, lesson)
        return any(self.written_at(*key, only_shared=not is_local) is not None for key in keys)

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
