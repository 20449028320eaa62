"""OpenCode's messages and parts, which its databases, folders and exports share."""

import re
from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Raw, Struct

from reflectd.config.hosts import STOP_SENTENCE
from reflectd.daemon.history.conversation import Channel, Entry, ReadCursor, Role, Turn, timed_entry
from reflectd.daemon.history.decoding import ABSENT, decode, seconds, text_of
from reflectd.daemon.history.user_text import persons_words, without_notes
from reflectd.daemon.history.verdict_calls import verdict_turn

SHELL_TOOLS = ("bash", "shell")

_GIT_HASH = re.compile(r"[0-9a-f]{40,64}")
_FEEDBACK = re.compile(r"The user rejected permission[^\n]*? following feedback:\s*(.+)", re.DOTALL)
# `opencode run "two words"` stores its argument in quotes.
_QUOTED_ARGUMENT = re.compile(r'"((?:[^"\\]|\\.)*+)"', re.DOTALL)


class Times(Struct, frozen=True):
    created: object = None
    updated: object = None


class Message(Struct):
    id: str = ""
    role: str = ""  # version 1
    type: str = ""  # version 2
    agent: str | None = None
    time: Times = Times()
    summary: object = None
    text: str | None = None
    content: list[Raw] | None = None


class _State(Struct):
    status: str = ""
    input: Raw = ABSENT
    output: Raw = ABSENT
    content: Raw = ABSENT
    metadata: Raw = ABSENT
    error: object = None


class _Part(Struct):
    type: str
    text: str | None = None
    synthetic: bool | None = None
    ignored: bool | None = None
    tool: str | None = None  # version 1
    name: str | None = None  # version 2
    state: _State | None = None


class _Input(Struct):
    command: str


class _Metadata(Struct):
    exit: int | None = None


class _Call(Struct):
    tool: str | None = None
    input: Raw = ABSENT


class _Script(Struct, rename={"calls": "toolCalls"}):
    calls: list[_Call]


_SCRIPT = msgspec.json.Decoder(_Script)
MESSAGE = msgspec.json.Decoder(Message)
_PART = msgspec.json.Decoder(_Part)
_INPUT = msgspec.json.Decoder(_Input)
_METADATA = msgspec.json.Decoder(_Metadata, strict=False)


def git_project_id(project_id: object) -> str | None:
    """OpenCode's project id if it came from git, which `global` does not."""
    return project_id if isinstance(project_id, str) and _GIT_HASH.fullmatch(project_id) else None


def entries(
    message: Message, parts: Iterable[bytes | Raw], at: float, position: int, cursor: ReadCursor
) -> Iterator[Entry]:
    """The turns of one message. `at` is used if the message has no time of its own."""
    at = seconds(message.time.created, at)
    decoded = []
    for data in list(parts) or message.content or ():
        if part := decode(_PART, data):
            decoded.append(part)
        else:
            cursor.skip(position)
    for turn in _turns(message, decoded, at):
        # Forks and upgrades give a message a new id, but keep its time.
        yield timed_entry(turn, turn.role, position)


def _turns(message: Message, parts: list[_Part], at: float) -> Iterator[Turn]:
    kind = message.role or message.type
    if kind == "user":
        texts = [message.text] if message.text else list(map(_prose, parts))
        if words := "\n".join(filter(None, map(prompt_words, texts))):
            is_argument = any(map(_QUOTED_ARGUMENT.fullmatch, texts))
            yield Turn(Role.PERSON, words, at, channel=Channel.COMMAND_LINE if is_argument else Channel.INTERFACE)
    elif kind == "assistant" and message.summary is not True:
        for part in parts:
            if text := without_notes(_prose(part)).strip():
                yield Turn(Role.AGENT, text, at)
            elif part.state and (turn := _tool_turn(part.tool or part.name, part.state, at)):
                yield turn
            elif part.state:
                yield from _verdicts(part.tool or part.name, part.state, at)


def _verdicts(tool: str | None, state: _State, at: float) -> Iterator[Turn]:
    # Version 2 calls MCP tools from a script, and lists those calls in its metadata.
    script = decode(_SCRIPT, state.metadata) if tool == "execute" else None
    calls = script.calls if script else [_Call(tool, state.input)]
    return filter(None, (verdict_turn(call.tool, call.input, at) for call in calls))


def _prose(part: _Part) -> str:
    return (part.text or "") if part.type == "text" and not (part.synthetic or part.ignored) else ""


def prompt_words(prompt: str) -> str:
    words = persons_words(prompt)
    quoted = _QUOTED_ARGUMENT.fullmatch(words)
    return persons_words(quoted[1].replace('\\"', '"')) if quoted else words


def _tool_turn(tool: str | None, state: _State, at: float) -> Turn | None:
    given = decode(_INPUT, state.input) if tool in SHELL_TOOLS else None
    if state.status == "error":
        error = state.error.get("message") if isinstance(state.error, dict) else state.error
        reason = str(error).removeprefix("Error: ")
        if given and reason.startswith(STOP_SENTENCE):
            return Turn(Role.COMMAND, given.command, at, without_notes(reason), is_error=True)
        feedback = _FEEDBACK.match(reason)
        words = persons_words(feedback[1]) if feedback else ""
        return Turn(Role.FEEDBACK, words, at) if words else None
    # A command that fails is `completed` too; its exit code tells.
    if not given or state.status != "completed":
        return None
    metadata = decode(_METADATA, state.metadata)
    output = without_notes(text_of(state.output) or text_of(state.content))
    return Turn(Role.COMMAND, given.command, at, output, metadata.exit if metadata else None)
