"""Sending each new record to the projection of its kind, and rebuilding them all."""

from collections.abc import Sequence
from dataclasses import dataclass

from reflectd.store.db.database import Database
from reflectd.store.db.key_value import KeyValueStore
from reflectd.store.lessons.erasure import Erasure
from reflectd.store.lessons.projector import LessonProjector
from reflectd.store.lessons.purging import Purging
from reflectd.store.log.ledger import Ledger, Topic, read_entries
from reflectd.store.log.policy import PolicyDocument
from reflectd.store.log.projects import Projects
from reflectd.store.log.record_log import Logs
from reflectd.store.log.records import Kind, Record
from reflectd.store.usage.recorder import Usage
from reflectd.store.usage.strength_cache import StrengthCache

_IS_OUTDATED = "projection.is_outdated"  # set by a migration

TABLES = (
    "lessons",
    "lesson_content",
    "lesson_text",
    "graph",
    "carried",
    "events",
    "active_days",
    "policy",
    "ledger",
    "local_ledger",
    "aliases",
    "project_names",
)


@dataclass(frozen=True)
class Projection:
    database: Database
    logs: Logs
    ledger: Ledger
    projects: Projects
    policy: PolicyDocument
    strengths: StrengthCache
    index: LessonProjector
    usage: Usage
    erasure: Erasure
    purging: Purging
    key_values: KeyValueStore

    def is_erased(self, record: Record, is_local: bool) -> bool:
        return record.header.kind == Kind.LESSON and self.ledger.erases(record.header.document.hex(), is_local)

    def project(self, records: Sequence[Record], is_local: bool) -> None:
        """The records are all of one kind."""
        match records[0].header.kind if records else None:
            case Kind.POLICY:
                self.policy.project()
                self.strengths.outdate_all()
                self.purging.restart_counts()
            case Kind.LEDGER:
                for record in records:
                    self._project_ledger(record, is_local)
            case Kind.LESSON:
                self.index.project({record.header.document.hex() for record in records}, records)
            case Kind.USAGE:
                self.usage.project(records)

    def _project_ledger(self, record: Record, is_local: bool) -> None:
        entries = read_entries(record)
        self.ledger.project(entries, record.time, is_local)
        may_join = self.projects.project_names(entry.subject for entry in entries if entry.topic == Topic.PROJECT)
        if (may_join or any(entry.topic == Topic.ALIAS for entry in entries)) and self.projects.project_aliases():
            self.strengths.outdate_all()
        reached = [self.logs.local] if is_local else self.logs
        self.erasure.apply(entries, reached)
        self.purging.apply(entries, reached)

    def bring_up_to_date(self) -> None:
        if self._is_missing():
            self.rebuild()
        elif self.key_values.get(_IS_OUTDATED, bool):
            with self.database.transaction():
                self.projects.project_all()
                self.index.project(set(self.database.column("SELECT id FROM lessons")))
                self.key_values.delete(_IS_OUTDATED)

    def _is_missing(self) -> bool:
        """As in a backup that was copied into the database's place."""
        has_records = any(log.ids(bytes([Kind.LESSON]), bytes([Kind.LESSON + 1]), limit=1) for log in self.logs)
        return has_records and not self.database.value("SELECT 1 FROM lessons LIMIT 1")

    def rebuild(self) -> None:
        """Recreate every projection from the records, in one transaction."""
        with self.database.transaction():
            for table in TABLES:
                self.database.run(f"DELETE FROM {table}")
            self.policy.project()
            for log in self.logs:
                self.ledger.project_log(log.is_local)
            self.projects.project_all()
            # Before the lessons, so that each strength is worked out once.
            self.usage.project(record for log in self.logs for record in log.of_kind(Kind.USAGE))
            self.index.project({each.header.document.hex() for log in self.logs for each in log.of_kind(Kind.LESSON)})
