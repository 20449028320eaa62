"""The commands that this device stopped, what came of each, and the mistakes that were made despite a lesson."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from reflectd.store.days import Clock
from reflectd.store.db.database import Database
from reflectd.store.local.deliveries import Route


class Outcome(StrEnum):
    HEEDED = "heeded"
    OVERRIDDEN = "overridden"


class Stop(NamedTuple):
    lesson: str
    trigger: str
    command: str  # the program and subcommand that were stopped
    at: float
    outcome: str | None = None


class Attempt(NamedTuple):
    """A command in a transcript that was stopped, or that came soon after a stop."""

    at: float
    command: str
    stopped_for: Sequence[str]  # the lessons that the stop named
    is_new: bool  # not a copy of what has been read before, as in a fork


class StopCounts(NamedTuple):
    stopped: int = 0
    heeded: int = 0
    overridden: int = 0


COUNTS = ", ".join(["count(*)", *(f"count(*) FILTER (WHERE outcome = '{outcome}')" for outcome in Outcome)])


class Stops:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._db = database
        self._clock = clock

    def add(self, conversation: str, project: str, stop: Stop) -> None:
        self._db.run("INSERT OR IGNORE INTO stops VALUES (?, ?, ?, ?, ?, ?, ?)", conversation, *stop, project)

    def remove(self, conversation: str, at: float) -> None:
        self._db.run("DELETE FROM stops WHERE conversation = ? AND at = ?", conversation, at)

    def made_in(self, conversation: str) -> list[Stop]:
        sql = "SELECT lesson, trigger, command, at, outcome FROM stops WHERE conversation = ?"
        return [Stop(*row) for row in self._db.rows(sql, conversation)]

    def settle(self, conversation: str, stop: Stop, outcome: Outcome) -> None:
        sql = "UPDATE stops SET outcome = ? WHERE conversation = ? AND lesson = ? AND trigger = ?"
        self._db.run(sql, outcome, conversation, stop.lesson, stop.trigger)

    def counts(self, lesson: str, trigger: str) -> StopCounts:
        return StopCounts(
            *self._db.row(f"SELECT {COUNTS} FROM stops WHERE lesson = ? AND trigger = ?", lesson, trigger)
        )

    def note_recurrence(self, conversation: str, lesson: str, at: float | None = None) -> None:
        """The lesson's mistake was made, or its correction typed. That counts only if it had been given by then.

        A transcript dates a failure by its retry, so with `at`, a lesson that was given for that failure came too late.
        """
        self._db.run(
            """INSERT OR IGNORE INTO recurrences SELECT conversation, lesson, ?3, project FROM delivery_log
               WHERE conversation = ?1 AND lesson = ?2 AND at < ?3 AND route NOT IN (?4, ?5) LIMIT 1""",
            *(conversation, lesson, at or self._clock(), Route.LEARNED, Route.FAILURE if at else Route.LEARNED),
        )
