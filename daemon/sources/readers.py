"""Choosing a reader by a file's shape, whatever its name."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice

import apsw
import msgspec
import zstandard

from reflectd.config.errors import ReflectdError
from reflectd.daemon.sources import claude_code, codex, opencode_database, opencode_documents
from reflectd.daemon.sources.conversation import Bookmark, Conversation, Entry, Layout, Role
from reflectd.daemon.sources.discovery import stamp_of, unreadable
from reflectd.daemon.sources.lines import opening_rows

HEAD_BYTES = 256
SHAPE_ROWS = 20
# What only Claude Code writes, in files where nobody ever typed a prompt.
BOOKKEEPING = ("summary", "file-history-snapshot")

_READERS: dict[Layout, Callable[[Conversation, Bookmark], Iterator[Entry]]] = {
    Layout.CLAUDE_CODE: claude_code.read,
    Layout.CODEX: codex.read,
    Layout.OPENCODE_1: opencode_database.read,
    Layout.OPENCODE_2: opencode_database.read,
    Layout.OPENCODE_FOLDERS: opencode_documents.read_folders,
    Layout.OPENCODE_EXPORT: opencode_documents.read_export,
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
        if head.startswith(opencode_database.SQLITE_MAGIC):
            return opencode_database.survey(path)
        for row in islice(opening_rows(path, _SHAPE), SHAPE_ROWS):
            if row.payload and (found := codex.survey(path, stamp, modified)):
                return [found]
            if row.session_id or row.type in BOOKKEEPING:
                found = claude_code.survey(path, stamp, modified)
                return [found] if found else []
        found = opencode_documents.survey(path, stamp, modified) if b"{" in head else None
        return [found] if found else None


def read(conversation: Conversation, bookmark: Bookmark) -> Iterator[Entry]:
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
