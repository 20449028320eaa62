"""This device's record of the jobs that it ran."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import msgspec

from reflectd.store.days import Clock
from reflectd.store.db.database import Database

KEPT_PER_JOB = 100


class RunOutcome(StrEnum):
    RUNNING = "running"
    OK = "ok"
    NOTHING = "nothing"  # it worked, and there was nothing to do or to learn
    WAITING = "waiting"  # the day's model budget is spent, and work is left
    FAILED = "failed"
    INTERRUPTED = "interrupted"


@dataclass(frozen=True)
class Run:
    job: str
    started_at: float
    finished_at: float | None
    outcome: RunOutcome
    summary: dict[str, Any]


class JobRuns:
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

    def recent(self, limit: int) -> list[Run]:
        return self._select("ORDER BY id DESC LIMIT ?", limit)

    def last(self, job: str) -> Run | None:
        return next(iter(self._select("WHERE job = ? ORDER BY id DESC LIMIT 1", job)), None)

    def last_of_each(self) -> list[Run]:
        return self._select("WHERE id IN (SELECT max(id) FROM runs GROUP BY job) ORDER BY id DESC")

    def _select(self, clause: str, *parameters: object) -> list[Run]:
        rows = self._db.rows(f"SELECT job, started_at, finished_at, outcome, summary FROM runs {clause}", *parameters)
        return [
            Run(job, started, finished, RunOutcome(outcome), msgspec.json.decode(summary))
            for job, started, finished, outcome, summary in rows
        ]
