"""Counting usage. It scans the events, so it takes a reader's connection and belongs in a thread."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from itertools import groupby
from operator import itemgetter
from typing import Any

from reflectd.store.days import DAY
from reflectd.store.db.database import Database
from reflectd.store.model.events import Action

_EVENTS = """
    WITH owners (raw, survivor) AS (
        SELECT unhex(id), survivor FROM lessons
        UNION ALL SELECT unhex(old), survivor FROM carried JOIN lessons ON id = lesson)
    SELECT survivor, action, conversation, min(day), lower(hex(device)), lower(hex(project))
    FROM owners CROSS JOIN events ON lesson = raw
    WHERE day <= ?2 AND action <= ?4 AND (day >= ?1 OR action = ?3)
    GROUP BY survivor, action, conversation ORDER BY survivor, action, conversation"""


@dataclass
class Tally:
    actions: Counter[int] = field(default_factory=Counter)  # LEARNED counts reoccurrences only
    read_and_judged: int = 0
    injected_and_judged: int = 0

    def add(self, action: int, is_judged: bool) -> None:
        self.actions[action] += 1
        self.read_and_judged += is_judged and action == Action.RETRIEVE
        self.injected_and_judged += is_judged and action == Action.INJECT


@dataclass
class Statistics:
    matches: int
    matches_with_lessons: int
    degraded_matches: int
    lessons_over_floor: int
    characters_injected: int
    _: KW_ONLY
    total: Tally = field(default_factory=Tally)
    by_project: defaultdict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))  # "" is no project
    by_device: defaultdict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    by_day: defaultdict[int, Tally] = field(default_factory=lambda: defaultdict(Tally))


def count_usage(database: Database, first_day: int, last_day: int) -> Statistics:
    recalls = database.row(
        """SELECT count(over_floor), total(over_floor NOTNULL AND returned), total(degraded), total(over_floor),
           total(characters) FROM recalls WHERE at >= ?""",
        first_day * DAY,
    )
    statistics = Statistics(*map(int, recalls))
    aliases = dict(database.rows("SELECT project, canonical FROM aliases"))
    events = database.connection.execute(_EVENTS, (first_day, last_day, Action.LEARNED, max(Action)))
    # A lesson at a time, so that memory does not grow with the period.
    for _, rows in groupby(events, itemgetter(0)):
        _count_lesson(statistics, list(rows), first_day, aliases)
    return statistics


def _count_lesson(statistics: Statistics, events: list[Any], first_day: int, aliases: Mapping[str, str]) -> None:
    judged = {row[2] for row in events if row[1] in (Action.USEFUL, Action.NOT_USEFUL)}
    first_learned = min((row for row in events if row[1] == Action.LEARNED), key=itemgetter(3), default=None)
    for row in events:
        _, action, conversation, day, device, project = row
        if row is not first_learned and day >= first_day:
            project_tally = statistics.by_project[aliases.get(project, project)]
            for tally in (statistics.total, project_tally, statistics.by_device[device], statistics.by_day[day]):
                tally.add(action, conversation in judged)
