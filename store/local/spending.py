"""The calls and tokens that this device has spent on its model, by UTC day.

A call is written down before it is made, as failed and at its worst case, and corrected afterwards.
So one that a kill cuts short stays counted.
"""

from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path

import msgspec

from reflectd.config.files import write_atomically
from reflectd.store.days import DAY, Clock, day_of
from reflectd.store.db.database import Database
from reflectd.store.db.key_value import KeyValueStore

_BEHIND_SINCE = "spending.behind_since"
_ADD = """
    INSERT INTO spending VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE
    SET calls = calls + excluded.calls, failed = failed + excluded.failed, tokens = tokens + excluded.tokens
"""
_RAISE_TO = """
    INSERT INTO spending VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE
    SET calls = ?2, failed = ?3, tokens = ?4 WHERE ?2 > calls
"""


@dataclass(frozen=True)
class Spent:
    day: int
    calls: int = 0
    failed: int = 0
    tokens: int = 0


@dataclass(frozen=True)
class Reservation:
    day: int
    tokens: int


class Spending:
    def __init__(self, database: Database, key_values: KeyValueStore, clock: Clock) -> None:
        self._db = database
        self._key_values = key_values
        self._clock = clock
        self._copy: Path | None = None

    def keep_copy(self, path: Path) -> None:
        """Of the latest day, beside the database: losing that must not open the day's budget again."""
        self._copy = path
        with suppress(OSError, msgspec.DecodeError), self._db.bookkeeping():
            kept = msgspec.json.decode(path.read_bytes(), type=Spent)
            self._db.run(_RAISE_TO, *astuple(kept))

    def _write_copy(self) -> None:
        if self._copy and (latest := self._db.row("SELECT * FROM spending ORDER BY day DESC LIMIT 1")):
            write_atomically(self._copy, msgspec.json.encode(Spent(*latest)))

    def today(self) -> Spent:
        day = self._open_day()
        return Spent(*self._db.row("SELECT * FROM spending WHERE day = ?", day) or (day,))

    def recent(self, days: int) -> list[Spent]:
        """Oldest first and up to today, including the days when nothing was spent."""
        last = self._open_day()
        first = last - days + 1
        found = {row[0]: Spent(*row) for row in self._db.rows("SELECT * FROM spending WHERE day >= ?", first)}
        return [found.get(day, Spent(day)) for day in range(first, last + 1)]

    def reserve(self, tokens: int) -> Reservation:
        day = self._open_day()
        self._db.run(_ADD, day, 1, 1, tokens)
        self._write_copy()
        return Reservation(day, tokens)

    def settle(self, reservation: Reservation, tokens: int, *, succeeded: bool) -> None:
        self._db.run(
            "UPDATE spending SET tokens = tokens + ?, failed = failed - ? WHERE day = ?",
            tokens - reservation.tokens,
            succeeded,
            reservation.day,
        )
        self._write_copy()

    def _open_day(self) -> int:
        """A clock that is set back opens no new day until it has run for a whole one."""
        now = self._clock()
        today, latest = day_of(now), self._db.value("SELECT max(day) FROM spending")
        behind_since = self._key_values.get(_BEHIND_SINCE, float)
        if latest is None or latest <= today:
            if behind_since is not None:
                self._key_values.delete(_BEHIND_SINCE)
            return today
        if behind_since is None or now < behind_since:
            self._key_values.set(_BEHIND_SINCE, now)
        elif now - behind_since >= DAY:
            self._move_before(today)
            return today
        return int(latest)

    def _move_before(self, day: int) -> None:
        """The clock had been ahead, perhaps by years. Waiting for it to get there again would stop all learning."""
        with self._db.transaction():
            totals = self._db.row("SELECT sum(calls), sum(failed), sum(tokens) FROM spending WHERE day >= ?", day)
            self._db.run("DELETE FROM spending WHERE day >= ?", day)
            self._db.run(_ADD, day - 1, *totals)
            self._key_values.delete(_BEHIND_SINCE)
        self._write_copy()
