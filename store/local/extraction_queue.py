"""The queue of episodes that wait for a model. It is local, holds no text, and loses an episode's row with it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from reflectd.store.days import Clock, day_of
from reflectd.store.db.database import Database, as_array
from reflectd.store.local.episodes import COLUMNS, Episode
from reflectd.store.model import ids

MAX_FAILURES = 3
# Nobody is to blame for a call without an answer, but so many of them let the other conversations go first.
STALLS_PER_TURN = 3

_JOINED = "episodes LEFT JOIN episode_progress ON episode = id AND extractor = ?1"
_UNFINISHED = "is_finished IS NOT true"
_LISTED = "IN (SELECT value FROM json_each(?2))"


@dataclass(frozen=True, slots=True)
class Task:
    episode: Episode
    read_chars: int
    is_reread: bool


class Queued(NamedTuple):
    """A conversation with unfinished episodes."""

    conversation: str
    project: str | None
    episodes: int
    chars: int
    failures: int
    tried_at: float
    started_at: float
    stored_at: float
    turns_lost: int  # to calls that got no answer

    @property
    def is_set_aside(self) -> bool:
        return self.failures >= MAX_FAILURES


class Origin(NamedTuple):
    conversation: str
    project: str | None


class EpisodeQueue:
    def __init__(self, database: Database, clock: Clock, extractor: str) -> None:
        self._db = database
        self._clock = clock
        self._extractor = extractor

    def conversations(self) -> list[Queued]:
        """Newest first, and rescans last."""
        sql = f"""SELECT conversation, project, count(*), sum(length(text) - coalesce(read_chars, 0)),
                         sum(coalesce(failures, 0)), max(coalesce(tried_at, 0)), min(started_at), min(stored_at),
                         sum(coalesce(stalls, 0)) / ?2 AS turns_lost
                  FROM {_JOINED} WHERE {_UNFINISHED} GROUP BY conversation, project
                  ORDER BY turns_lost, min(coalesce(is_reread, 0)), max(ended_at) DESC, max(id)"""
        return [Queued(*row) for row in self._db.rows(sql, self._extractor, STALLS_PER_TURN)]

    def tasks_in(self, queued: Queued) -> list[Task]:
        """A conversation that changed its directory is queued once for each of its projects."""
        rows = self._db.rows(
            f"""SELECT coalesce(read_chars, 0), is_reread, {COLUMNS} FROM {_JOINED}
                WHERE conversation_key = ?2 AND project IS ?3 AND {_UNFINISHED} ORDER BY started_at, id""",
            *(self._extractor, ids.conversation_key(queued.conversation), queued.project),
        )
        return [Task(Episode(*row[2:]), row[0], bool(row[1])) for row in rows]

    def finished(self, projects: Iterable[str], limit: int) -> list[Episode]:
        """The latest episodes of these projects that have been read."""
        sql = f"SELECT {COLUMNS} FROM {_JOINED} WHERE project {_LISTED} AND is_finished ORDER BY ended_at DESC LIMIT ?3"
        return [Episode(*row) for row in self._db.rows(sql, self._extractor, as_array(projects), limit)]

    def last_finished(self, projects: Iterable[str]) -> float:
        """When an episode of these projects was last read; 0 if never."""
        sql = f"SELECT max(tried_at) FROM {_JOINED} WHERE project {_LISTED} AND is_finished"
        return float(self._db.value(sql, self._extractor, as_array(projects)) or 0)

    def latest(self, queued: Iterable[Queued], limit: int) -> list[Episode]:
        """The newest unfinished episodes of these, without any that failed too often."""
        sql = f"""SELECT {COLUMNS} FROM {_JOINED}
                  WHERE coalesce(project, '') || conversation {_LISTED} AND {_UNFINISHED} AND coalesce(failures, 0) < ?3
                  ORDER BY ended_at DESC, id DESC LIMIT ?4"""
        keys = as_array(f"{each.project or ''}{each.conversation}" for each in queued)
        rows = self._db.rows(sql, self._extractor, keys, MAX_FAILURES, limit)
        return [Episode(*row) for row in rows]

    def advance(self, episode: int, read_chars: int) -> None:
        self._update(episode, "read_chars = ?4, stalls = 0", read_chars)

    def finish(self, episode: int) -> None:
        self._update(episode, "is_finished = true, failures = 0, stalls = 0")

    def fail(self, episode: int) -> int:
        """Gives the number of its failures so far."""
        return self._update(episode, "failures = failures + 1")

    def stall(self, episode: int) -> None:
        self._update(episode, "stalls = stalls + 1")

    def _update(self, episode: int, changes: str, *values: object) -> int:
        with self._db.transaction():
            self._db.run(
                "INSERT OR IGNORE INTO episode_progress (episode, extractor) SELECT id, ?1 FROM episodes WHERE id = ?2",
                *(self._extractor, episode),
            )
            sql = f"""UPDATE episode_progress SET tried_at = ?3, {changes}
                      WHERE extractor = ?1 AND episode = ?2 RETURNING failures"""
            return int(self._db.value(sql, self._extractor, episode, self._clock(), *values) or 0)

    def pardon(self, conversations: Iterable[str]) -> None:
        """Give these all their tries again."""
        self._db.run(
            f"""UPDATE episode_progress SET failures = 0, stalls = 0
                WHERE extractor = ?1 AND episode IN (SELECT id FROM episodes WHERE conversation {_LISTED})""",
            *(self._extractor, as_array(conversations)),
        )

    def untouched_since(self, moment: float) -> list[Origin]:
        """Finished or set aside before then. Those set aside come first, then those that have rested longest."""
        sql = f"""SELECT conversation, project FROM {_JOINED} GROUP BY conversation
                  HAVING max(tried_at) < ?2 AND (sum({_UNFINISHED}) = 0 OR sum(failures) >= ?3)
                  ORDER BY sum(failures) DESC, max(tried_at)"""
        return [Origin(*row) for row in self._db.rows(sql, self._extractor, moment, MAX_FAILURES)]

    def rescans_today(self) -> int:
        sql = f"SELECT count(DISTINCT conversation) FROM {_JOINED} WHERE rescan_day = ?2"
        return int(self._db.value(sql, self._extractor, day_of(self._clock())))

    def rescan(self, conversations: Iterable[str]) -> None:
        self._db.run(
            f"""UPDATE episode_progress SET is_reread = is_reread OR is_finished OR read_chars > 0, is_finished = false,
                read_chars = 0, failures = 0, stalls = 0, rescan_day = ?3
                WHERE extractor = ?1 AND episode IN (SELECT id FROM episodes WHERE conversation {_LISTED})""",
            *(self._extractor, as_array(conversations), day_of(self._clock())),
        )


class Provenance:
    """What ties files, conversations and lessons together."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def headers_in(self, paths: Iterable[str]) -> list[bytes]:
        sql = "SELECT header FROM conversations WHERE path IN (SELECT value FROM json_each(?))"
        return self._db.column(sql, as_array(paths))

    def lessons_by(self, method: str) -> list[str]:
        """Newest first."""
        sql = """SELECT id FROM lessons JOIN lesson_content USING (number)
                 WHERE content ->> 'method' = ? ORDER BY created DESC"""
        return self._db.column(sql, method)
