"""What the shared tier is chosen from."""

from collections.abc import Iterator
from dataclasses import dataclass

from reflectd.store.db.database import Database
from reflectd.store.model.events import Action
from reflectd.store.usage.strength_cache import GROUP_IDS

FIRST_PAGE = 64
# The tier is the same on every machine and in every directory, so it has no local lessons and none with a scope.
_HOLDS_EVERYWHERE = "NOT (is_local OR is_scoped)"


@dataclass(frozen=True, slots=True)
class SharedCandidate:
    id: str
    strength: float
    mark: str
    last_day: int  # of its birth or its latest event


class SharedCandidates:
    def __init__(self, database: Database) -> None:
        self._db = database

    def marked(self) -> list[SharedCandidate]:
        """Live lessons that are pinned or dropped, strongest first."""
        rows = self._db.rows(
            f"""SELECT id, strength, mark, last_day FROM lessons INDEXED BY lessons_marked
                WHERE mark != '' AND status IN ('active', 'core') AND {_HOLDS_EVERYWHERE} ORDER BY strength DESC, id"""
        )
        return [SharedCandidate(*row) for row in rows]

    def strongest(self, floor: float) -> Iterator[SharedCandidate]:
        """Live lessons that are at least this strong, strongest first. Few are read unless more are asked for."""
        sql = f"""SELECT id, strength, mark, last_day FROM lessons INDEXED BY lessons_by_strength
                  WHERE status IN ('active', 'core') AND strength >= ? AND {_HOLDS_EVERYWHERE}
                  ORDER BY strength DESC, id LIMIT ? OFFSET ?"""
        read = 0
        while rows := self._db.rows(sql, floor, FIRST_PAGE + read, read):
            yield from (SharedCandidate(*row) for row in rows)
            read += len(rows)

    def useful_in(self, survivor: str, day: int) -> list[str]:
        """The projects in which the lesson had been judged useful by that day."""
        return self._db.column(
            f"""SELECT DISTINCT coalesce(canonical, owner) FROM (
                    SELECT lower(hex(project)) AS owner, min(format('%09d', day) || hex(project)) FROM events
                    WHERE lesson IN ({GROUP_IDS}) AND action = ?2 AND day <= ?3 GROUP BY conversation
                ) LEFT JOIN aliases ON project = owner WHERE owner != '' ORDER BY 1""",
            *(survivor, Action.USEFUL, day),
        )

    def marked_down_since(self, day: int) -> list[SharedCandidate]:
        """Live and archived lessons that were judged not useful on that day or later."""
        rows = self._db.rows(
            f"""SELECT id, strength, mark, last_day FROM lessons AS judged INDEXED BY lessons_by_last_day
                WHERE last_day >= ?2 AND status IN ('active', 'core', 'archived') AND {_HOLDS_EVERYWHERE} AND EXISTS (
                    SELECT 1 FROM events WHERE lesson IN ({GROUP_IDS.replace("?1", "judged.id")})
                    AND action = ?1 AND day >= ?2)""",
            *(Action.NOT_USEFUL, day),
        )
        return [SharedCandidate(*row) for row in rows]
