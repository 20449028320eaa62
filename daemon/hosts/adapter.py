"""The interface that each agent implements. The defaults use Claude Code's hook JSON, which others have adopted."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from reflectd.config.files import decode_verbatim
from reflectd.config.hosts import Host
from reflectd.config.paths import Paths
from reflectd.config.settings import Core
from reflectd.daemon.history.conversation import Conversation, Entry, ReadCursor, Role, Turn
from reflectd.daemon.history.decoding import decode
from reflectd.daemon.history.discovery import SourcePath
from reflectd.daemon.history.episode import elide_middle
from reflectd.daemon.history.user_text import persons_words, without_notes
from reflectd.daemon.hosts import events
from reflectd.daemon.hosts.events import Event, Hook, HookContext, Remote, Reply

MAX_OUTPUT_CHARS = 24_000
MAX_FILES = 50

_PATH_KEYS = ("file_path", "filePath", "notebook_path", "path")
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", re.MULTILINE)


class EarlyRow(Struct, rename="camel"):
    """The fields of an early row that show which host wrote a file."""

    type: str
    session_id: object = None
    payload: object = None


class FileSample(Struct):
    """The start of a file that may be history."""

    path: str
    stamp: str
    modified: float
    head: bytes
    row: EarlyRow | None  # None in the last sample, after no host has recognised any row


class Payload(Struct, frozen=True):
    """A hook's input, in Claude Code's format."""

    hook_event_name: str
    session_id: str
    cwd: str | None = None
    transcript_path: str | None = None
    agent_id: str | None = None  # of a subagent, which has a context of its own
    agent_type: str | None = None
    project: str | None = None  # the plugin's REFLECT_PROJECT
    source: object = None
    prompt: str | None = None
    tool_name: object = None
    tool_input: object = None
    tool_use_id: str | None = None
    tool_response: object = None
    error: object = None
    is_interrupt: bool | None = None
    model: object = None
    trigger: object = None  # what started a compaction

    @property
    def command(self) -> str:
        match self.tool_input:
            case {"command": str(command)} if self.tool_name in (None, "Bash"):
                return command
        return ""

    @property
    def files(self) -> tuple[str, ...]:
        """The files that a file tool names, in its arguments or in a patch."""
        if not isinstance(self.tool_input, dict) or str(self.tool_name).startswith("mcp__"):
            return ()
        texts = {key: value for key, value in self.tool_input.items() if isinstance(value, str)}
        patched = _PATCHED_FILE.findall(texts.get("command") or texts.get("patchText", ""))
        return (*(texts[key] for key in _PATH_KEYS if key in texts), *patched)[:MAX_FILES]


class SenderHints(Struct):
    """The fields of a hook's input that show which host sent it. Some hosts run another's hooks."""

    cursor_version: object = None
    model: object = None
    transcript_path: object = None


_PAYLOAD = msgspec.json.Decoder(Payload)


class HostAdapter(ABC):
    """Everything that the daemon needs to know about one agent."""

    host: Host
    follows_imports = False  # it loads the files that an instruction file names as `@path`
    shows_messages = True  # it can show the person a message from a hook
    warns_before_commands = True  # it passes on a pre-command note that comes without a denial
    deferred_events: tuple[str, ...] = ()  # start events whose reply cannot hold the opening notes

    @abstractmethod
    def history_paths(self, home: Path, environment: Mapping[str, str], core: Core) -> list[SourcePath]:
        """The files and folders in which this host keeps its history."""

    @abstractmethod
    def survey(self, sample: FileSample) -> list[Conversation] | None:
        """The conversations in a file, or None if it is not this host's history."""

    @abstractmethod
    def read(self, conversation: Conversation, cursor: ReadCursor) -> Iterator[Entry]:
        """The conversation's turns from `cursor` on. Moves the cursor to the end."""

    @abstractmethod
    def instruction_files(self, folder: Path) -> list[Path]:
        """The instruction files that this host loads from one folder of a checkout."""

    @abstractmethod
    def own_instructions(self, paths: Paths) -> Path | None:
        """The person's instruction file for all projects, if this host has one."""

    def resume_command(self, conversation: str) -> list[str]:
        """The command line that reopens a conversation."""
        return [self.host.executable, "--resume", conversation]

    def loads_shared_file(self, paths: Paths, names: Sequence[str]) -> bool:
        """Whether the host's settings load SHARED.md under one of these names, so that a hook need not repeat it."""
        return False

    def conversation_of(self, meta: Mapping[str, Any]) -> str | None:
        """The conversation's id in the metadata of an MCP call."""
        return None

    def call_id_of(self, meta: Mapping[str, Any]) -> str | None:
        """The tool call's id in that metadata, for a host that sends no conversation id. A hook links the two."""
        return None

    def size(self, text: str) -> int:
        """The length of `text` in the unit in which the host limits a hook's reply. JavaScript counts UTF-16 units."""
        return len(text.encode("utf-16-le", "replace")) // 2

    def has_sent(self, hints: SenderHints) -> bool:
        """Whether an event is surely this host's, whichever host's hook brought it."""
        return False

    def payload_of(self, body: bytes) -> Payload | None:
        """Decode a hook's input. A host with a format of its own translates it here."""
        return decode(_PAYLOAD, body)

    async def parse_hook(self, body: bytes, remote: Remote | None = None) -> Hook | None:
        payload = self.payload_of(body)
        if payload is None or not payload.session_id:
            return None
        context = HookContext(
            self.host.id,
            payload.agent_id or payload.session_id,
            payload.cwd or "",
            agent=payload.agent_type or "",
            transcript="" if remote else payload.transcript_path or "",
            project=payload.project or "",
            is_subagent=bool(payload.agent_id),
            remote=remote,
        )
        name = payload.hook_event_name
        return Hook(name, context, await self.event_of(payload), name in self.deferred_events)

    async def event_of(self, payload: Payload) -> Event | None:
        """The neutral event for a hook's input, or None if reflectd ignores it."""
        has_run = payload.command and not payload.is_interrupt
        match payload.hook_event_name:
            case "SessionStart" | "SubagentStart":
                return events.SessionStarted(has_lost_context=payload.source == "compact")
            case "UserPromptSubmit":
                return events.PromptSubmitted(persons_words(payload.prompt or ""))
            case "PreToolUse" if payload.command:
                return events.CommandStarting(payload.command)
            case "PreToolUse" | "PostToolUse" if not payload.command and payload.files:
                return events.FilesUsed(payload.files)
            case "PreToolUse":
                return events.ToolCalled(payload.tool_use_id or "")
            case "PostToolUse" if has_run:
                return finished(payload.command, _text(payload.tool_response), await self.exit_code(payload))
            case "PostToolUseFailure" if has_run:
                return finished(payload.command, _text(payload.error), is_error=True)
            case "PreCompact":
                return events.Compacted()
            case "SessionEnd":
                return events.SessionEnded()
        return None

    async def exit_code(self, payload: Payload) -> int | None:
        """The exit code of a command that the host does not report as failed."""
        return 0

    def render_hook(self, hook: Hook, reply: Reply) -> dict[str, object]:
        """The JSON that the hook prints for a reply."""
        said = {"additionalContext": reply.notes}
        if reply.stops:
            said = {"permissionDecision": "deny", "permissionDecisionReason": reply.notes}
        shown = {"systemMessage": reply.message} if reply.message else {}
        return {"hookSpecificOutput": {"hookEventName": hook.name, **said}, **shown}


def finished(command: str, output: str, exit_code: int | None = None, is_error: bool = False) -> Event:
    """The event for a finished command. Only the start and the end of a long output are kept."""
    kept = elide_middle(without_notes(output), MAX_OUTPUT_CHARS)
    return events.CommandFinished(Turn(Role.COMMAND, command, time.time(), kept, exit_code, is_error))


def _text(output: object) -> str:
    parts = [output.get("stdout"), output.get("stderr")] if isinstance(output, dict) else [output]
    return "\n".join(part for part in parts if isinstance(part, str))


def existing(folder: Path, *names: str) -> list[Path]:
    return [folder / name for name in names if (folder / name).is_file()]


def any_file_matches(files: Sequence[Path], pattern: str) -> bool:
    """Whether any of the files matches the regular expression."""
    try:
        texts = [decode_verbatim(file.read_bytes()) for file in files if file.exists()]
    except OSError:
        return False
    return any(re.search(pattern, text, re.MULTILINE) for text in texts)
