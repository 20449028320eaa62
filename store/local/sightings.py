"""Sightings: a local index over the episodes, of what may recur. Each is erased with its episode."""

import hashlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from msgspec import Struct

from reflectd.store.db.database import Database, as_array

_COLUMNS = "id, conversation, host, project, kind, signature, at, detail, lesson"
_LISTED = "IN (SELECT value FROM json_each(?))"


class NewSighting(Struct, frozen=True):
    kind: str
    signature: int
    at: float
    detail: str  # JSON, which only the daemon reads
    rank: float = 0.0


@dataclass(frozen=True, slots=True)
class Sighting:
    id: int
    conversation: str
    host: str
    project: str
    kind: str
    signature: int
    at: float
    detail: str
    lesson: str | None


def hashed(*parts: str) -> int:
    digest = hashlib.blake2b("\0".join(parts).encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


class Sightings:
    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, episode: int, new: Iterable[NewSighting]) -> None:
        self._db.run_many(
            """INSERT INTO sightings
               (episode, conversation, host, project, kind, signature, at, rank, detail, is_pending)
               SELECT id, conversation, host, project, ?2, ?3, ?4, ?5, ?6, true FROM episodes WHERE id = ?1
               ON CONFLICT DO UPDATE SET episode = ?1, at = ?4, rank = ?5, detail = ?6, is_pending = true
               WHERE ?5 > rank""",
            [(episode, each.kind, each.signature, each.at, each.rank, each.detail) for each in new],
        )

    def pending(self, kinds: Collection[str], limit: int) -> list[Sighting]:
        """Oldest first."""
        # The plus keeps SQLite on the index of the pending ones.
        return self._select(f"WHERE is_pending AND +kind {_LISTED} ORDER BY at, id LIMIT ?", as_array(kinds), limit)

    def settle(self, sighting: int, keys: Iterable[int] = ()) -> None:
        """It has been compared. From now on, `sharing` finds it by these keys."""
        self._db.run("UPDATE sightings SET is_pending = false WHERE id = ?", sighting)
        self._db.run_many("INSERT OR IGNORE INTO sighting_keys VALUES (?, ?)", [(key, sighting) for key in keys])

    def holds(self, sightings: Collection[int]) -> bool:
        """Whether all are still there: something may have been forgotten since they were read."""
        held: int = self._db.value(f"SELECT count(*) FROM sightings WHERE id {_LISTED}", as_array(sightings))
        return held == len(sightings)

    def alike(self, signature: int, projects: Collection[str], limit: int) -> list[Sighting]:
        """The latest with this signature."""
        clause = f"WHERE signature = ? AND project {_LISTED} ORDER BY at DESC, id LIMIT ?"
        return self._select(clause, signature, as_array(projects), limit)

    def lesson_of_equal(self, sighting: int) -> str | None:
        """The lesson for which an earlier sighting counts that is the same, and knows at least as much."""
        lesson: str | None = self._db.value(
            """SELECT old.lesson FROM sightings AS new CROSS JOIN sightings AS old USING (signature, project)
               WHERE new.id = ? AND old.at <= new.at AND old.lesson NOTNULL AND old.rank >= new.rank LIMIT 1""",
            sighting,
        )
        return lesson

    def sharing(self, keys: Collection[int], at_least: int, per_key: int, limit: int) -> list[Sighting]:
        """Those with the most of these keys. Only the latest holders of each key count, which bounds the work."""
        holders = "SELECT * FROM (SELECT sighting FROM sighting_keys WHERE key = ? ORDER BY sighting DESC LIMIT ?)"
        best = f"""SELECT sighting FROM ({" UNION ALL ".join([holders] * len(keys))})
                   GROUP BY sighting HAVING count(*) >= ? ORDER BY count(*) DESC, sighting DESC LIMIT ?"""
        parameters = [value for key in keys for value in (key, per_key)]
        return self._select(f"WHERE id IN ({best}) ORDER BY at, id", *parameters, at_least, limit) if keys else []

    def at_moment(self, conversation: str, at: float) -> list[Sighting]:
        """Those of one turn."""
        return self._select("WHERE conversation = ? AND at = ? ORDER BY id", conversation, at)

    def link(self, sightings: Iterable[int], lesson: str) -> None:
        self._db.run(f"UPDATE sightings SET lesson = ? WHERE id {_LISTED}", lesson, as_array(sightings))

    def rewrite(self, sighting: int, detail: str) -> None:
        self._db.run("UPDATE sightings SET detail = ? WHERE id = ?", detail, sighting)

    def delete(self, sightings: Iterable[int]) -> None:
        self._db.run(f"DELETE FROM sightings WHERE id {_LISTED}", as_array(sightings))

    def _select(self, clause: str, *parameters: object) -> list[Sighting]:
        return [Sighting(*row) for row in self._db.rows(f"SELECT {_COLUMNS} FROM sightings {clause}", *parameters)]
