"""This device's record of the jobs that it ran."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import msgspec

from reflectd.store.database import Database
from reflectd.store.days import Clock

KEPT_PER_JOB = 100


class RunOutcome(StrEnum):
    RUNNING = "running"
    OK = "ok"
    NOTHING = "nothing"  # it worked, and there was nothing to do or to learn
    FAILED = "failed"
    INTERRUPTED = "interrupted"


@dataclass(frozen=True)
class Run:
    job: str
    started_at: float
    finished_at: float | None
    outcome: RunOutcome
    summary: dict[str, Any]


class Runs:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._db = database
        self._clock = clock

    def start(self, job: str) -> int:
        with self._db.transaction():
            self._db.run(
                """DELETE FROM runs WHERE job = ?1
                   AND id <= (SELECT id FROM runs WHERE job = ?1 ORDER BY id DESC LIMIT 1 OFFSET ?2)""",
                *(job, KEPT_PER_JOB),
            )
            sql = "INSERT INTO runs VALUES (NULL, ?, ?, NULL, ?, '{}') RETURNING id"
            return int(self._db.value(sql, job, self._clock(), RunOutcome.RUNNING))

    def finish(self, run: int, outcome: RunOutcome, summary: dict[str, Any]) -> None:
        self._db.run(
            "UPDATE runs SET finished_at = ?, outcome = ?, summary = ? WHERE id = ?",
            *(self._clock(), outcome, msgspec.json.encode(summary).decode(), run),
        )

    def close_interrupted(self) -> None:
        self._db.run("UPDATE runs SET outcome = ? WHERE outcome = ?", RunOutcome.INTERRUPTED, RunOutcome.RUNNING)

    def recent(self, limit: int, job: str | None = None) -> list[Run]:
        """Newest first."""
        rows = self._db.rows(
            """SELECT job, started_at, finished_at, outcome, summary FROM runs
               WHERE ?2 ISNULL OR job = ?2 ORDER BY id DESC LIMIT ?1""",
            *(limit, job),
        )
        return [
            Run(name, started, finished, RunOutcome(outcome), msgspec.json.decode(summary))
            for name, started, finished, outcome, summary in rows
        ]

    def last(self, job: str) -> Run | None:
        return next(iter(self.recent(1, job)), None)
