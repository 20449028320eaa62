"""The adapter for Cursor, which runs the hooks in Claude Code's settings with events and replies of its own.

This follows the source of Cursor's SDK and has never been run with Cursor. Its history is not read.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec
from msgspec import Struct

from reflectd.config.hosts import CURSOR
from reflectd.config.paths import Paths
from reflectd.config.settings import Core
from reflectd.daemon.history.conversation import Conversation, Entry, ReadCursor
from reflectd.daemon.history.decoding import decode
from reflectd.daemon.history.discovery import SourcePath
from reflectd.daemon.hosts.adapter import FileSample, HostAdapter, Payload, SenderHints, existing, finished
from reflectd.daemon.hosts.events import Event, Hook, Reply, SessionStarted

_AS_IN_CLAUDE_CODE = {
    "sessionStart": "SessionStart",
    "beforeSubmitPrompt": "UserPromptSubmit",
    "preToolUse": "PreToolUse",
    "postToolUse": "PostToolUse",
    "preCompact": "PreCompact",
}


class _Event(Struct):
    hook_event_name: str
    conversation_id: str | None = None
    session_id: str | None = None
    cwd: str | None = None
    workspace_roots: list[str] | None = None
    project: str | None = None
    prompt: str | None = None
    tool_name: object = None
    tool_input: object = None
    tool_output: object = None


class _ShellOutput(Struct, rename="camel"):
    output: str = ""
    stdout: str = ""
    stderr: str = ""
    exit_code: int | None = None


_EVENT = msgspec.json.Decoder(_Event)
_SHELL_OUTPUT = msgspec.json.Decoder(_ShellOutput)


class Cursor(HostAdapter):
    host = CURSOR
    shows_messages = False
    deferred_events = ("PreCompact",)  # no event follows a compaction

    def history_paths(self, home: Path, environment: Mapping[str, str], core: Core) -> list[SourcePath]:
        return []

    def survey(self, sample: FileSample) -> list[Conversation] | None:
        return None

    def read(self, conversation: Conversation, cursor: ReadCursor) -> Iterator[Entry]:
        return iter(())

    def instruction_files(self, folder: Path) -> list[Path]:
        return existing(folder, "AGENTS.md", "CLAUDE.md")

    def own_instructions(self, paths: Paths) -> None:
        return None

    def has_sent(self, hints: SenderHints) -> bool:
        return hints.cursor_version is not None

    def payload_of(self, body: bytes) -> Payload | None:
        event = decode(_EVENT, body)
        if event is None:
            return None
        return Payload(
            _AS_IN_CLAUDE_CODE.get(event.hook_event_name, event.hook_event_name),
            event.conversation_id or event.session_id or "",
            cwd=event.cwd or next(iter(event.workspace_roots or ()), None),
            project=event.project,
            prompt=event.prompt,
            tool_name="Bash" if event.tool_name == "Shell" else event.tool_name,
            tool_input=event.tool_input,
            tool_response=event.tool_output,
        )

    async def event_of(self, payload: Payload) -> Event | None:
        match payload.hook_event_name, payload.tool_response:
            case "PostToolUse", str(text) if payload.command:
                ran = decode(_SHELL_OUTPUT, text.encode()) or _ShellOutput(text)
                return finished(payload.command, ran.output or f"{ran.stdout}\n{ran.stderr}".strip(), ran.exit_code)
            case "PreCompact", _:
                return SessionStarted(has_lost_context=True)
        return await super().event_of(payload)

    def render_hook(self, hook: Hook, reply: Reply) -> dict[str, object]:
        if reply.stops:
            return {"permission": "deny", "agent_message": reply.notes, "user_message": reply.notes}
        return {"additional_context": reply.notes}
