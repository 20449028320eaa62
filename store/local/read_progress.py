"""How far this device has read its agents' history. Local, and free of what was said."""

from collections.abc import Iterable
from typing import NamedTuple

from reflectd.store.db.database import Database, as_array


class SourceState(NamedTuple):
    stamp: str
    is_history: bool


class Progress(NamedTuple):
    stamp: str
    cursor: bytes
    read_at: float


class ReadProgress:
    """Headers, bookmarks and projects are encoded by the readers, and opaque here."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def sources(self) -> dict[str, SourceState]:
        """The files in which nothing was left to read, by path."""
        rows = self._database.rows("SELECT path, stamp, is_history FROM sources")
        return {path: SourceState(stamp, bool(is_history)) for path, stamp, is_history in rows}

    def finish_source(self, path: str, state: SourceState) -> None:
        self._database.run("REPLACE INTO sources VALUES (?, ?, ?)", path, *state)

    def drop_sources(self, paths: Iterable[str]) -> None:
        listed = as_array(paths)
        with self._database.transaction():
            self._database.run("DELETE FROM sources WHERE path IN (SELECT value FROM json_each(?))", listed)
            self._database.run("DELETE FROM conversations WHERE path IN (SELECT value FROM json_each(?))", listed)

    def header(self, conversation: str) -> bytes | None:
        header: bytes | None = self._database.value("SELECT header FROM conversations WHERE id = ?", conversation)
        return header

    def progress(self, path: str, conversation: str) -> Progress | None:
        row = self._database.row(
            "SELECT stamp, bookmark, read_at FROM conversations WHERE path = ? AND id = ? AND stamp IS NOT NULL",
            path,
            conversation,
        )
        return Progress(*row) if row else None

    def note(self, path: str, conversation: str, header: bytes) -> None:
        """Keep a conversation's header, read or not, for the sake of its descendants."""
        self._database.run(
            "INSERT INTO conversations (path, id, header) VALUES (?, ?, ?)"
            " ON CONFLICT DO UPDATE SET header = excluded.header",
            path,
            conversation,
            header,
        )

    def advance(self, path: str, conversation: str, header: bytes, progress: Progress) -> None:
        self._database.run(
            "REPLACE INTO conversations VALUES (?, ?, ?, ?, ?, ?)", path, conversation, header, *progress
        )

    def seen(self, keys: Iterable[int]) -> set[int]:
        """Those of the turns that have been learned from, in any conversation."""
        query = "SELECT key FROM seen_turns WHERE key IN (SELECT value FROM json_each(?))"
        return set(self._database.column(query, as_array(keys)))

    def mark_seen(self, keys: Iterable[int]) -> None:
        self._database.run("INSERT OR IGNORE INTO seen_turns SELECT value FROM json_each(?)", as_array(keys))

    def start_over(self) -> None:
        """Make every conversation unread. Their headers stay."""
        for sql in ("DELETE FROM seen_turns", "DELETE FROM sources", "UPDATE conversations SET stamp = NULL"):
            self._database.run(sql)

    def directories(self) -> dict[str, bytes]:
        """The project that each directory last showed."""
        return dict(self._database.rows("SELECT directory, project FROM directories"))

    def directory(self, directory: str) -> bytes | None:
        project: bytes | None = self._database.value("SELECT project FROM directories WHERE directory = ?", directory)
        return project

    def remember_directory(self, directory: str, project: bytes) -> None:
        self._database.run("REPLACE INTO directories VALUES (?, ?)", directory, project)

    def last_stated(self, lesson: str) -> float:
        """The time of the latest evidence that this device has read for a lesson; 0 if none."""
        return float(self._database.value("SELECT at FROM statements WHERE lesson = ?", lesson) or 0)

    def note_statement(self, lesson: str, at: float) -> None:
        self._database.run(
            "INSERT INTO statements VALUES (?, ?) ON CONFLICT DO UPDATE SET at = max(at, excluded.at)",
            lesson,
            at,
        )
