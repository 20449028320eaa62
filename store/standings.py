"""Each lesson's strength and status, kept as of today.

A few are worked out again at once. Changes that touch many (a new day, the policy, a first sync) only mark
them stale, and `settle` catches up in steps that are short enough for an event loop.
"""

from collections.abc import Collection, Iterable
from typing import Literal

from reflectd.config.policy import Policy
from reflectd.store.database import Database, as_array
from reflectd.store.days import Clock, day_of
from reflectd.store.policy import PolicyDocument
from reflectd.store.projects import Projects
from reflectd.store.strength import Life, strength_on, tier

Status = Literal["proposed", "active", "core", "archived", "superseded", "merged", "rejected"]
LIVE: tuple[Status, ...] = ("active", "core")

MAX_SETTLED_AT_ONCE = 64

_STALE = "(as_of IS NULL OR as_of < ?1 OR as_of > ?1)"
# The ids whose events count for the lesson ?1.
GROUP_IDS = """
    SELECT unhex(id) FROM lessons WHERE survivor = ?1
    UNION SELECT unhex(old) FROM carried WHERE lesson IN (SELECT id FROM lessons WHERE survivor = ?1)"""

_ActiveDays = dict[str | None, list[int]]


class Standings:
    def __init__(self, database: Database, policy: PolicyDocument, projects: Projects, clock: Clock) -> None:
        self._db = database
        self._policy = policy
        self._projects = projects
        self._clock = clock
        self.revision = 0  # changes whenever a lesson may have; for caches

    def settle(self, limit: int = -1) -> int:
        """Bring up to `limit` stale lessons up to today, and say how many there were."""
        sql = f"SELECT survivor FROM lessons WHERE {_STALE} LIMIT ?2"
        stale = self._db.column(sql, day_of(self._clock()), limit)
        self.recompute(stale)
        return len(stale)

    def settle_one(self, lesson: str) -> None:
        sql = f"SELECT survivor FROM lessons WHERE id = ?2 AND {_STALE}"
        self.recompute(self._db.column(sql, day_of(self._clock()), lesson))

    def recompute(self, survivors: Collection[str]) -> None:
        if not survivors:
            return
        self.revision += 1
        policy, today = self._policy.get(), day_of(self._clock())
        active_days: _ActiveDays = {}
        with self._db.transaction():
            for survivor in set(survivors):
                self._recompute(survivor, policy, today, active_days)

    def _recompute(self, survivor: str, policy: Policy, today: int, active_days: _ActiveDays) -> None:
        sql = "SELECT state, mark, superseded_by FROM lessons WHERE id = ?"
        state, mark, superseded_by = self._db.row(sql, survivor)
        strength = strength_on(self.life(survivor, active_days), policy, today)
        if superseded_by and state != "rejected":
            status = "superseded"
        else:
            status = tier(strength, policy, pinned=mark == "pin") if state == "active" else state
        self._db.run(
            "UPDATE lessons SET as_of = ?2, strength = ?3, status = iif(id = ?1, ?4, 'merged') WHERE survivor = ?1",
            *(survivor, today, strength, status),
        )
        if status != "archived":
            self._db.run("DELETE FROM archived_sightings WHERE lesson = ?", survivor)

    def life(self, survivor: str, active_days: _ActiveDays | None = None) -> Life:
        """All that decides the strength of a lesson and of those merged into it."""
        born, by_person, project = self._db.row(
            "SELECT min(born), max(by_person), max(iif(id = ?1, project, NULL)) FROM lessons WHERE survivor = ?1",
            survivor,
        )
        events = self._db.rows(
            f"SELECT min(day), action FROM events WHERE lesson IN ({GROUP_IDS}) GROUP BY action, conversation",
            survivor,
        )
        known = {} if active_days is None else active_days
        if project not in known:
            known[project] = self._active_days(project)
        return Life(born, bool(by_person), events, known[project])

    def _active_days(self, project: str | None) -> list[int]:
        if project is None:
            return self._db.column("SELECT DISTINCT day FROM active_days ORDER BY day")
        return self._db.column(
            "SELECT DISTINCT day FROM active_days WHERE project IN (SELECT value FROM json_each(?)) ORDER BY day",
            as_array(self._projects.spellings(project)),
        )

    def survivors_of(self, lessons: Iterable[str]) -> list[str]:
        """The lessons that events of these ids count for."""
        return self._db.column(
            """SELECT DISTINCT survivor FROM lessons WHERE id IN (
                   SELECT value FROM json_each(?1)
                   UNION ALL SELECT lesson FROM carried WHERE old IN (SELECT value FROM json_each(?1)))""",
            as_array(lessons),
        )

    def outdate(self, survivors: Collection[str]) -> None:
        if len(survivors) <= MAX_SETTLED_AT_ONCE:
            self.recompute(survivors)
        else:
            self._db.run(
                "UPDATE lessons SET as_of = NULL WHERE survivor IN (SELECT value FROM json_each(?)) AND as_of NOTNULL",
                as_array(survivors),
            )

    def outdate_project(self, project: str, day: int) -> None:
        """An agent worked there on that day, which counts for its lessons and for global ones."""
        self._db.run(
            """UPDATE lessons SET as_of = NULL
               WHERE as_of >= ?2 AND (project ISNULL OR project IN (SELECT value FROM json_each(?1)))""",
            *(as_array(self._projects.spellings(project)), day),
        )

    def outdate_all(self) -> None:
        self._db.run("UPDATE lessons SET as_of = NULL WHERE as_of NOTNULL")
