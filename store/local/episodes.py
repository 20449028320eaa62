"""Episodes: redacted digests of conversations, kept on this device for extractors that come later."""

from dataclasses import dataclass

from reflectd.store.days import DAY, Clock
from reflectd.store.db.database import Database
from reflectd.store.model import ids

KEEP_DAYS = 180
COLUMNS = "id, conversation, host, project, started_at, ended_at, text"


@dataclass(frozen=True, slots=True)
class Episode:
    id: int  # never used again
    conversation: str
    host: str
    project: str | None
    started_at: float
    ended_at: float
    text: str


class Episodes:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._db = database
        self._clock = clock

    def add(
        self, conversation: str, host: str, project: str | None, started_at: float, ended_at: float, text: str
    ) -> int:
        episode: int = self._db.value(
            """INSERT INTO episodes
               (conversation, conversation_key, host, project, started_at, ended_at, stored_at, text)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING id""",
            *(conversation, ids.conversation_key(conversation), host, project),
            *(started_at, ended_at, self._clock(), text),
        )
        # What a model has read is not paid for again because its episode was made anew.
        self._db.run(
            """INSERT INTO episode_progress (episode, extractor, is_finished, tried_at)
               SELECT ?, extractor, true, ? FROM extracted_until WHERE conversation = ? AND until >= ?""",
            *(episode, self._clock(), conversation, started_at),
        )
        return episode

    def of(self, conversation: str) -> list[Episode]:
        sql = f"SELECT {COLUMNS} FROM episodes WHERE conversation_key = ? ORDER BY started_at, id"
        return [Episode(*row) for row in self._db.rows(sql, ids.conversation_key(conversation))]

    def rewrite(self, episode: int, text: str) -> None:
        self._db.run("UPDATE episodes SET text = ? WHERE id = ?", text, episode)

    def outdate_all(self) -> None:
        """Each stays until its conversation is read again, which one whose transcript has gone never is."""
        self._db.run("UPDATE episodes SET is_outdated = true")
        self._db.run(
            """REPLACE INTO extracted_until SELECT conversation, extractor, max(ended_at)
               FROM episodes JOIN episode_progress ON episode = id WHERE is_finished GROUP BY 1, 2"""
        )

    def outdated_since(self) -> dict[str, float]:
        """When the outdated episodes of each conversation begin."""
        return dict(self._db.rows("SELECT conversation, min(started_at) FROM episodes WHERE is_outdated GROUP BY 1"))

    def drop_outdated(self, conversation: str) -> None:
        sql = "DELETE FROM episodes WHERE conversation_key = ? AND is_outdated"
        self._db.run(sql, ids.conversation_key(conversation))

    def after(self, episode: int, limit: int) -> list[Episode]:
        """The next ones, in the order in which they were stored."""
        sql = f"SELECT {COLUMNS} FROM episodes WHERE id > ? ORDER BY id LIMIT ?"
        return [Episode(*row) for row in self._db.rows(sql, episode, limit)]

    def holds(self, episode: int) -> bool:
        return bool(self._db.value("SELECT 1 FROM episodes WHERE id = ?", episode))

    def expire(self, now: float) -> int:
        """Delete those that were stored too long ago, and give their number."""
        return self._db.run("DELETE FROM episodes WHERE stored_at < ?", now - KEEP_DAYS * DAY)
