"""Codex's transcripts ("rollouts"), in both the old and the new format.

Prose comes from `event_msg` rows alone, because `response_item` rows mix prompts with injected
context. A command may be reported by both; the first report with an exit code counts.
"""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from reflectd.daemon.history.conversation import (
    Channel,
    Conversation,
    Entry,
    HistoryFormat,
    ReadCursor,
    Role,
    Turn,
    turn_key,
)
from reflectd.daemon.history.decoding import ABSENT, decode, seconds, text_of
from reflectd.daemon.history.jsonl import opening_rows, rows
from reflectd.daemon.history.remotes import normalise_remote
from reflectd.daemon.history.user_text import persons_words, without_notes
from reflectd.daemon.history.verdict_calls import verdict_turn

KINDS = ("event_msg", "response_item")
SHELL_TOOLS = ("exec_command", "shell_command", "shell", "container.exec", "write_stdin")
SHELLS = ("sh", "bash", "zsh", "dash", "fish")
SPEAKERS = {
    "UserMessage": Role.PERSON,
    "user_message": Role.PERSON,
    "AgentMessage": Role.AGENT,
    "agent_message": Role.AGENT,
}

_ID_IN_NAME = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_BLOCKED = "Command blocked by PreToolUse hook"
_EXITED = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,9})$", re.MULTILINE)
_RUNNING = re.compile(r"^Process running with session ID (\d{1,18})$", re.MULTILINE)


class _Git(Struct):
    repository_url: str | None = None


class _Meta(Struct):
    id: str | None = None
    cwd: str | None = None
    git: _Git | None = None
    source: object = None
    parent_thread_id: str | None = None
    forked_from_id: str | None = None
    history_mode: str | None = None
    subagent_history_start_ordinal: int | None = None


class _MetaRow(Struct):
    type: str
    payload: _Meta
    timestamp: object = None


class _Payload(Struct, gc=False):
    """An event, a response item, or the item inside an `item_completed` event."""

    type: str = ""
    item: "_Payload | None" = None
    id: str | None = None
    call_id: str | None = None
    name: str | None = None
    tool: str | None = None
    message: str | None = None
    content: Raw = ABSENT
    arguments: Raw = ABSENT
    output: Raw = ABSENT
    aggregated_output: Raw = ABSENT
    command: str | list[str] | None = None
    exit_code: int | None = None
    source: object = None
    cwd: object = None


class _Row(Struct, gc=False):
    type: str
    payload: _Payload
    timestamp: object = None
    ordinal: int | None = None


class _Arguments(Struct):
    cmd: str | list[str] | None = None
    command: str | list[str] | None = None
    session_id: int | None = None


class _Exit(Struct):
    exit_code: int


class _JsonOutput(Struct):
    output: str
    metadata: _Exit


_META_ROW = msgspec.json.Decoder(_MetaRow)
_ROW = msgspec.json.Decoder(_Row)
_ARGUMENTS = msgspec.json.Decoder(_Arguments)
_JSON_OUTPUT = msgspec.json.Decoder(_JsonOutput)


def survey(path: str, stamp: str, modified: float) -> Conversation | None:
    row = _opening(path)
    if row is None:
        return None
    meta = row.payload
    named = _ID_IN_NAME.search(Path(path).name)
    subagent = _field(meta.source, "subagent")
    spawn = _field(subagent, "thread_spawn")
    parent = _field(spawn, "parent_thread_id") or meta.parent_thread_id
    role = _field(spawn, "agent_role")
    return Conversation(
        layout=HistoryFormat.CODEX,
        id=meta.id or (named[0] if named else Path(path).stem),
        path=path,
        stamp=stamp,
        started_at=seconds(row.timestamp, modified),
        updated_at=modified,
        directory=meta.cwd or "",
        parent=parent if isinstance(parent, str) else None,
        delegated=bool(subagent or parent),
        headless=meta.source == "exec",
        # Codex's own reviewers, compactors and memory writers.
        background=bool(_field(meta.source, "internal") or (subagent and not spawn)),
        copied_from=None if meta.history_mode == "paginated" else meta.forked_from_id,
        agents=(role,) if isinstance(role, str) else (),
        remote=normalise_remote(meta.git.repository_url or "") if meta.git else None,
    )


def is_background(path: str) -> bool:
    """Whether a hook's rollout is that of one of Codex's own workers."""
    try:
        found = survey(path, "", 0) if path.endswith(".jsonl") and os.path.isfile(path) else None
    except OSError:
        return False
    return bool(found and found.background)


def read(conversation: Conversation, cursor: ReadCursor) -> Iterator[Entry]:
    opening = _opening(conversation.path) if conversation.delegated else None
    first_own_row = (opening.payload.subagent_history_start_ordinal if opening else None) or 0
    scope = conversation.copied_from or conversation.id
    commands = _Commands()
    at = conversation.started_at
    for offset, row in rows(conversation.path, _ROW, KINDS, cursor):
        if row.type == "turn_context" and isinstance(row.payload.cwd, str):
            cursor.directory = row.payload.cwd
        if row.type not in KINDS or (row.ordinal is not None and row.ordinal < first_own_row):
            continue
        item = row.payload.item if row.payload.type == "item_completed" else row.payload
        if item is None:
            continue
        if row.type == "event_msg" and (role := SPEAKERS.get(item.type)):
            at = seconds(row.timestamp, at)
            text = item.message or text_of(item.content)
            if text := persons_words(text) if role is Role.PERSON else without_notes(text).strip():
                turn = Turn(
                    role, text, at, channel=Channel.COMMAND_LINE if conversation.headless else Channel.INTERFACE
                )
                yield Entry(turn, turn_key(scope, role, at, text), offset)
        elif verdict := verdict_turn(item.tool or item.name, item.arguments, at):
            at = seconds(row.timestamp, at)
            yield Entry(replace(verdict, at=at), turn_key(scope, item.call_id or item.id, verdict.text), offset)
        elif call := commands.observe(item, offset):
            at = seconds(row.timestamp, at)
            turn = Turn(Role.COMMAND, call.command, at, without_notes(call.output), call.exit_code)
            yield Entry(turn, turn_key(scope, call.id, call.command), call.position)


@dataclass(slots=True)
class _Call:
    id: str | None
    command: str
    position: int
    output: str = ""
    exit_code: int | None = None


class _Commands:
    """Joins the rows that describe one shell command."""

    REMEMBERED = 256

    def __init__(self) -> None:
        self._asked: dict[str | None, _Call] = {}
        self._running: dict[int | None, _Call] = {}
        self._reported: dict[str | None, None] = {}

    def observe(self, item: _Payload, offset: int) -> _Call | None:
        """The command that `item` completes, if any."""
        call = None
        if item.type == "function_call" and item.name in SHELL_TOOLS:
            self._ask(item, offset)
        elif item.type == "function_call_output" and item.call_id in self._asked:
            call = self._answer(self._asked.pop(item.call_id), text_of(item.output))
        elif item.type in ("CommandExecution", "exec_command_end") and item.source != "user_shell":
            call_id = item.call_id or item.id
            position = self._asked.pop(call_id).position if call_id in self._asked else offset
            output = text_of(item.aggregated_output)
            call = _Call(call_id, _command_line(item.command), position, output, item.exit_code)
        if call is None or not call.command or (call.id and call.id in self._reported):
            return None
        self._reported[call.id] = None
        if len(self._reported) > self.REMEMBERED:
            del self._reported[next(iter(self._reported))]
        return call

    def _ask(self, item: _Payload, offset: int) -> None:
        arguments = decode(_ARGUMENTS, text_of(item.arguments).encode())
        if arguments is None:
            return
        if item.name != "write_stdin":
            self._asked[item.call_id] = _Call(item.call_id, _command_line(arguments.cmd or arguments.command), offset)
            self._reported.pop(item.call_id, None)
        elif arguments.session_id in self._running:  # a slow command is polled until it ends
            self._asked[item.call_id] = self._running.pop(arguments.session_id)

    def _answer(self, call: _Call, text: str) -> _Call | None:
        if text.startswith("{") and (old := decode(_JSON_OUTPUT, text.encode())):
            call.output, call.exit_code = old.output, old.metadata.exit_code
            return call
        if text.startswith(_BLOCKED):
            call.output, call.exit_code = text, 1
            return call
        header, _, output = text.partition("\nOutput:\n")
        call.output += output
        if exited := _EXITED.search(header):
            call.exit_code = int(exited[1])
            return call
        if running := _RUNNING.search(header):
            self._running[int(running[1])] = call
        return None


def _opening(path: str) -> _MetaRow | None:
    """The `session_meta` row or, where that is damaged, a later row that names the directory."""
    for row in opening_rows(path, _META_ROW):
        if row.type in ("session_meta", "turn_context"):
            return row
    return None


def _field(value: object, name: str) -> object:
    return value.get(name) if isinstance(value, dict) else None


def _command_line(command: str | list[str] | None) -> str:
    match command:
        case [shell, "-c" | "-lc", script] if shell.rpartition("/")[2] in SHELLS:
            return script
        case list():
            return shlex.join(command)
    return command or ""
