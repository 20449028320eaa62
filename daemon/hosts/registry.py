"""The list of adapters, and choosing the right one for a hook's input or, by its content, for a history file."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice

import apsw
import msgspec
import zstandard

from reflectd.config.environment import Profiles, with_profiles
from reflectd.config.errors import ReflectdError
from reflectd.config.hosts import HOSTS
from reflectd.config.settings import Core
from reflectd.daemon.history.conversation import Conversation, Entry, ReadCursor, Role
from reflectd.daemon.history.decoding import decode
from reflectd.daemon.history.discovery import SourcePath, home_of, stamp_of, unreadable
from reflectd.daemon.history.jsonl import opening_rows
from reflectd.daemon.hosts.adapter import EarlyRow, FileSample, HostAdapter, SenderHints
from reflectd.daemon.hosts.claude_code.adapter import ClaudeCode
from reflectd.daemon.hosts.codex.adapter import Codex
from reflectd.daemon.hosts.copilot.adapter import Copilot
from reflectd.daemon.hosts.cursor import Cursor
from reflectd.daemon.hosts.gemini.adapter import Gemini
from reflectd.daemon.hosts.opencode.adapter import OpenCode
from reflectd.daemon.hosts.opencode.database import SQLITE_MAGIC
from reflectd.daemon.hosts.pi.adapter import Pi

ADAPTERS: dict[str, HostAdapter] = {
    adapter.host.id: adapter for adapter in (Codex(), ClaudeCode(), Copilot(), Gemini(), Pi(), OpenCode(), Cursor())
}

HEAD_BYTES = 256
SAMPLED_ROWS = 20
_EARLY_ROW = msgspec.json.Decoder(EarlyRow)
_HINTS = msgspec.json.Decoder(SenderHints)


def sender(hook_of: str, event: bytes) -> HostAdapter:
    """The host that really sent an event to the hook of `hook_of`. Cursor and Codex may run Claude Code's hooks."""
    hints = decode(_HINTS, event) or SenderHints()
    return next((adapter for adapter in ADAPTERS.values() if adapter.has_sent(hints)), ADAPTERS[hook_of])


def default_history_paths(environment: Mapping[str, str], core: Core, profiles: Profiles = ()) -> list[SourcePath]:
    """Where the hosts keep their history, according to HOME and their own variables, in each of their profiles."""
    home, found = home_of(environment), with_profiles(environment, profiles)
    places = (place for host in HOSTS for each in found for place in ADAPTERS[host].history_paths(home, each, core))
    return list(dict.fromkeys(places))


def survey(path: str) -> list[Conversation] | None:
    """The conversations in a file, or None if it is no host's history."""
    with _naming_file_in_errors(path):
        stamp, modified = stamp_of(path), os.path.getmtime(path)
        with open(path, "rb") as file:
            head = file.read(HEAD_BYTES)
        rows = () if head.startswith(SQLITE_MAGIC) else islice(opening_rows(path, _EARLY_ROW), SAMPLED_ROWS)
        # Offer one row at a time, so that usually only the first is read, and finally the file without a row.
        for row in chain(rows, [None]):
            for adapter in ADAPTERS.values():
                if (found := adapter.survey(FileSample(path, stamp, modified, head, row))) is not None:
                    return found
        return None


def read(conversation: Conversation, cursor: ReadCursor) -> Iterator[Entry]:
    """The conversation's turns from `cursor` on, which is moved to the end."""
    with _naming_file_in_errors(conversation.path):
        for entry in ADAPTERS[conversation.layout.host].read(conversation, cursor):
            if conversation.delegated and entry.turn.role is Role.PERSON:
                continue
            is_elsewhere = cursor.directory not in ("", conversation.directory)
            yield entry._replace(turn=replace(entry.turn, directory=cursor.directory)) if is_elsewhere else entry


@contextmanager
def _naming_file_in_errors(path: str) -> Iterator[None]:
    """Turn any failure to read into an error that names the file."""
    try:
        yield
    except (OSError, apsw.Error, zstandard.ZstdError, ReflectdError) as error:
        raise ReflectdError(unreadable(path, error)) from error
