"""Claude Code's transcripts: one JSON Lines file for each conversation or subagent."""

import re
from collections import deque
from collections.abc import Iterator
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
    timed_entry,
)
from reflectd.daemon.history.decoding import ABSENT, decode, seconds, text_of
from reflectd.daemon.history.jsonl import opening_rows, rows
from reflectd.daemon.history.user_text import persons_words, without_notes
from reflectd.daemon.history.verdict_calls import verdict_turn

KINDS = ("user", "assistant")
# A record of the host's own model calls, which is written as if by a subagent.
HOST_LOG = "model-calls"
# Memory tools that run their own workers through Claude Code start them in these folders.
WORKER_FOLDERS = ("/.claude-mem/",)
MAX_QUEUED = 50

_CHANNELS = {"sdk-cli": Channel.COMMAND_LINE, "sdk-ts": Channel.SDK, "sdk-py": Channel.SDK}
_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (-?\d{1,9})\n?")
_REJECTION = ("The user doesn't want to", "[Request interrupted", "Permission for this tool use was denied")
_FEEDBACK = re.compile(r"(?:the user said|following reason for the rejection):\s*(.*?)(?:\n\nNote: |\Z)", re.DOTALL)


class _Block(Struct, gc=False):
    type: str = ""
    text: str | None = None
    id: str | None = None
    name: str | None = None
    input: Raw = ABSENT
    tool_use_id: str | None = None
    content: Raw = ABSENT
    is_error: bool | None = None


class _Message(Struct, gc=False):
    content: str | list[_Block]
    model: str | None = None


class _Attachment(Struct, rename="camel", gc=False):
    type: str = ""
    prompt: Raw = ABSENT
    command_mode: str | None = None
    origin: object = None
    is_meta: bool | None = None


class _Row(Struct, rename="camel", gc=False):
    type: str
    message: _Message | None = None
    uuid: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    agent_setting: str | None = None
    timestamp: object = None
    cwd: str | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    prompt_source: str | None = None
    origin: object = None
    entrypoint: str | None = None
    attachment: _Attachment | None = None
    operation: str | None = None
    content: Raw = ABSENT


class _Command(Struct):
    command: str
    run_in_background: object = False


class _Subagent(Struct, rename="camel"):
    agent_type: str


_ROW = msgspec.json.Decoder(_Row)
_COMMAND = msgspec.json.Decoder(_Command)
_SUBAGENT = msgspec.json.Decoder(_Subagent)


def survey(path: str, stamp: str, modified: float) -> Conversation | None:
    agents: tuple[str, ...] = ()
    for row in opening_rows(path, _ROW):
        if row.agent_id == HOST_LOG:
            return None
        if row.agent_setting:
            agents = (row.agent_setting,)
        if row.type in KINDS and row.message and row.session_id:
            child = row.agent_id if row.is_sidechain else None
            return Conversation(
                layout=HistoryFormat.CLAUDE_CODE,
                id=child or row.session_id,
                path=path,
                stamp=stamp,
                started_at=seconds(row.timestamp, modified),
                updated_at=modified,
                directory=row.cwd or "",
                parent=row.session_id if child else None,
                delegated=bool(child),
                background=any(folder in f"{row.cwd}/" for folder in WORKER_FOLDERS),
                agents=_subagent_type(path) if child else agents,
            )
    return None


def read(conversation: Conversation, cursor: ReadCursor) -> Iterator[Entry]:
    started: dict[str | None, tuple[_Command, int]] = {}
    at = conversation.started_at
    queue = _Queue()
    for offset, row in rows(conversation.path, _ROW, KINDS, cursor):
        cursor.directory = row.cwd or cursor.directory
        if row.type in ("queue-operation", "attachment") and (entry := queue.observe(row, at, offset)):
            yield entry
        # Replies that the host makes up, such as API errors, name this model.
        if row.type not in KINDS or row.message is None or row.message.model == "<synthetic>":
            continue
        at = seconds(row.timestamp, at)
        content = row.message.content
        blocks = [_Block("text", content)] if isinstance(content, str) else content
        for block in blocks:
            if block.type == "tool_use" and block.name == "Bash":
                if command := decode(_COMMAND, block.input):
                    started[block.id] = (command, offset)
            elif block.type == "tool_use" and (turn := verdict_turn(block.name, block.input, at)):
                yield timed_entry(turn, row.uuid, offset)
            elif block.type == "tool_result":
                command, position = started.pop(block.tool_use_id, (None, offset))
                if turn := _result(block, command, at):
                    yield timed_entry(turn, row.uuid, position)
        if turn := _prose(row, blocks, at):
            yield timed_entry(turn, row.uuid, offset)


class _Queue:
    """Words typed while the agent works. If the agent takes them in mid-turn, they never get a `user` row.

    Newer versions write an attachment for them. Older ones only note that they were removed from the queue.
    """

    def __init__(self) -> None:
        self._waiting: deque[Entry] = deque(maxlen=MAX_QUEUED)
        self._removed: deque[str] = deque(maxlen=MAX_QUEUED)

    def observe(self, row: _Row, at: float, offset: int) -> Entry | None:
        if row.attachment and row.attachment.type == "queued_command":
            return self._attached(row, row.attachment, at, offset)
        if row.operation == "enqueue":
            self._waiting.append(self._entry(row, row.content, at, offset))
        elif row.operation == "popAll":
            self._waiting.clear()
        elif row.operation in ("dequeue", "remove") and self._waiting:
            entry = self._take(persons_words(text_of(row.content)) if row.content != ABSENT else None)
            if entry and entry.turn.text and row.operation == "remove":
                self._removed.append(entry.turn.text)
                return entry
        return None

    def _attached(self, row: _Row, queued: _Attachment, at: float, offset: int) -> Entry | None:
        entry = self._entry(row, queued.prompt, at, offset)
        if entry.turn.text in self._removed:
            self._removed.remove(entry.turn.text)
            return None
        is_typed = _is_typed(row) and _is_human(queued.origin) and not queued.is_meta
        if not (entry.turn.text and is_typed and queued.command_mode in (None, "prompt")):
            return None
        return self._take(entry.turn.text) or entry

    def _take(self, text: str | None) -> Entry | None:
        """Remove and return the queued prompt with that text or, for None, the oldest."""
        if entry := next((each for each in self._waiting if text in (None, each.turn.text)), None):
            self._waiting.remove(entry)
        return entry

    @staticmethod
    def _entry(row: _Row, content: Raw, at: float, offset: int) -> Entry:
        turn = Turn(Role.PERSON, persons_words(text_of(content)), seconds(row.timestamp, at))
        return timed_entry(turn, "queued", offset)


def _subagent_type(path: str) -> tuple[str, ...]:
    try:
        meta = decode(_SUBAGENT, Path(path).with_suffix(".meta.json").read_bytes())
    except OSError:
        return ()
    return (meta.agent_type,) if meta else ()


def _prose(row: _Row, blocks: list[_Block], at: float) -> Turn | None:
    texts = [block.text for block in blocks if block.type == "text" and block.text]
    if not texts:
        return None
    if row.type == "assistant":
        role, text = Role.AGENT, without_notes("\n".join(texts)).strip()
    elif _is_typed(row) and all(block.type != "tool_result" for block in blocks):
        role, text = Role.PERSON, "\n".join(filter(None, map(persons_words, texts)))
    else:
        return None
    return Turn(role, text, at, channel=_CHANNELS.get(row.entrypoint or "", Channel.INTERFACE)) if text else None


def _is_typed(row: _Row) -> bool:
    is_hosts = row.is_meta or row.is_compact_summary or row.is_sidechain or row.prompt_source == "system"
    return _is_human(row.origin) and not is_hosts


def _is_human(origin: object) -> bool:
    return not isinstance(origin, dict) or origin.get("kind", "human") == "human"


def _result(block: _Block, command: _Command | None, at: float) -> Turn | None:
    if command is None and not block.is_error:
        return None
    output = without_notes(text_of(block.content))
    if block.is_error and output.startswith(_REJECTION):
        feedback = _FEEDBACK.search(output)
        words = persons_words(feedback[1]) if feedback else ""
        return Turn(Role.FEEDBACK, words, at) if words else None
    if command is None:
        return None
    if not block.is_error:
        return Turn(Role.COMMAND, command.command, at, output, None if command.run_in_background else 0)
    if failure := _EXIT_CODE.match(output):
        return Turn(Role.COMMAND, command.command, at, output[failure.end() :], int(failure[1]))
    return Turn(Role.COMMAND, command.command, at, output, is_error=True)
