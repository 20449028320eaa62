"""Pi's sessions: one JSON Lines file for each conversation. A fork begins with a copy of its original's rows."""

import re
from collections.abc import Iterator

import msgspec
from msgspec import Raw, Struct

from reflectd.daemon.history.conversation import Conversation, Entry, HistoryFormat, ReadCursor, Role, Turn, timed_entry
from reflectd.daemon.history.decoding import ABSENT, decode, seconds
from reflectd.daemon.history.jsonl import opening_rows, rows
from reflectd.daemon.history.user_text import persons_words, without_notes
from reflectd.daemon.history.verdict_calls import verdict_turn

START = "session"
KINDS = ("message",)

_EXIT = re.compile(r"\s*Command exited with code (-?\d{1,9})\Z")
_INTERRUPTED = ("Command aborted", "Operation aborted")


class _Header(Struct):
    type: str
    id: str
    cwd: str
    timestamp: object = None


class _Block(Struct, gc=False):
    type: str = ""
    text: str | None = None
    id: str | None = None
    name: str | None = None
    arguments: Raw = ABSENT


class _Message(Struct, rename="camel", gc=False):
    role: str
    content: str | list[_Block] = ""
    tool_call_id: str | None = None
    is_error: bool | None = None


class _Row(Struct, gc=False):
    type: str
    timestamp: object = None
    message: _Message | None = None


class _Command(Struct):
    command: str


_HEADER = msgspec.json.Decoder(_Header)
_ROW = msgspec.json.Decoder(_Row)
_COMMAND = msgspec.json.Decoder(_Command)


def survey(path: str, stamp: str, modified: float) -> Conversation | None:
    header = next(opening_rows(path, _HEADER), None)
    if not (header and header.type == START):
        return None
    return Conversation(
        layout=HistoryFormat.PI,
        id=header.id,
        path=path,
        stamp=stamp,
        started_at=seconds(header.timestamp, modified),
        updated_at=modified,
        directory=header.cwd,
    )


def read(conversation: Conversation, cursor: ReadCursor) -> Iterator[Entry]:
    started: dict[str | None, tuple[_Command, int]] = {}
    at = conversation.started_at
    for offset, row in rows(conversation.path, _ROW, KINDS, cursor):
        if (message := row.message) is None:
            continue
        at = seconds(row.timestamp, at)
        blocks = [_Block("text", message.content)] if isinstance(message.content, str) else message.content
        text = without_notes("\n".join(block.text for block in blocks if block.type == "text" and block.text)).strip()
        if message.role == "user" and (words := persons_words(text)):
            yield timed_entry(Turn(Role.PERSON, words, at), None, offset)
        elif message.role == "assistant" and text:
            yield timed_entry(Turn(Role.AGENT, text, at), None, offset)
        elif message.role == "toolResult" and message.tool_call_id in started:
            command, position = started.pop(message.tool_call_id)
            if not (message.is_error and text.endswith(_INTERRUPTED)):
                yield timed_entry(_ran(command, text, bool(message.is_error), at), message.tool_call_id, position)
        for call in (block for block in blocks if block.type == "toolCall"):
            if call.name == "bash" and (wanted := decode(_COMMAND, call.arguments)):
                started[call.id] = (wanted, offset)
            elif turn := verdict_turn(call.name, call.arguments, at):
                yield timed_entry(turn, call.id, offset)


def _ran(command: _Command, output: str, is_error: bool, at: float) -> Turn:
    if not is_error:
        return Turn(Role.COMMAND, command.command, at, output, 0)
    if failure := _EXIT.search(output, max(len(output) - 100, 0)):
        return Turn(Role.COMMAND, command.command, at, output[: failure.start()], int(failure[1]))
    return Turn(Role.COMMAND, command.command, at, output, is_error=True)
