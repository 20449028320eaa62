"""OpenCode's JSON files: the `storage` folders of versions before 1.2, and `opencode export`."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Raw, Struct, field

from reflectd.config.errors import ReflectdError
from reflectd.daemon.history.conversation import Conversation, Entry, HistoryFormat, ReadCursor
from reflectd.daemon.history.decoding import decode, seconds
from reflectd.daemon.hosts.opencode.messages import MESSAGE, Message, Times, entries, git_project_id

# One JSON value has no lines to stream, so a document is held in memory.
MAX_DOCUMENT_BYTES = 256 << 20


class _Location(Struct, frozen=True):
    directory: str = ""


class _Session(Struct):
    id: str
    directory: str | None = None
    location: _Location | None = None
    project_id: str | None = field(default=None, name="projectID")
    parent_id: str | None = field(default=None, name="parentID")
    agent: str | None = None
    time: Times = Times()


class _Export(Struct):
    info: _Session
    messages: list[Raw]


class _ExportedMessage(Struct):
    info: Message
    parts: list[Raw] = []


_SESSION = msgspec.json.Decoder(_Session)
_EXPORT = msgspec.json.Decoder(_Export)
_EXPORTED_MESSAGE = msgspec.json.Decoder(_ExportedMessage)


def survey(path: str, stamp: str, modified: float) -> Conversation | None:
    document = _document(path)
    messages: Iterator[Message | None]
    if export := decode(_EXPORT, document):
        layout, session = HistoryFormat.OPENCODE_EXPORT, export.info
        messages = (_exported(data)[0] for data in export.messages)
    elif Path(path).parent.parent.name == "session" and (stored := decode(_SESSION, document)):
        layout, session = HistoryFormat.OPENCODE_FOLDERS, stored
        messages = (decode(MESSAGE, file.read_bytes()) for file in _files(path, "message", Path(path).stem))
    else:
        return None
    first_agent = next((message.agent for message in messages if message and message.agent), None)
    return Conversation(
        layout=layout,
        id=session.id,
        path=path,
        stamp=stamp,
        started_at=seconds(session.time.created, modified),
        updated_at=seconds(session.time.updated, modified),
        directory=session.directory or (session.location or _Location()).directory,
        parent=session.parent_id,
        delegated=bool(session.parent_id),
        agents=tuple(filter(None, (session.agent, first_agent))),
        project_id=git_project_id(session.project_id),
    )


def read_export(conversation: Conversation, cursor: ReadCursor) -> Iterator[Entry]:
    export = decode(_EXPORT, _document(conversation.path))
    if export is None:
        raise ReflectdError("it changed while it was being read")
    for data in export.messages:
        message, parts = _exported(data)
        if message is None:
            cursor.skip(0)
        else:
            yield from entries(message, parts, conversation.started_at, 0, cursor)


def read_folders(conversation: Conversation, cursor: ReadCursor) -> Iterator[Entry]:
    messages = []
    for file in _files(conversation.path, "message", Path(conversation.path).stem):
        if message := decode(MESSAGE, file.read_bytes()):
            messages.append((seconds(message.time.created, conversation.started_at), file.stem, message))
        else:
            cursor.skip(0)
    for at, message_id, message in sorted(messages, key=lambda found: found[:2]):
        parts = (file.read_bytes() for file in _files(conversation.path, "part", message_id))
        yield from entries(message, parts, at, 0, cursor)


def _document(path: str) -> bytes:
    if os.path.getsize(path) > MAX_DOCUMENT_BYTES:
        raise ReflectdError(f"it is over the limit of {MAX_DOCUMENT_BYTES >> 20} MiB")
    data = Path(path).read_bytes()
    # A shell's redirection may have written UTF-16, or caught the line "Exporting session: ...".
    if (encoding := json.detect_encoding(data)) != "utf-8":
        data = data.decode(encoding, "replace").encode()
    return data[max(data.find(b"{"), 0) :]


def _exported(data: Raw) -> tuple[Message | None, list[Raw]]:
    if wrapped := decode(_EXPORTED_MESSAGE, data):
        return wrapped.info, wrapped.parts
    flat = decode(MESSAGE, data)
    return (flat if flat and flat.type else None), []


def _files(session_path: str, kind: str, owner: str) -> list[Path]:
    """The files of `storage/<kind>/<owner>`, given `storage/session/<project>/<session>.json`."""
    folder = Path(session_path).parents[2] / kind / owner
    try:
        return sorted(file for file in folder.iterdir() if file.suffix == ".json")
    except FileNotFoundError:
        return []
