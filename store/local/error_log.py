"""Where every failure on this device lands until a person has seen it."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Literal

import msgspec

from reflectd.config.replies.status import ErrorJson
from reflectd.store.days import DAY, Clock, iso_time
from reflectd.store.db.database import Database, as_array
from reflectd.store.redaction import redact

MAX_ERRORS = 200
MAX_MESSAGE_CHARS = 500
MAX_CONTEXT_KEYS = 20

Severity = Literal["error", "warn", "info"]


def _safe(text: str) -> str:
    return redact(text)[:MAX_MESSAGE_CHARS]


class ErrorLog:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._db = database
        self._clock = clock

    def append(
        self,
        source: str,
        kind: str,
        message: str,
        severity: Severity = "error",
        context: Mapping[str, object] | None = None,
    ) -> str:
        """A repeat within a day of the last one counts up in place. Gives the error's id."""
        digest = hashlib.sha1(f"{source}|{kind}|{message}".encode(errors="replace"), usedforsecurity=False)
        error, now = f"err-{digest.hexdigest()[:6]}", self._clock()
        with self._db.transaction():
            if not self._db.run(
                """UPDATE errors SET count = count + 1, at = ?2, acked = false
                   WHERE number = (SELECT max(number) FROM errors WHERE id = ?1) AND abs(?2 - at) < ?3""",
                *(error, now, DAY),
            ):
                self._db.run(
                    "INSERT INTO errors VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, 1, false)",
                    *(
                        error,
                        now,
                        severity,
                        _safe(source),
                        _safe(kind),
                        _safe(message),
                        _context(context or {}),
                    ),
                )
                sql = "DELETE FROM errors WHERE number NOT IN (SELECT number FROM errors ORDER BY number DESC LIMIT ?)"
                self._db.run(sql, MAX_ERRORS)
        return error

    def all(self) -> list[ErrorJson]:
        """Newest first."""
        rows = self._db.rows(
            """SELECT id, at, severity, source, kind, message, context, count, acked
               FROM errors ORDER BY number DESC"""
        )
        return [
            ErrorJson(
                id=error,
                ts=iso_time(at),
                severity=severity,
                source=source,
                kind=kind,
                message=message,
                context=msgspec.json.decode(context),
                count=count,
                acked=bool(acked),
            )
            for error, at, severity, source, kind, message, context, count, acked in rows
        ]

    def unacknowledged(self) -> int:
        return int(self._db.value("SELECT count(*) FROM errors WHERE NOT acked"))

    def acknowledge(self, errors: Sequence[str] = ()) -> int:
        """Those with these ids; with none, all."""
        return self._db.run(
            "UPDATE errors SET acked = true WHERE NOT acked AND (?2 OR id IN (SELECT value FROM json_each(?1)))",
            *(as_array(errors), not errors),
        )


def _context(context: Mapping[str, object]) -> str:
    kept = {}
    for key, value in list(context.items())[:MAX_CONTEXT_KEYS]:
        # With its key, since "password" is what gives a plain value away.
        pair = f"{key}={value}"
        is_plain = isinstance(value, int | float | None) and redact(pair) == pair
        kept[_safe(key)] = value if is_plain else _safe(pair).removeprefix(f"{key}=")
    return msgspec.json.encode(kept).decode()
