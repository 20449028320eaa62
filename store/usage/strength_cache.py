"""Each lesson's strength and status, kept as of today.

A few are worked out again at once. Changes that touch many (a new day, the policy, a first sync) only mark
them stale, and `settle` catches up in steps that are short enough for an event loop. A lesson that
cannot have decayed, and has had no event, keeps its strength without its events being read.
"""

from collections.abc import Collection, Iterable
from typing import Literal

from reflectd.config.policy import Policy
from reflectd.store.days import Clock, day_of
from reflectd.store.db.database import Database, as_array
from reflectd.store.log.policy import PolicyDocument
from reflectd.store.log.projects import Projects
from reflectd.store.model.strength import Life, days_that_count, strength_on, tier

Status = Literal["proposed", "active", "core", "archived", "superseded", "merged", "rejected"]
LIVE: tuple[Status, ...] = ("active", "core")

MAX_SETTLED_AT_ONCE = 64

_STALE = "(as_of IS NULL OR as_of < ?1 OR as_of > ?1)"
# The ids whose events count for the lesson ?1.
GROUP_IDS = """
    SELECT unhex(id) FROM lessons WHERE survivor = ?1
    UNION SELECT unhex(old) FROM carried WHERE lesson IN (SELECT id FROM lessons WHERE survivor = ?1)"""
# Decay spares a person's lessons and the core ones, and cannot take any below nothing. ?3 is the core threshold.
_IS_SPARED = "(by_person OR strength >= ?3 OR strength = 0)"


class StrengthCache:
    def __init__(self, database: Database, policy: PolicyDocument, projects: Projects, clock: Clock) -> None:
        self._db = database
        self._policy = policy
        self._projects = projects
        self._clock = clock
        self._calendars: dict[tuple[str, ...] | None, list[int]] = {}
        self._rollbacks_seen = 0
        self.revision = 0  # changes whenever a lesson may have; for caches
        self.floods = 0  # how often events have outdated lessons in bulk

    def settle(self, limit: int = -1) -> int:
        """Bring up to `limit` stale lessons up to today, and say how many there were."""
        sql = f"SELECT survivor FROM lessons WHERE {_STALE} LIMIT ?2"
        stale = self._db.column(sql, day_of(self._clock()), limit)
        return len(stale) if self._catch_up(stale) else 0

    def settle_one(self, lesson: str) -> None:
        sql = f"SELECT survivor FROM lessons WHERE id = ?2 AND {_STALE}"
        self._catch_up(self._db.column(sql, day_of(self._clock()), lesson))

    def _catch_up(self, stale: Collection[str]) -> bool:
        """False if there was nothing to do, or no room to do it: yesterday's strengths then have to serve."""
        if not stale:
            return False
        with self._db.bookkeeping() as attempt:
            self.recompute(set(stale) - self._carry_over(stale))
        return not attempt.was_skipped

    def _carry_over(self, survivors: Collection[str]) -> set[str]:
        """Date to today those for which only time has passed, and to no effect."""
        policy, today = self._policy.get(), day_of(self._clock())
        quiet = self._db.rows(
            f"""SELECT value, project, as_of, {_IS_SPARED} FROM json_each(?1) CROSS JOIN lessons ON lessons.id = value
                WHERE last_day <= as_of AND as_of < ?2
                AND NOT EXISTS (SELECT 1 FROM lessons WHERE survivor = value AND +as_of ISNULL)""",
            *(as_array(survivors), today, policy.core_threshold),
        )
        unchanged = {
            lesson
            for lesson, project, as_of, is_spared in quiet
            if is_spared or not days_that_count(self._active_days(project), policy, as_of, today)
        }
        sql = "UPDATE lessons SET as_of = ?2 WHERE survivor IN (SELECT value FROM json_each(?1))"
        self._db.run(sql, as_array(unchanged), today)
        return unchanged

    def recompute(self, survivors: Collection[str]) -> None:
        if not survivors:
            return
        self.revision += 1
        policy, today = self._policy.get(), day_of(self._clock())
        with self._db.transaction():
            for survivor in set(survivors):
                self._recompute(survivor, policy, today)

    def of_new_lesson(self) -> dict[str, object]:
        """The columns of a lesson with no past. Usually right, so `recompute` seldom has to write it again."""
        return {"as_of": day_of(self._clock()), "strength": self._policy.get().base_strength}

    def _recompute(self, survivor: str, policy: Policy, today: int) -> None:
        sql = "SELECT state, mark, superseded_by FROM lessons WHERE id = ?"
        state, mark, superseded_by = self._db.row(sql, survivor)
        life = self.life(survivor)
        strength = strength_on(life, policy, today)
        if superseded_by and state != "rejected":
            status = "superseded"
        else:
            status = tier(strength, policy, pinned=mark == "pin") if state == "active" else state
        self._db.run(
            """UPDATE lessons SET as_of = ?2, strength = ?3, status = iif(id = ?1, ?4, 'merged'), last_day = ?5
               WHERE survivor = ?1
               AND (as_of, strength, status, last_day) IS NOT (?2, ?3, iif(id = ?1, ?4, 'merged'), ?5)""",
            *(survivor, today, strength, status, life.last_day),
        )
        if status != "archived":
            self._db.run("DELETE FROM archived_sightings WHERE lesson = ?", survivor)

    def life(self, survivor: str) -> Life:
        """All that decides the strength of a lesson and of those merged into it."""
        born, by_person, project = self._db.row(
            "SELECT min(born), max(by_person), max(iif(id = ?1, project, NULL)) FROM lessons WHERE survivor = ?1",
            survivor,
        )
        events = self._db.rows(
            f"SELECT min(day), action FROM events WHERE lesson IN ({GROUP_IDS}) GROUP BY action, conversation",
            survivor,
        )
        return Life(born, bool(by_person), events, self._active_days(project))

    def _active_days(self, project: str | None) -> list[int]:
        # A new day empties the cache through `outdate_project`. A rollback may take that day back.
        if self._db.rollbacks != self._rollbacks_seen:
            self._calendars, self._rollbacks_seen = {}, self._db.rollbacks
        spellings = tuple(self._projects.spellings(project)) if project else None
        if spellings not in self._calendars:
            self._calendars[spellings] = self._read_active_days(spellings)
        return self._calendars[spellings]

    def _read_active_days(self, spellings: tuple[str, ...] | None) -> list[int]:
        if spellings is None:
            return self._db.column("SELECT DISTINCT day FROM active_days ORDER BY day")
        return self._db.column(
            "SELECT DISTINCT day FROM active_days WHERE project IN (SELECT value FROM json_each(?)) ORDER BY day",
            as_array(spellings),
        )

    def survivors_of(self, lessons: Iterable[str]) -> list[str]:
        """The lessons that events of these ids count for."""
        return self._db.column(
            """SELECT DISTINCT survivor FROM lessons WHERE id IN (
                   SELECT value FROM json_each(?1)
                   UNION ALL SELECT lesson FROM carried WHERE old IN (SELECT value FROM json_each(?1)))""",
            as_array(lessons),
        )

    def outdate(self, survivors: Collection[str], can_wait: bool = False) -> None:
        if not can_wait and len(survivors) <= MAX_SETTLED_AT_ONCE:
            self.recompute(survivors)
        else:
            self.floods += 1
            self._db.run(
                "UPDATE lessons SET as_of = NULL WHERE survivor IN (SELECT value FROM json_each(?)) AND as_of NOTNULL",
                as_array(survivors),
            )

    def outdate_project(self, project: str, day: int) -> None:
        """An agent worked there on that day, which counts for its lessons and for global ones."""
        self._calendars.clear()
        self._db.run(
            f"""UPDATE lessons SET as_of = NULL
                WHERE as_of >= ?2 AND (project ISNULL OR project IN (SELECT value FROM json_each(?1)))
                AND NOT ({_IS_SPARED} AND last_day < ?2)""",
            *(as_array(self._projects.spellings(project)), day, self._policy.get().core_threshold),
        )

    def outdate_all(self) -> None:
        self._db.run("UPDATE lessons SET as_of = NULL WHERE as_of NOTNULL")
