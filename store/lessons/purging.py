"""Purging long-archived lessons, guarded so that an absent device, a wrong clock or a bad policy destroys nothing."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from reflectd.store.days import day_of
from reflectd.store.db.database import Database, as_array
from reflectd.store.lessons.projector import LessonProjector
from reflectd.store.log.ledger import Entry, Ledger, Topic
from reflectd.store.log.policy import PolicyDocument
from reflectd.store.log.record_log import Logs, RecordLog
from reflectd.store.log.records import Kind
from reflectd.store.model import crdt
from reflectd.store.model.events import REVIVING
from reflectd.store.usage.strength_cache import GROUP_IDS, StrengthCache

MIN_SIGHTINGS = 7

# For each member, when this device last began a reconciliation with it that then completed.
SyncTimes = Mapping[str, float | None]


@dataclass(frozen=True)
class Backlog:
    lessons: int
    waiting_for: list[str]


class Purging:
    def __init__(
        self,
        database: Database,
        logs: Logs,
        ledger: Ledger,
        policy: PolicyDocument,
        strengths: StrengthCache,
        index: LessonProjector,
    ) -> None:
        self._db = database
        self._logs = logs
        self._clock = logs.shared.clock
        self._ledger = ledger
        self._policy = policy
        self._strengths = strengths
        self._index = index

    def run(self, synced_at: SyncTimes) -> list[str]:
        """Count today for each archived lesson, and purge those that are due. Gives the purged ids."""
        self._strengths.settle()
        with self._db.transaction():
            self._count_sightings()
            due = [
                survivor
                for survivor, due_at in self._due()
                if not self._not_synced_since(due_at, synced_at) and not self.is_worth_keeping(survivor)
            ]
            sql = "SELECT id FROM lessons WHERE survivor IN (SELECT value FROM json_each(?))"
            doomed = self._db.column(sql, as_array(due))
            shared = {each for each in doomed if self._logs.shared.of_document(Kind.LESSON, bytes.fromhex(each))}
            self._ledger.write((Entry(Topic.PURGE, each) for each in doomed if each in shared), is_local=False)
            self._ledger.write((Entry(Topic.PURGE, each) for each in doomed if each not in shared), is_local=True)
        return doomed

    def backlog(self, synced_at: SyncTimes) -> Backlog:
        """What would be purged, were it not for members that have not been heard from since it fell due."""
        holders = [self._not_synced_since(due_at, synced_at) for _, due_at in self._due()]
        return Backlog(sum(map(bool, holders)), sorted({name for names in holders for name in names}))

    def _count_sightings(self) -> None:
        now = self._clock()
        self._db.run(
            """DELETE FROM archived_sightings WHERE lesson NOT IN (SELECT id FROM lessons WHERE status = 'archived')
               OR lesson IN (SELECT survivor FROM lessons WHERE touched)"""
        )
        self._db.run(
            """INSERT INTO archived_sightings SELECT id, 1, ?1, NULL FROM lessons
               WHERE status = 'archived' AND id NOT IN (SELECT survivor FROM lessons WHERE touched)
               ON CONFLICT DO UPDATE SET days = days + 1, last_day = ?1 WHERE last_day != ?1""",
            day_of(now),
        )
        needed = max(MIN_SIGHTINGS, self._policy.get().purge_ttl_days)
        # A time that a fast clock left in the future is one that no sync could follow.
        sql = "UPDATE archived_sightings SET due_at = ?1 WHERE days >= ?2 AND (due_at ISNULL OR due_at > ?1)"
        self._db.run(sql, now, needed)

    def _due(self) -> list[tuple[str, float]]:
        return self._db.rows("SELECT lesson, due_at FROM archived_sightings WHERE due_at NOTNULL")

    def _not_synced_since(self, due_at: float, synced_at: SyncTimes) -> list[str]:
        # A time in the future was taken from a fast clock, and proves nothing.
        now = self._clock()
        return [name for name, at in synced_at.items() if at is None or not due_at <= at <= now]

    def restart_counts(self) -> None:
        self._db.run("DELETE FROM archived_sightings")

    def is_worth_keeping(self, survivor: str) -> bool:
        self._strengths.settle_one(survivor)
        return bool(
            self._db.value(
                f"""SELECT 1 FROM lessons WHERE survivor = ?1 AND (touched OR status IN ('active', 'core', 'proposed'))
                    UNION ALL SELECT 1 FROM events WHERE lesson IN ({GROUP_IDS})
                    AND action IN (SELECT value FROM json_each(?2)) AND day > ?3""",
                *(survivor, as_array(REVIVING), day_of(self._clock())),
            )
        )

    def apply(self, entries: Iterable[Entry], logs: Sequence[RecordLog]) -> None:
        """Carry out purges, first taking what this device sees as alive or person-touched to the next generation."""
        purged = {entry.subject for entry in entries if entry.topic == Topic.PURGE}
        kept = {
            lesson: self._logs.changes_by_log(lesson)
            for lesson in sorted(purged)
            if (survivor := self._db.value("SELECT survivor FROM lessons WHERE id = ?", lesson))
            and self.is_worth_keeping(survivor)
        }
        for lesson in purged:
            self._index.erase(lesson, logs)
        self._index.relink(purged)
        for lesson, changes in kept.items():
            carry(self._logs, lesson, changes, self._ledger.current_generation(lesson))


def carry(logs: Logs, lesson: str, changes: list[list[bytes]], new_id: str) -> None:
    """Keep a lesson and its events under another id. Each change stays in its log."""
    # The very same changes, so that what two devices carry merges as their edits would have.
    document, is_marked = bytes.fromhex(new_id), False
    for log, own in zip(logs, changes, strict=True):
        held = set(log.changes(Kind.LESSON, document))
        marker = crdt.next_change(own, {f"carried/{lesson}": True}) if own and not is_marked else None
        is_marked = bool(own)
        for change in filter(None, [*own, marker]):
            if change not in held:
                log.append(Kind.LESSON, document, change)
