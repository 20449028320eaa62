"""Copilot CLI's event logs: one JSON Lines file for each conversation, with its subagents' events among its own."""

import re
from collections.abc import Iterator

import msgspec
from msgspec import Raw, Struct

from reflectd.daemon.history.conversation import Conversation, Entry, HistoryFormat, ReadCursor, Role, Turn, timed_entry
from reflectd.daemon.history.decoding import ABSENT, decode, seconds
from reflectd.daemon.history.jsonl import opening_rows, rows
from reflectd.daemon.history.remotes import normalise_remote
from reflectd.daemon.history.user_text import persons_words, without_notes
from reflectd.daemon.history.verdict_calls import verdict_turn

START = "session.start"
KINDS = ("user.message", "assistant.message", "tool.execution_start", "tool.execution_complete")
SHELL = "bash"

_EXIT = re.compile(r"\n?<[^<>\n]{0,80} with exit code (-?\d{1,9})>\s*\Z")
# The prompts into which Copilot's interface expands a skill, plan mode and its own commands.
_EXPANDED = re.compile(
    r"""The\ user\ explicitly\ invoked\ the\ "/(?:.*\nARGUMENTS:(?P<arguments>.*?)</skill-context>)?
    | \[\[PLAN\]\](?:.*?My\ request:(?P<request>.*))?
    | Analyze\ this\ codebase\ and\ create\ a\ \.github/copilot-instructions\.md
    | The\ user\ has\ requested\ a\ code\ review\ via\ the
    | You\ have\ not\ yet\ marked\ the\ task\ as\ complete""",
    re.VERBOSE | re.DOTALL,
)


class _Context(Struct, rename="camel", gc=False):
    cwd: str | None = None
    repository: str | None = None
    repository_host: str | None = None
    host_type: str | None = None


class _Result(Struct, rename="camel", gc=False):
    content: str | None = None
    detailed_content: str | None = None  # whole, and without what hooks added
    feedback: str | None = None


class _Error(Struct, gc=False):
    message: str = ""
    code: str | None = None


class _Data(Struct, rename="camel", gc=False):
    session_id: str | None = None
    detached_from_spawning_parent_session_id: str | None = None
    context: _Context | None = None
    cwd: str | None = None
    content: str | None = None
    source: object = None
    is_autopilot_continuation: bool | None = None
    tool_call_id: str | None = None
    tool_name: str | None = None
    arguments: Raw = ABSENT
    result: _Result | None = None
    error: _Error | None = None


class _Row(Struct, rename="camel", gc=False):
    type: str
    data: _Data
    timestamp: object = None
    agent_id: str | None = None


class _Command(Struct):
    command: str


_ROW = msgspec.json.Decoder(_Row)
_COMMAND = msgspec.json.Decoder(_Command)


def survey(path: str, stamp: str, modified: float) -> Conversation | None:
    row = next(opening_rows(path, _ROW), None)
    if not (row and row.type == START and row.data.session_id):
        return None
    place = row.data.context or _Context()
    # Azure DevOps' repositories are not named as their remotes are.
    has_remote = place.repository and place.repository_host and place.host_type != "ado"
    return Conversation(
        layout=HistoryFormat.COPILOT,
        id=row.data.session_id,
        path=path,
        stamp=stamp,
        started_at=seconds(row.timestamp, modified),
        updated_at=modified,
        directory=place.cwd or "",
        background=bool(row.data.detached_from_spawning_parent_session_id),  # its own memory writer
        remote=normalise_remote(f"https://{place.repository_host}/{place.repository}") if has_remote else None,
    )


def read(conversation: Conversation, cursor: ReadCursor) -> Iterator[Entry]:
    started: dict[str | None, tuple[_Command, int]] = {}
    at = conversation.started_at
    for offset, row in rows(conversation.path, _ROW, KINDS, cursor):
        data, at, turn, position = row.data, seconds(row.timestamp, at), None, offset
        match row.type:
            case "session.resume" | "session.context_changed" if not row.agent_id:
                cursor.directory = (data.context or data).cwd or cursor.directory
            case "tool.execution_start" if data.tool_name == SHELL:
                if command := decode(_COMMAND, data.arguments):
                    started[data.tool_call_id] = (command, offset)
            case "tool.execution_start":
                turn = verdict_turn(data.tool_name, data.arguments, at)
            case "tool.execution_complete" if data.tool_call_id in started:
                command, position = started.pop(data.tool_call_id)
                turn = _ran(command, data, at)
            case _:
                turn = _said(row, at)
        if turn:
            yield timed_entry(turn, data.tool_call_id, position)


def prompt_words(prompt: str) -> str:
    expanded = _EXPANDED.match(prompt.lstrip())
    return persons_words(expanded["arguments"] or expanded["request"] or "" if expanded else prompt)


def outcome(text: str) -> tuple[str, int | None]:
    """The output and exit code in what the shell tool returns. A command that still runs has no code."""
    found = _EXIT.search(text, max(len(text) - 200, 0))
    return (text[: found.start()], int(found[1])) if found else (text, None)


def _ran(command: _Command, data: _Data, at: float) -> Turn | None:
    if data.error:
        is_refused = data.error.code == "rejected"  # by the person, so it neither ran nor failed
        return (
            None
            if is_refused
            else Turn(Role.COMMAND, command.command, at, without_notes(data.error.message), is_error=True)
        )
    result = data.result or _Result()
    return Turn(
        Role.COMMAND, command.command, at, *outcome(without_notes(result.detailed_content or result.content or ""))
    )


def _said(row: _Row, at: float) -> Turn | None:
    data = row.data
    match row.type:
        case "user.message" if not (row.agent_id or data.is_autopilot_continuation) and data.source in (None, "user"):
            role, text = Role.PERSON, prompt_words(data.content or "")
        case "permission.completed" if data.result:
            role, text = Role.FEEDBACK, persons_words(data.result.feedback or "")
        case "assistant.message":
            role, text = Role.AGENT, without_notes(data.content or "").strip()
        case _:
            return None
    return Turn(role, text, at) if text else None
