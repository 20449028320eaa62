"""OpenCode's SQLite database: version 1, version 2, and an upgraded one that holds both."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import quote

import apsw

from reflectd.daemon.history.conversation import Conversation, Entry, HistoryFormat, ReadCursor
from reflectd.daemon.history.decoding import decode, seconds
from reflectd.daemon.hosts.opencode.messages import MESSAGE, entries, git_project_id

BUSY_TIMEOUT_MS = 2000
SQLITE_MAGIC = b"SQLite format 3\0"
WAL_FLAG_OFFSET = 18
SESSION_COLUMNS = ("id", "project_id", "parent_id", "directory", "agent", "time_created", "time_updated")

# Version 2 comes last, so that it replaces a session that an upgrade left in both tables.
_SESSION_TABLES = {HistoryFormat.OPENCODE_1: "session", HistoryFormat.OPENCODE_2: "session_v2"}
# The session's own time does not move with every row, so the stamp also looks at the last one.
_LAST_ROW = {
    HistoryFormat.OPENCODE_1: """
        SELECT time_updated, id, (SELECT max(rowid) FROM part WHERE session_id = ?1)
        FROM message WHERE session_id = ?1 ORDER BY time_created DESC, id DESC LIMIT 1""",
    HistoryFormat.OPENCODE_2: """
        SELECT time_updated, seq FROM session_message WHERE session_id = ? ORDER BY seq DESC LIMIT 1""",
}
# JSON is fetched as bytes: invalid UTF-8 in a text value would end the whole query.
_FIRST_WITH_AGENT = {
    HistoryFormat.OPENCODE_1: """
        SELECT CAST(data AS BLOB) FROM message WHERE session_id = ? ORDER BY time_created, id LIMIT 1""",
    HistoryFormat.OPENCODE_2: """
        SELECT CAST(data AS BLOB) FROM session_message
        WHERE session_id = ? AND type = 'assistant' ORDER BY seq LIMIT 1""",
}
_MESSAGES = {
    HistoryFormat.OPENCODE_1: """
        SELECT id, '', CAST(time_created AS INTEGER), time_created, CAST(data AS BLOB) FROM message
        WHERE session_id = ? AND time_created >= ? ORDER BY time_created, id""",
    HistoryFormat.OPENCODE_2: """
        SELECT id, type, CAST(seq AS INTEGER), time_created, CAST(data AS BLOB) FROM session_message
        WHERE session_id = ? AND seq >= ? AND type IN ('user', 'assistant') ORDER BY seq""",
}
_PARTS = {
    HistoryFormat.OPENCODE_1: "SELECT CAST(data AS BLOB) FROM part WHERE message_id = ? ORDER BY id",
    HistoryFormat.OPENCODE_2: "SELECT CAST(data AS BLOB) FROM session_part WHERE message_id = ? ORDER BY ordinal",
}


def survey(path: str) -> list[Conversation] | None:
    """The database's conversations, or None if it is not OpenCode's."""
    with _opened(path) as database:
        layouts = [layout for layout, table in _SESSION_TABLES.items() if "directory" in _columns(database, table)]
        projects = {}
        if {"id", "worktree", "vcs"} <= _columns(database, "project"):
            projects = {row[0]: row[1:] for row in database.execute("SELECT id, worktree, vcs FROM project")}
        found = {}
        for layout in layouts:
            for session in _sessions(database, _SESSION_TABLES[layout]):
                checkout, vcs = projects.get(session.get("project_id"), (None, "git"))
                if conversation := _conversation(database, path, layout, session, checkout, bool(vcs)):
                    found[conversation.id] = conversation
    return list(found.values()) if layouts else None


def read(conversation: Conversation, cursor: ReadCursor) -> Iterator[Entry]:
    layout = conversation.layout
    with _opened(conversation.path) as database:
        check = f"{layout}:{os.stat(conversation.path).st_ino}"
        if cursor.check != check:
            cursor.rewind()
        has_parts = layout is HistoryFormat.OPENCODE_1 or bool(_columns(database, "session_part"))
        end = cursor.end
        for row in database.execute(_MESSAGES[layout], (conversation.id, cursor.start)):
            message_id, kind, position, created, data = row
            end = position + 1
            message = decode(MESSAGE, data or b"")
            if message is None:
                cursor.skip(position)
                continue
            message.type = kind
            parts = (part or b"" for (part,) in database.execute(_PARTS[layout], (message_id,))) if has_parts else ()
            yield from entries(message, parts, seconds(created, conversation.started_at), position, cursor)
        cursor.end, cursor.check = end, check


@contextmanager
def _opened(path: str) -> Iterator[apsw.Connection]:
    """A connection that creates no file beside the database, so a read-only folder works too."""
    path = os.path.realpath(path)
    before = os.stat(path)
    with open(path, "rb") as file:
        uses_wal = file.read(WAL_FLAG_OFFSET + 1)[WAL_FLAG_OFFSET:] == b"\2"
    has_log = os.path.exists(f"{path}-wal")
    # OpenCode keeps both side files while it runs. Without them there is nobody to share locks with,
    # and `mode=ro` alone would create them.
    unattended = uses_wal and not (has_log and os.path.exists(f"{path}-shm"))
    options = "" if not unattended else "&vfs=unix-none" if has_log else "&immutable=1"
    uri = f"file:{quote(os.fsencode(path))}?mode=ro{options}"
    with closing(apsw.Connection(uri, flags=apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI)) as database:
        database.set_busy_timeout(BUSY_TIMEOUT_MS)
        database.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        if unattended and has_log:
            database.pragma("locking_mode", "exclusive")  # keeps the log's index in memory
        yield database
    if unattended and os.stat(path).st_mtime_ns != before.st_mtime_ns:
        raise apsw.BusyError("it changed while it was being read")


def _columns(database: apsw.Connection, table: str) -> set[str]:
    return {name for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", (table,))}


def _sessions(database: apsw.Connection, table: str) -> Iterator[dict[str, Any]]:
    present = _columns(database, table)
    columns = [name for name in SESSION_COLUMNS if name in present]
    fields = ", ".join(name if name.startswith("time_") else f"CAST({name} AS BLOB)" for name in columns)
    for row in database.execute(f"SELECT {fields} FROM {table}"):
        values = (value.decode(errors="replace") if isinstance(value, bytes) else value for value in row)
        yield dict(zip(columns, values, strict=True))


def _conversation(
    database: apsw.Connection,
    path: str,
    layout: HistoryFormat,
    session: dict[str, Any],
    checkout: object,
    in_git: bool,
) -> Conversation | None:
    last = database.execute(_LAST_ROW[layout], (session["id"],)).fetchone()
    if last is None:
        return None
    first = decode(MESSAGE, database.execute(_FIRST_WITH_AGENT[layout], (session["id"],)).get or b"null")
    started_at = seconds(session.get("time_created"), 0)
    return Conversation(
        layout=layout,
        id=session["id"],
        path=path,
        stamp=repr((layout.value, session.get("time_updated"), *last)),
        started_at=started_at,
        updated_at=max(seconds(session.get("time_updated"), started_at), seconds(last[0], started_at)),
        directory=session["directory"] or "",
        parent=session.get("parent_id") or None,
        delegated=bool(session.get("parent_id")),
        agents=tuple(filter(None, (session.get("agent"), first.agent if first else None))),
        project_id=git_project_id(session.get("project_id")) if in_git else None,
        checkout=checkout if in_git and isinstance(checkout, str) else None,
    )
