"""This device's record of its patches. It is the only authority on a patch's state, and never replicates."""

from enum import StrEnum

import msgspec
from msgspec import Struct

from reflectd.config.errors import ReflectdError
from reflectd.store.db.database import Database
from reflectd.store.log.ledger import Topic


class State(StrEnum):
    READY = "ready"
    GATE_FAILED = "gate_failed"  # also while a model's draft waits to be read
    MERGED = "merged"
    REJECTED = "rejected"
    ROLLED_BACK = "rolled_back"


class Intent(StrEnum):
    """Recorded before the checkout is touched, and cleared together with the outcome."""

    MERGE = "merge"
    ROLLBACK = "rollback"


class DraftedLesson(Struct, frozen=True):
    wording: str  # a hash
    project: str | None


class Patch(Struct, frozen=True):
    id: str
    project: str
    checkout: str
    created_at: float
    lessons: tuple[str, ...]
    files: tuple[str, ...]
    wording: str  # a hash of the lessons as they were worded
    drafted_by_model: bool = False
    automatic: bool = False  # the scheduler proposed it
    executables: tuple[str, ...] = ()
    state: State = State.GATE_FAILED
    intent: Intent | None = None
    merged_at: float | None = None
    gate_command: tuple[str, ...] = ()
    gate_status: int | None = None
    judged: str = ""  # a hash of the content, base and gate that the verdict is about; empty until the gate has run
    seal: str = ""  # a hash of the workspace
    quoted: tuple[str, ...] = ()  # the starts of the ids of all lessons whose text its files hold
    drafted_from: dict[str, DraftedLesson] = {}  # by the lesson's id; empty in a patch of the first release

    @property
    def is_open(self) -> bool:
        return self.state in (State.READY, State.GATE_FAILED)


class Patches:
    def __init__(self, database: Database) -> None:
        self._db = database

    def save(self, patch: Patch) -> Patch:
        sql = "INSERT INTO patches VALUES (NULL, ?, ?) ON CONFLICT (id) DO UPDATE SET record = excluded.record"
        self._db.run(sql, patch.id, msgspec.json.encode(patch).decode())
        return patch

    def delete(self, patch: str) -> None:
        self._db.run("DELETE FROM patches WHERE id = ?", patch)

    def all(self) -> list[Patch]:
        """Newest first."""
        return self._select("ORDER BY number DESC")

    def find(self, prefix: str) -> Patch:
        start = prefix.strip().lower()
        found = self._select("WHERE id >= ?1 AND id < ?1 || 'g'", start) if start else []
        if len(found) > 1:
            raise ReflectdError(f"{len(found)} patches start with {prefix!r}. Give more of the id.")
        if not found:
            raise ReflectdError(f"No patch has the id {prefix!r}. `reflectd patch list` shows them.")
        return found[0]

    def quotes_forgotten(self, start: str) -> bool:
        """Whether a lesson whose id starts so was forgotten. One that is merely unknown may be a teammate's."""
        sql = "SELECT 1 FROM ledger WHERE kind = ?1 AND subject >= ?2 AND subject < ?2 || 'g'"
        return bool(self._db.value(sql, Topic.FORGET, start))

    def _select(self, clause: str, *parameters: object) -> list[Patch]:
        records = self._db.column(f"SELECT record FROM patches {clause}", *parameters)
        return [msgspec.json.decode(record, type=Patch) for record in records]
