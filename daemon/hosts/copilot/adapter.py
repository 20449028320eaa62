"""The adapter for GitHub Copilot CLI."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec
from msgspec import Struct

from reflectd.config.hosts import COPILOT
from reflectd.config.paths import Paths, locate
from reflectd.config.settings import Core
from reflectd.daemon.history.conversation import Conversation, Entry, ReadCursor
from reflectd.daemon.history.decoding import decode
from reflectd.daemon.history.discovery import SourcePath
from reflectd.daemon.hosts.adapter import FileSample, HostAdapter, Payload, existing, finished
from reflectd.daemon.hosts.copilot import transcripts
from reflectd.daemon.hosts.events import Event, Hook, PromptSubmitted, Reply, SessionStarted


class _ToolResult(Struct, rename="camel"):
    text_result_for_llm: str = ""


class _Event(Struct, rename="camel"):
    session_id: str
    cwd: str | None = None
    transcript_path: str | None = None
    project: str | None = None
    agent_id: str | None = None
    agent_type: str | None = None
    agent_name: str | None = None
    source: object = None
    prompt: str | None = None
    tool_name: str | None = None
    tool_args: object = None
    tool_result: _ToolResult | None = None
    error: object = None
    trigger: object = None
    reason: object = None

    @property
    def name(self) -> str:
        """Claude Code's name for this event. Copilot sends no name, so it is inferred from the fields."""
        telling = {
            "PostToolUse": self.tool_result,
            "PostToolUseFailure": self.error if self.tool_name else None,
            "PreToolUse": self.tool_name,
            "UserPromptSubmit": self.prompt,
            "PreCompact": self.trigger,
            "SessionEnd": self.reason,
            "SubagentStart": self.agent_name and self.agent_id,
            "SessionStart": self.source,
        }
        return next((name for name, value in telling.items() if value is not None), "")

    @property
    def arguments(self) -> object:
        """The tool's arguments. Older versions send them as JSON text, and all versions send a patch as plain text."""
        if not isinstance(self.tool_args, str):
            return self.tool_args
        return decode(_ARGUMENTS, self.tool_args.encode()) or {"patchText": self.tool_args}


_EVENT = msgspec.json.Decoder(_Event)
_ARGUMENTS = msgspec.json.Decoder(dict[str, object])


class Copilot(HostAdapter):
    host = COPILOT
    shows_messages = False
    deferred_events = ("PreCompact",)  # no event follows a compaction

    def history_paths(self, home: Path, environment: Mapping[str, str], core: Core) -> list[SourcePath]:
        return [SourcePath(locate(self.host.folder, home, environment) / self.host.history_folder, ("events.jsonl",))]

    def survey(self, sample: FileSample) -> list[Conversation] | None:
        is_log = sample.row and sample.row.type == transcripts.START
        found = transcripts.survey(sample.path, sample.stamp, sample.modified) if is_log else None
        return [found] if found else None

    def read(self, conversation: Conversation, cursor: ReadCursor) -> Iterator[Entry]:
        return transcripts.read(conversation, cursor)

    def instruction_files(self, folder: Path) -> list[Path]:
        return existing(folder, "AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md")

    def own_instructions(self, paths: Paths) -> Path:
        return paths.folder(self.host) / "copilot-instructions.md"

    def payload_of(self, body: bytes) -> Payload | None:
        event = decode(_EVENT, body)
        if event is None:
            return None
        return Payload(
            event.name,
            event.session_id,
            cwd=event.cwd,
            transcript_path=event.transcript_path,
            project=event.project,
            agent_id=event.agent_id,
            agent_type=event.agent_type,
            source=event.source,
            prompt=event.prompt,
            tool_name="Bash" if event.tool_name == transcripts.SHELL else event.tool_name,
            tool_input=event.arguments,
            tool_response=event.tool_result and event.tool_result.text_result_for_llm,
            error=event.error,
        )

    async def event_of(self, payload: Payload) -> Event | None:
        match payload.hook_event_name:
            case "UserPromptSubmit":
                return PromptSubmitted(transcripts.prompt_words(payload.prompt or ""))
            case "PostToolUse" if payload.command:
                return finished(payload.command, *transcripts.outcome(str(payload.tool_response)))
            case "SessionStart" if payload.source == "resume":  # Copilot keeps all notes but this hook's
                return SessionStarted(has_lost_opening=True)
            case "PreCompact":
                return SessionStarted(has_lost_context=True)
        return await super().event_of(payload)

    def render_hook(self, hook: Hook, reply: Reply) -> dict[str, object]:
        if reply.stops:
            return {"permissionDecision": "deny", "permissionDecisionReason": reply.notes}
        return {"additionalContext": reply.notes}
