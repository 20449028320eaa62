"""A record log: a set of signed records. Everything else is derived from a store's two logs.

A record and its projection commit in one transaction. A record that was replaced or erased is deleted and
refused from then on, so devices that have exchanged everything hold exactly the same ids.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import NamedTuple, Protocol

from reflectd.store.days import Clock
from reflectd.store.db.database import Database
from reflectd.store.log.fingerprints import IdSum
from reflectd.store.log.identity import Identity
from reflectd.store.log.records import SINGLETON, BadRecord, Kind, Record
from reflectd.store.model import crdt
from reflectd.store.model.lesson_document import Content

AFTER_ALL_IDS = b"\xff"

# The public key of an author whose records are acceptable, else None.
AuthorTest = Callable[[bytes], bytes | None]
# Called after a commit with new records of one kind and whatever `admit` was given as their origin; None if local.
Listener = Callable[[Sequence[Record], object], None]
# Encoded records whose signatures have been checked already, each with its `Record.content`.
Verified = Mapping[bytes, Content | None]
NONE_VERIFIED: Verified = MappingProxyType({})


class Projector(Protocol):
    def is_erased(self, record: Record, is_local: bool) -> bool: ...

    def project(self, records: Sequence[Record], is_local: bool) -> None: ...


@dataclass
class Admission:
    added: list[Record] = field(default_factory=list)
    known: int = 0  # held already, replaced or erased
    unknown_author: list[Record] = field(default_factory=list)  # may pass once more links have arrived
    refused: list[str] = field(default_factory=list)  # why each malformed or altered record was refused


@dataclass
class Signer:
    """Both logs sign with one key, which a device replaces when it leaves its group."""

    identity: Identity


class RecordLog:
    projector: Projector

    def __init__(self, database: Database, signer: Signer, clock: Clock, *, is_local: bool = False) -> None:
        self._db = database
        self.is_local = is_local
        self.table, self._replaced = ("local_records", "local_replaced") if is_local else ("records", "replaced")
        self.signer = signer
        self.clock = clock
        self._listeners: list[Listener] = []
        self._id_sum: IdSum | None = None  # of the committed ids, once it has been asked for
        self.removals = 0  # rises whenever a record is replaced or erased

    @property
    def identity(self) -> Identity:
        return self.signer.identity

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        """Returns the function that unsubscribes."""
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    def append(
        self, kind: Kind, document: bytes, change: bytes, replaces: Iterable[bytes] = (), not_before: float = 0
    ) -> Record:
        record = Record.sign(self.identity, kind, document, change, max(self.clock(), not_before), replaces)
        with self._db.transaction():
            self._store([record], None)
        return record

    def append_values(self, kind: Kind, values: Mapping[str, crdt.Scalar], not_before: float = 0) -> Record:
        """Write a change with no dependencies to the ledger or the membership."""
        return self.append(kind, SINGLETON, crdt.standalone_change(values), not_before=not_before)

    def admit(
        self,
        encoded: Iterable[bytes],
        author_test: AuthorTest,
        origin: object = None,
        verified: Verified = NONE_VERIFIED,
    ) -> Admission:
        """Take records from elsewhere, in one transaction. A bad one costs only itself."""
        admission = Admission()
        with self._db.transaction():
            by_kind: dict[int, list[Record]] = {}
            for data in encoded:
                if record := self._examine(data, author_test, verified, admission):
                    by_kind.setdefault(record.header.kind, []).append(record)
            # Kind by kind, so that a tombstone takes effect before the records that it erases.
            for _, records in sorted(by_kind.items()):
                added = self._store(records, origin)
                admission.added += added
                admission.known += len(records) - len(added)
        return admission

    def _examine(self, data: bytes, author_test: AuthorTest, verified: Verified, admission: Admission) -> Record | None:
        """The record, if it is new and its author signed it. Otherwise the admission is told why not."""
        try:
            record = Record.decode(data, verified.get(data))
        except BadRecord as error:
            admission.refused.append(str(error))
            return None
        if self.has(record.id):
            admission.known += 1
        elif (key := author_test(record.header.author)) is None:
            admission.unknown_author.append(record)
        elif data in verified or record.is_signed_by(key):
            return record
        else:
            admission.refused.append(f"record {record.id.hex()} was altered: its signature does not match")
        return None

    def _store(self, records: Sequence[Record], origin: object) -> list[Record]:
        added = [record for record in records if self._insert(record)]
        if added:
            self._count([record.id for record in added], [])
            self._db.after_commit(lambda: self._announce(added, origin))
            self.projector.project([record for record in added if record.is_understood], self.is_local)
        return added

    def _insert(self, record: Record) -> bool:
        header = record.header
        if self.refuses(record):
            return False
        row = (record.id, header.kind, header.document, header.author, record.encode())
        if not self._db.run(f"INSERT OR IGNORE INTO {self.table} VALUES (?, ?, ?, ?, ?)", *row):
            return False
        if header.kind == Kind.USAGE:
            # Only usage is ever replaced, and only by its own author.
            replaced = [(old, header.author) for old in header.replaces if old[0] == Kind.USAGE]
            self._delete("id = ? AND author = ?", replaced)
            self._db.run_many(f"INSERT OR IGNORE INTO {self._replaced} VALUES (?, substr(?, 1, 4))", replaced)
        return True

    def refuses(self, record: Record) -> bool:
        """Whether it has been replaced or erased."""
        sql = f"SELECT 1 FROM {self._replaced} WHERE id = ? AND author = substr(?, 1, 4)"
        is_replaced = record.header.kind == Kind.USAGE and bool(self._db.value(sql, record.id, record.header.author))
        return is_replaced or self.projector.is_erased(record, self.is_local)

    def move_to(self, other: "RecordLog", records: Sequence[Record]) -> None:
        """Only while no other device holds them, since they leave no tombstone."""
        self._delete("id = ?", [(record.id,) for record in records])
        replaced = [(old,) for record in records for old in record.header.replaces]
        self._db.run_many(f"DELETE FROM {self._replaced} WHERE id = ?", replaced)
        for kind in Kind:
            other._store([record for record in records if record.header.kind == kind], None)

    def _announce(self, records: Sequence[Record], origin: object) -> None:
        for listener in list(self._listeners):
            listener(records, origin)

    def erase_document(self, kind: Kind, document: bytes) -> None:
        self._delete("document = ? AND kind = ?", [(document, kind)])

    def _delete(self, condition: str, parameters: Iterable[Sequence[object]]) -> None:
        sql = f"DELETE FROM {self.table} WHERE {condition} RETURNING id"
        if gone := [record_id for each in parameters for record_id in self._db.column(sql, *each)]:
            self.removals += 1
            self._count([], gone)

    def _count(self, added: Sequence[bytes], removed: Sequence[bytes]) -> None:
        if id_sum := self._id_sum:
            self._db.after_commit(lambda: id_sum.change(added, removed))

    def has(self, record_id: bytes) -> bool:
        return bool(self._db.value(f"SELECT 1 FROM {self.table} WHERE id = ?", record_id))

    def ids(self, lower: bytes = b"", upper: bytes = AFTER_ALL_IDS, limit: int = -1) -> list[bytes]:
        """In order, from `lower` up to but not including `upper`."""
        sql = f"SELECT id FROM {self.table} WHERE id >= ? AND id < ? ORDER BY id LIMIT ?"
        return self._db.column(sql, lower, upper, limit)

    def encoded(self, record_id: bytes) -> bytes | None:
        data: bytes | None = self._db.value(f"SELECT data FROM {self.table} WHERE id = ?", record_id)
        return data

    def of_kind(self, kind: Kind) -> Iterator[Record]:
        """The records of that kind that this release understands, in id order."""
        for record_id in self.ids(bytes([kind]), bytes([kind + 1])):
            data = self.encoded(record_id)
            if data is not None and (record := Record.decode(data)).is_understood:
                yield record

    def of_document(self, kind: Kind, document: bytes) -> list[Record]:
        found = self._db.column(f"SELECT data FROM {self.table} WHERE document = ? AND kind = ?", document, kind)
        return [record for record in map(Record.decode, found) if record.is_understood]

    def changes(self, kind: Kind, document: bytes) -> list[bytes]:
        return [record.change for record in self.of_document(kind, document)]

    def count_by_author(self, author: bytes) -> dict[int, int]:
        """How many records of each kind that device wrote."""
        return dict(self._db.rows(f"SELECT kind, count(*) FROM {self.table} WHERE author = ? GROUP BY 1", author))

    def fingerprint(self) -> bytes:
        """Of all ids, and so equal on devices that hold the same records."""
        if self._db.connection.in_transaction:
            return IdSum(self.ids()).fingerprint
        self._id_sum = self._id_sum or IdSum(self.ids())
        return self._id_sum.fingerprint

    def digest(self) -> str:
        return self.fingerprint().hex()


class Logs(NamedTuple):
    """Sync is given only the shared log. No record in it depends on a local one, or names what is local."""

    shared: RecordLog
    local: RecordLog

    def of(self, is_local: bool) -> RecordLog:
        return self.local if is_local else self.shared

    def changes_by_log(self, lesson: str) -> list[list[bytes]]:
        """The shared ones, then the local ones."""
        return [log.changes(Kind.LESSON, bytes.fromhex(lesson)) for log in self]

    def changes(self, lesson: str) -> list[bytes]:
        shared, local = self.changes_by_log(lesson)
        return shared + local

    def subscribe(self, listener: Listener) -> Callable[[], object]:
        """Returns the function that unsubscribes."""
        endings = [log.subscribe(listener) for log in self]
        return lambda: [end() for end in endings]
