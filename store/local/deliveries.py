"""This device's notes on what its agents were given. The events that matter for strength are in `usage`."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from reflectd.store.days import DAY, Clock
from reflectd.store.db.database import Database
from reflectd.store.model.events import Action

KEPT_DAYS = 400
# A transcript dates a call by the start of the model's step, so the call itself comes a little later.
CALL_BEFORE_S, CALL_AFTER_S = 30, 600


class Route(StrEnum):
    OPENING = "opening"
    SHARED_FILE = "shared_file"
    PROMPT = "prompt"
    PATH = "path"  # the conversation began to work under the lesson's path
    FAILURE = "failure"
    STOP = "stop"
    WARNING = "warning"
    TOOL = "tool"  # the agent asked for it
    PLUGIN = "plugin"  # another program gave it, and said so
    LEARNED = "learned"  # the conversation has just taught it


class Delivery(NamedTuple):
    lesson: str
    score: float | None = None
    trigger: str | None = None


class Deliveries:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._db = database
        self._clock = clock

    def add(self, conversation: str, lessons: Iterable[str], *, read: bool = False) -> None:
        self._db.run_many(
            """INSERT INTO deliveries VALUES (?1, ?2, ?3, true, ?4) ON CONFLICT DO UPDATE
               SET in_context = true, owes_reminder = coalesce(owes_reminder, ?4)""",
            [(conversation, lesson, self._clock(), read or None) for lesson in lessons],
        )

    def log(self, route: Route, conversation: str, project: str | None, given: Iterable[Delivery]) -> None:
        rows = [(self._clock(), conversation, project or "", route, *each) for each in given]
        self._db.run_many("INSERT INTO delivery_log VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def unlog(self, route: Route, conversation: str, since: float) -> None:
        """What turned out not to have arrived."""
        sql = "DELETE FROM delivery_log WHERE conversation = ? AND route = ? AND at >= ? RETURNING lesson"
        for lesson in self._db.column(sql, conversation, route, since):
            sql = """DELETE FROM deliveries WHERE conversation = ?1 AND lesson = ?2
                     AND NOT EXISTS (SELECT 1 FROM delivery_log WHERE conversation = ?1 AND lesson = ?2)"""
            self._db.run(sql, conversation, lesson)

    def triggered(self, conversation: str) -> set[tuple[str, str]]:
        """Each lesson that a trigger brought, with that trigger."""
        sql = "SELECT lesson, trigger FROM delivery_log WHERE conversation = ? AND trigger NOTNULL"
        return set(self._db.rows(sql, conversation))

    def given(self, conversation: str) -> list[str]:
        return self._db.column("SELECT lesson FROM deliveries WHERE conversation = ?", conversation)

    def in_context(self, conversation: str) -> set[str]:
        return set(self._db.column("SELECT lesson FROM deliveries WHERE conversation = ? AND in_context", conversation))

    def clear_context(self, conversation: str) -> None:
        self._db.run("UPDATE deliveries SET in_context = false WHERE conversation = ?", conversation)

    def clear_opening(self, conversation: str) -> None:
        self._db.run(
            """UPDATE deliveries SET in_context = false WHERE conversation = ?1
               AND lesson IN (SELECT lesson FROM delivery_log WHERE conversation = ?1 AND route = ?2)""",
            *(conversation, Route.OPENING),
        )

    def take_reminders(self, conversation: str) -> list[str]:
        """The lessons that it read, each given out only once."""
        sql = "UPDATE deliveries SET owes_reminder = false WHERE conversation = ? AND owes_reminder RETURNING lesson"
        return self._db.column(sql, conversation)

    def note_live_verdict(self, lesson: str, action: Action, conversation: str, at: float | None = None) -> None:
        """With `at`, one that a transcript has already claimed."""
        sql = "INSERT INTO live_verdicts VALUES (?, ?, ?, ?, ?)"
        self._db.run(sql, lesson, action, at or self._clock(), conversation, conversation if at else None)

    def has_live_verdict(self, lesson: str, action: Action, day: int) -> bool:
        sql = "SELECT 1 FROM live_verdicts WHERE lesson = ? AND action = ? AND at >= ? AND at < ?"
        return bool(self._db.value(sql, lesson, action, day * DAY, (day + 1) * DAY))

    def claim_live_verdict(self, lesson: str, action: Action, conversation: str, at: float) -> bool:
        """Whether a verdict in a transcript is one that already came live, perhaps under another conversation id."""
        return bool(
            self._db.run(
                """UPDATE live_verdicts SET claimed_by = ?3 WHERE rowid = (
                       SELECT rowid FROM live_verdicts WHERE lesson = ?1 AND action = ?2
                       AND (?3 IN (conversation, claimed_by) OR claimed_by ISNULL AND at BETWEEN ?4 - ?5 AND ?4 + ?6)
                       ORDER BY ?3 IN (conversation, coalesce(claimed_by, '')) DESC, abs(at - ?4) LIMIT 1)""",
                *(lesson, action, conversation, at, CALL_BEFORE_S, CALL_AFTER_S),
            )
        )

    def note_recall(self, over_floor: int | None, returned: int, degraded: bool, characters: int = 0) -> None:
        sql = "INSERT INTO recalls VALUES (?, ?, ?, ?, ?)"
        with self._db.bookkeeping():
            self._db.run(sql, self._clock(), over_floor, returned, degraded, characters)

    def expire(self) -> None:
        for table in ("deliveries", "delivery_log", "stops", "recurrences", "live_verdicts", "recalls"):
            self._db.run(f"DELETE FROM {table} WHERE at < ?", self._clock() - KEPT_DAYS * DAY)
