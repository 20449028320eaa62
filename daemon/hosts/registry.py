"""Choosing a reader by a file's shape, whatever its name."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice

import apsw
import msgspec
import zstandard

from reflectd.config.errors import ReflectdError
from reflectd.daemon.history.conversation import Conversation, Entry, HistoryFormat, ReadCursor, Role
from reflectd.daemon.history.discovery import stamp_of, unreadable
from reflectd.daemon.history.jsonl import opening_rows
from reflectd.daemon.hosts.claude_code import transcripts as claude_code
from reflectd.daemon.hosts.codex import transcripts as codex
from reflectd.daemon.hosts.opencode import database, json_files

HEAD_BYTES = 256
SHAPE_ROWS = 20
# What only Claude Code writes, in files where nobody ever typed a prompt.
BOOKKEEPING = ("summary", "file-history-snapshot")

_READERS: dict[HistoryFormat, Callable[[Conversation, ReadCursor], Iterator[Entry]]] = {
    HistoryFormat.CLAUDE_CODE: claude_code.read,
    HistoryFormat.CODEX: codex.read,
    HistoryFormat.OPENCODE_1: database.read,
    HistoryFormat.OPENCODE_2: database.read,
    HistoryFormat.OPENCODE_FOLDERS: json_files.read_folders,
    HistoryFormat.OPENCODE_EXPORT: json_files.read_export,
}


class _Shape(msgspec.Struct, rename="camel"):
    type: str
    session_id: object = None
    payload: object = None


_SHAPE = msgspec.json.Decoder(_Shape)


def survey(path: str) -> list[Conversation] | None:
    """The conversations in a file, or None if it is no host's history."""
    with _naming(path):
        stamp, modified = stamp_of(path), os.path.getmtime(path)
        with open(path, "rb") as file:
            head = file.read(HEAD_BYTES)
        if head.startswith(database.SQLITE_MAGIC):
            return database.survey(path)
        for row in islice(opening_rows(path, _SHAPE), SHAPE_ROWS):
            if row.payload and (found := codex.survey(path, stamp, modified)):
                return [found]
            if row.session_id or row.type in BOOKKEEPING:
                found = claude_code.survey(path, stamp, modified)
                return [found] if found else []
        found = json_files.survey(path, stamp, modified) if b"{" in head else None
        return [found] if found else None


def read(conversation: Conversation, bookmark: ReadCursor) -> Iterator[Entry]:
    """The conversation's turns from `bookmark` on, which is moved to the end."""
    with _naming(conversation.path):
        for entry in _READERS[conversation.layout](conversation, bookmark):
            if not (conversation.delegated and entry.turn.role is Role.PERSON):
                yield entry


@contextmanager
def _naming(path: str) -> Iterator[None]:
    try:
        yield
    except (OSError, apsw.Error, zstandard.ZstdError, ReflectdError) as error:
        raise ReflectdError(unreadable(path, error)) from error
