"""Gemini CLI's chats: one JSON Lines file for each conversation or subagent.

A message is written again whenever it changes, so each of its turns is taken from the first row that has it whole.
"""

import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Raw, Struct, field

from reflectd.daemon.history.conversation import Conversation, Entry, HistoryFormat, ReadCursor, Role, Turn, timed_entry
from reflectd.daemon.history.decoding import ABSENT, decode, seconds, text_of
from reflectd.daemon.history.jsonl import opening_rows, rows
from reflectd.daemon.history.user_text import persons_words, without_notes
from reflectd.daemon.history.verdict_calls import verdict_turn

KINDS = ("user", "gemini")
SHELL = "run_shell_command"
REMEMBERED_TURNS = 200

_ATTACHED = "--- Content from referenced files ---"
_GENERATED = re.compile(
    r"(?:System: )?Please continue\.\Z|System: Potential loop detected|I ran the following shell command"
    r"|Here is (?:a summary of changes in )?the user's editor context"
    r"|(?:User has manually exited Plan Mode|Plan approved)\. Switching to"
)
_STEERING = re.compile(r"User (?:steering update|hints):\n<user_input>\n(.*?)\n</user_input>", re.DOTALL)
_SUMMARY = "<state_snapshot>"
_WRAPPING = re.compile(r"\A<untrusted_context>\n|\n</untrusted_context>")
_FOOTER = re.compile(r"\n(Exit Code|Signal|Background PIDs|Process Group PGID): ([^\n]*)\Z")


class _Header(Struct, rename="camel"):
    session_id: str
    project_hash: str
    start_time: object = None
    kind: str | None = None
    directories: list[str] = []


class _Outcome(Struct, gc=False):
    output: object = None
    error: object = None


class _Response(Struct, gc=False):
    response: _Outcome | None = None


class _Part(Struct, rename="camel", gc=False):
    function_response: _Response | None = None


class _Call(Struct, gc=False):
    id: str | None = None
    name: str | None = None
    args: Raw = ABSENT
    status: str | None = None
    timestamp: object = None
    result: list[_Part] | None = None


class _Row(Struct, rename="camel", gc=False):
    type: str = ""
    id: str | None = None
    timestamp: object = None
    content: Raw = ABSENT
    display_content: Raw = ABSENT  # what was typed, where a command, a file or a hook changed it
    tool_calls: list[_Call] | None = None
    patch: Raw = field(default=ABSENT, name="$patch")


class _Command(Struct):
    command: str


_HEADER = msgspec.json.Decoder(_Header)
_ROW = msgspec.json.Decoder(_Row)
_COMMAND = msgspec.json.Decoder(_Command)


def survey(path: str, stamp: str, modified: float) -> Conversation | None:
    header = next(opening_rows(path, _HEADER), None)
    if header is None:
        return None
    is_child = header.kind == "subagent"
    return Conversation(
        layout=HistoryFormat.GEMINI,
        id=header.session_id,
        path=path,
        stamp=stamp,
        started_at=seconds(header.start_time, modified),
        updated_at=modified,
        directory=_project_root(Path(path)) or next(iter(header.directories), ""),
        parent=Path(path).parent.name if is_child else None,
        delegated=is_child,
    )


def _project_root(chat: Path) -> str:
    files = (folder / ".project_root" for folder in chat.parents[1:3])
    return next((file.read_text("utf-8-sig", "replace").strip() for file in files if file.is_file()), "")


def read(conversation: Conversation, cursor: ReadCursor) -> Iterator[Entry]:
    taken: deque[tuple[Role, str | None]] = deque(maxlen=REMEMBERED_TURNS)
    at = conversation.started_at
    for offset, row in _without_copies(rows(conversation.path, _ROW, KINDS, cursor)):
        at = seconds(row.timestamp, at)
        calls = [(_called(call, seconds(call.timestamp, at)), call.id) for call in row.tool_calls or ()]
        for turn, name in [(_said(row, at), row.id), *calls]:
            if turn and (name is None or (turn.role, name) not in taken):
                taken.append((turn.role, name))
                yield timed_entry(turn, name, offset)


def _without_copies(found: Iterator[tuple[int, _Row]]) -> Iterator[tuple[int, _Row]]:
    """Skip the messages that a compaction repeats under new ids, between its summary and its `$patch` row."""
    is_copying = False
    for offset, row in found:
        if row.patch != ABSENT:
            is_copying = False
        elif row.type == "user" and _is_summary(text_of(row.content)):
            is_copying = True
        elif not is_copying:
            yield offset, row


def _is_summary(text: str) -> bool:
    return _SUMMARY in text and text.lstrip().startswith((_SUMMARY, "<scratchpad>", "```"))


def prompt_words(prompt: str) -> str:
    steering = _STEERING.match(prompt)
    words = persons_words(steering[1] if steering else prompt.partition(_ATTACHED)[0])
    return "" if _GENERATED.match(words) else words


def outcome(text: str) -> tuple[str, int | None]:
    """The output and exit code in what the shell tool returns. Gemini prints the code only if it is not 0."""
    output = _WRAPPING.sub("", text.partition("\n\n<hook_context>")[0])
    if not output.startswith("Output: "):  # it was cancelled, or still runs
        return output, None
    footer: dict[str, str] = {}
    while (line := _FOOTER.match(output, max(output.rfind("\n"), 0))) and line[1] not in footer:
        footer[line[1]], output = line[2], output[: line.start()]
    code = footer.get("Exit Code", "" if "Signal" in footer else "0")
    output = output.removeprefix("Output: ")
    return "" if output == "(empty)" else output, int(code) if re.fullmatch(r"-?\d{1,9}", code) else None


def _said(row: _Row, at: float) -> Turn | None:
    if row.type == "gemini":
        role, text = Role.AGENT, without_notes(text_of(row.content)).strip()
    elif row.type == "user":
        role, text = Role.PERSON, prompt_words(text_of(row.display_content) or text_of(row.content))
    else:
        return None
    return Turn(role, text, at) if text else None


def _called(call: _Call, at: float) -> Turn | None:
    if call.status not in ("success", "error"):
        return None
    command = decode(_COMMAND, call.args) if call.name == SHELL else None
    if command is None:
        return verdict_turn(call.name, call.args, at)
    responses = (part.function_response.response for part in call.result or () if part.function_response)
    result = next(filter(None, responses), _Outcome())
    if result.error:
        return Turn(Role.COMMAND, command.command, at, without_notes(str(result.error)), is_error=True)
    return Turn(Role.COMMAND, command.command, at, *outcome(without_notes(str(result.output or ""))))
