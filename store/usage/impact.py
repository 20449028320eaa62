"""Counting what was stopped and what recurs. The scans take a reader's connection, and belong in a thread."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from reflectd.store.days import DAY, day_of
from reflectd.store.db.database import Database, as_array
from reflectd.store.local.deliveries import Route
from reflectd.store.local.stops import COUNTS, StopCounts

# ?1 is a time and ?2 the ids of a project, or null for all.
_SINCE = "t.at >= ?1 AND (?2 ISNULL OR t.project IN (SELECT value FROM json_each(?2)))"
_BY_SURVIVOR = f"AS t JOIN lessons ON lessons.id = t.lesson WHERE {_SINCE}"


class Repeat(NamedTuple):
    days: list[int]  # one for each conversation, in order
    lesson: str | None
    sighting: str | None = None  # the detail of one, where there is no lesson
    project: str | None = None  # likewise

    @property
    def conversations(self) -> int:
        return len(self.days)


@dataclass
class Effect:
    delivered: int = 0  # to so many conversations
    stopped: int = 0
    heeded: int = 0
    recurred: int = 0


@dataclass
class Impact:
    stops: StopCounts
    repeats: list[Repeat]
    lessons: defaultdict[str, Effect] = field(default_factory=lambda: defaultdict(Effect))
    stopped_by_day: dict[int, int] = field(default_factory=dict)

    @property
    def repeated_by_day(self) -> Counter[int]:
        """The first time that a mistake was made is no repeat."""
        return Counter(day for repeat in self.repeats for day in repeat.days[1:])


def count_stops(database: Database, since: float = 0, projects: list[str] | None = None) -> StopCounts:
    """A command that met several triggers was stopped once, and "overridden" sorts after "heeded"."""
    commands = f"SELECT max(outcome) AS outcome FROM stops AS t WHERE {_SINCE} GROUP BY conversation, at"
    return StopCounts(*database.row(f"SELECT {COUNTS} FROM ({commands})", since, projects and as_array(projects)))


def count_impact(database: Database, since: float, projects: list[str] | None) -> Impact:
    window = since, as_array(projects) if projects else None
    impact = Impact(count_stops(database, since, projects), _repeats(database, *window))
    sql = f"SELECT survivor, count(DISTINCT conversation) FROM delivery_log {_BY_SURVIVOR} AND route != ?3 GROUP BY 1"
    for lesson, count in database.rows(sql, *window, Route.LEARNED):
        impact.lessons[lesson].delivered = count
    commands = f"SELECT survivor, max(outcome) AS outcome FROM stops {_BY_SURVIVOR} GROUP BY 1, conversation, t.at"
    for lesson, stopped, heeded, _ in database.rows(f"SELECT survivor, {COUNTS} FROM ({commands}) GROUP BY 1", *window):
        impact.lessons[lesson].stopped, impact.lessons[lesson].heeded = stopped, heeded
    sql = f"SELECT survivor, count(DISTINCT conversation) FROM recurrences {_BY_SURVIVOR} GROUP BY 1"
    for lesson, count in database.rows(sql, *window):
        impact.lessons[lesson].recurred = count
    commands = f"SELECT DISTINCT conversation, at FROM stops AS t WHERE {_SINCE}"
    sql = f"SELECT CAST(at / {DAY} AS INTEGER), count(*) FROM ({commands}) GROUP BY 1"
    impact.stopped_by_day = dict(database.rows(sql, *window))
    return impact


def _repeats(database: Database, since: float, projects: str | None) -> list[Repeat]:
    """What came up in two conversations or more. Lessons count those of every machine."""
    # A learner takes back what turns out to be a script's, and a superseded lesson is no longer wanted.
    learned = database.rows(
        """SELECT json_group_array(day), survivor FROM (
           SELECT min(day) AS day, own.survivor FROM events INDEXED BY events_by_teacher
           JOIN lessons AS own ON own.id = lower(hex(lesson)) JOIN lessons AS kept ON kept.id = own.survivor
           WHERE action = 0 AND day >= ?1
           AND kept.status != 'superseded' AND (kept.status != 'rejected' OR kept.touched)
           AND (?2 ISNULL OR lower(hex(events.project)) IN (SELECT value FROM json_each(?2)))
           GROUP BY 2, conversation) GROUP BY 2 HAVING count(*) > 1""",
        *(day_of(since), projects),
    )
    unlearned = database.rows(
        f"""SELECT json_group_array(CAST(at / {DAY} AS INTEGER)), NULL, max(detail), project
            FROM sightings AS t WHERE kind = 'failure' AND {_SINCE}
            GROUP BY signature, project HAVING count(*) > 1 AND max(lesson IN (SELECT id FROM lessons)) IS NOT 1""",
        *(since, projects),
    )
    repeats = (Repeat(sorted(msgspec.json.decode(days)), *rest) for days, *rest in learned + unlearned)
    return sorted(repeats, key=lambda each: (-each.conversations, each.lesson or ""))
