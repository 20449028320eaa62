"""Restoring a backup by adding its records to the store.

A tombstone or a policy record can take something away, so `Restorer.losses` lists those effects first.
"""

import asyncio
from collections.abc import Callable, Container, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import apsw
import msgspec
from msgspec.structs import asdict

from reflectd.config.policy import PolicyValue
from reflectd.daemon.runtime.pacing import Pace, wait_for_checkpoint
from reflectd.store import backups
from reflectd.store.db.key_value import KeyValueStore
from reflectd.store.lessons.queries import Lesson
from reflectd.store.log.identity import Identity
from reflectd.store.log.ledger import Topic, read_entries
from reflectd.store.log.record_log import Admission
from reflectd.store.log.records import BadRecord, Kind, Record
from reflectd.store.store import Store
from reflectd.sync.service import SyncService

RESTORED_PER_STEP = 10
_AFTER_MEMBERSHIP = set(range(256)) - {Kind.MEMBERSHIP}

_Admit = Callable[[list[bytes]], Admission]


@dataclass
class Restored:
    added: int = 0
    known: int = 0  # held already, or erased since
    unreadable: int = 0


@dataclass
class Losses:
    """What a backup's tombstones and policy would do to this store."""

    lessons: dict[str, Lesson] = field(default_factory=dict)
    policy: dict[str, tuple[PolicyValue, PolicyValue]] = field(default_factory=dict)  # now, and afterwards
    records: set[bytes] = field(default_factory=set)  # the encoded records that would do it


class Restorer:
    def __init__(self, store: Store, sync_service: SyncService) -> None:
        self._store = store
        self._sync_service = sync_service

    async def losses(self, source: Path) -> Losses:
        losses, pace, policy = Losses(), Pace(), {}
        with closing(backups.open_backup(source)) as backup:
            logs = [await _salvage(backups.Salvage(backup, table)) for table in backups.TABLES]
            for data in chain.from_iterable(each.records((Kind.POLICY, Kind.LEDGER)) for each in logs):
                record = self._unknown(data)
                if record and record.header.kind == Kind.POLICY:
                    policy[data] = record.change
                elif record and (erased := {lesson.id: lesson for lesson in self._erased_by(record)}):
                    losses.lessons |= erased
                    losses.records.add(data)
                await pace.yield_to_requests()
        now, after = asdict(self._store.policy.get()), asdict(self._store.policy.after(list(policy.values())))
        # A store without lessons or a policy of its own has nothing to lose by it.
        if self._store.log.ids(bytes([Kind.POLICY]), bytes([Kind.POLICY + 1]), 1) or self._store.lessons.counts():
            losses.policy = {key: (now[key], after[key]) for key in now if now[key] != after[key]}
        losses.records.update(policy if losses.policy else ())
        return losses

    def _unknown(self, data: bytes) -> Record | None:
        try:
            record = Record.decode(data)
        except BadRecord:
            return None
        return record if record.is_understood and not any(log.has(record.id) for log in self._store.logs) else None

    def _erased_by(self, record: Record) -> Iterator[Lesson]:
        lessons = self._store.lessons
        for entry in read_entries(record):
            if entry.topic == Topic.FORGET:
                yield from lessons.of_family(entry.subject)
            elif entry.topic == Topic.PURGE:
                purged = lessons.many([entry.subject])
                yield from (each for each in purged if not self._store.purging.is_worth_keeping(each.survivor))

    async def restore(self, source: Path, without: Container[bytes] = ()) -> Restored:
        """Add what the file holds and this store lacks. No tombstone is undone, and the key stays."""
        restored = Restored()
        with (
            TemporaryDirectory(dir=self._store.database.path.parent) as folder,
            closing(
                backups.open_backup(await self._with_local_projects(source, Path(folder, "withdrawn.db")))
            ) as backup,
        ):
            with suppress(apsw.Error, msgspec.DecodeError, UnicodeDecodeError):
                self._sync_service.adopt(KeyValueStore(backup))
            shared, local = [await _salvage(backups.Salvage(backup, table)) for table in backups.TABLES]
            # The local log says which projects are local, so it comes as soon as its authors are known.
            await self._add(shared.records([Kind.MEMBERSHIP]), without, self._sync_service.admit, restored)
            await self._add(local.records(), without, self._admit_local, restored)
            await self._add(shared.records(_AFTER_MEMBERSHIP), without, self._admit_shared, restored)
            restored.unreadable += shared.unreadable + local.unreadable
        return restored

    async def _with_local_projects(self, source: Path, copy: Path) -> Path:
        """The file to restore from.

        A backup made before a project became local has it in the shared log, so a copy is made with it moved out.
        """
        store = self._store
        local = {each for project in store.projects.local() for each in store.projects.spellings(project)}
        is_copied = bool(local) and await asyncio.to_thread(_withdraw, source, copy, local, store.log.identity)
        return copy if is_copied else source

    async def _add(self, found: Iterator[bytes], without: Container[bytes], admit: _Admit, restored: Restored) -> None:
        records, pace = (data for data in found if data not in without), Pace()
        waiting: list[bytes] = []
        while batch := list(islice(records, RESTORED_PER_STEP)):
            waiting += _counted(admit(batch), restored)
            await wait_for_checkpoint(self._store.database.file_guard())
            await pace.yield_to_requests()
        # Their authors may have been introduced by later records.
        restored.unreadable += len(_counted(admit(waiting), restored))

    def _admit_local(self, records: list[bytes]) -> Admission:
        admit = partial(self._store.logs.local.admit, author_test=self._sync_service.author_test)
        return _admit_unless(lambda record: self._store.log.has(record.id), admit, records)

    def _admit_shared(self, records: list[bytes]) -> Admission:
        local = self._store.logs.local
        return _admit_unless(
            lambda record: local.has(record.id) or local.refuses(record), self._sync_service.admit, records
        )


def _admit_unless(is_in_other_log: Callable[[Record], bool], admit: _Admit, records: list[bytes]) -> Admission:
    def is_wanted(data: bytes) -> bool:
        try:
            return not is_in_other_log(Record.decode(data))
        except BadRecord:
            return True  # so that it is counted as unreadable

    admission = admit(wanted := list(filter(is_wanted, records)))
    admission.known += len(records) - len(wanted)
    return admission


def _withdraw(source: Path, copy: Path, local: set[str], identity: Identity) -> bool:
    """Write a copy with these projects made local. False, and no copy, if the backup has them as local. Blocks."""
    with closing(backups.open_backup(source)) as backup:
        marked: set[str] = set()
        for data in backups.Salvage(backup, backups.LOCAL).records([Kind.LEDGER]):
            with suppress(BadRecord):
                marked.update(each.subject for each in read_entries(Record.decode(data)) if each.topic == Topic.LOCAL)
        if local <= marked:
            return False
        backups.write_salvage(backup, copy)
    with closing(Store.open(copy, identity)) as store:
        store.projection.rebuild()
        store.withdrawal.run(
            {each for each in local - marked if not marked.intersection(store.projects.spellings(each))}
        )
    return True


def _counted(admission: Admission, restored: Restored) -> list[bytes]:
    """Add an admission to the totals. Returns the records whose authors are unknown."""
    restored.added += len(admission.added)
    restored.known += admission.known
    restored.unreadable += len(admission.refused)
    return [record.encode() for record in admission.unknown_author]


async def _salvage(salvage: backups.Salvage) -> backups.Salvage:
    await asyncio.to_thread(lambda: salvage.rows)
    return salvage
