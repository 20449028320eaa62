"""The live lessons of a project and the global ones, in the order in which they deserve a place in opening notes."""

from collections.abc import Sequence
from typing import Any

from reflectd.store.db.database import Database, as_array
from reflectd.store.db.key_value import KeyValueStore
from reflectd.store.log.policy import PolicyDocument
from reflectd.store.log.projects import Projects

_STRONGEST = "ORDER BY strength DESC, created DESC, id LIMIT ?"
_RANK = "-strength, project ISNULL, -created, id"
_UNCONFIRMED = "status = 'active' AND NOT is_stated AND strength <= ?"
_NO_NUMBER = 1 << 62


class Ranking:
    def __init__(
        self, database: Database, projects: Projects, policy: PolicyDocument, key_values: KeyValueStore
    ) -> None:
        self._db = database
        self._projects = projects
        self._policy = policy
        self._key_values = key_values

    def stated(self, project: str | None, limit: int) -> list[str]:
        """What the person wrote, pinned or said."""
        sql = f"""SELECT {_RANK} FROM lessons INDEXED BY lessons_stated
                  WHERE project IS ? AND is_stated AND status IN ('active', 'core') {_STRONGEST}"""
        return [row[-1] for row in sorted(self._in_scope(project, sql, limit))[:limit]]

    def confirmed(self, project: str | None, also: Sequence[str], limit: int) -> list[str]:
        """Those that verdicts or recurrence have lifted above the base strength, and among them `also`."""
        sql = f"SELECT {_RANK} FROM lessons WHERE project IS ? AND status = ? AND strength > ? {_STRONGEST}"
        base = self._policy.get().base_strength
        rows = self._in_scope(project, sql, "core", 0, limit) + self._in_scope(project, sql, "active", base, limit)
        rows += self._db.rows(
            f"SELECT {_RANK} FROM lessons WHERE id IN (SELECT value FROM json_each(?))", as_array(also)
        )
        return [row[-1] for row in sorted(rows)[:limit]]

    def in_turn(self, project: str | None, limit: int) -> list[str]:
        """The others: first those that came since the last time, then on from where that stopped, newest first."""
        newest, last = self._position(project)
        sql = f"""SELECT -number, id FROM lessons INDEXED BY lessons_in_turn
                  WHERE project IS ? AND {_UNCONFIRMED} AND number > ? AND number < ? ORDER BY number DESC LIMIT ?"""
        found: list[str] = []
        for above, below in ((newest, _NO_NUMBER), (0, last), (last - 1, newest + 1)):
            rows = self._in_scope(project, sql, self._policy.get().base_strength, above, below, limit - len(found))
            found += [lesson for _, lesson in sorted(rows)[: limit - len(found)]]
        return found

    def note_shown(self, project: str | None, lessons: Sequence[str]) -> None:
        """In the order in which they were given. The next turn begins after them."""
        sql = f"SELECT number FROM json_each(?) AS given CROSS JOIN lessons ON lessons.id = value WHERE {_UNCONFIRMED}"
        if numbers := self._db.column(f"{sql} ORDER BY key", as_array(lessons), self._policy.get().base_strength):
            newest, last = self._position(project)
            goes_on = numbers[-1] <= newest or not newest
            self._key_values.set(f"turn/{project or ''}", (max(newest, *numbers), numbers[-1] if goes_on else last))

    def _position(self, project: str | None) -> tuple[int, int]:
        """The number of the newest lesson that has had a turn, and of the last one."""
        return self._key_values.get(f"turn/{project or ''}", tuple[int, int]) or (0, 1)

    def _in_scope(self, project: str | None, sql: str, *parameters: Any) -> list[Any]:
        owners = [*self._projects.spellings(project), None] if project else [None]
        return [row for owner in owners for row in self._db.rows(sql, owner, *parameters)]
