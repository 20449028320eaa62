"""The adapter for Gemini CLI."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from reflectd.config.hosts import GEMINI
from reflectd.config.paths import Paths, locate
from reflectd.config.settings import Core
from reflectd.daemon.history.conversation import Conversation, Entry, ReadCursor
from reflectd.daemon.history.discovery import SourcePath
from reflectd.daemon.hosts.adapter import FileSample, HostAdapter, Payload, existing, finished
from reflectd.daemon.hosts.events import Event, Hook, PromptSubmitted, Reply, SessionStarted
from reflectd.daemon.hosts.gemini import transcripts

_AS_IN_CLAUDE_CODE = {"BeforeTool": "PreToolUse", "AfterTool": "PostToolUse"}


class Gemini(HostAdapter):
    host = GEMINI
    follows_imports = True
    # With text from SessionStart in front of a prompt, a resumed conversation loses that whole prompt.
    deferred_events = ("SessionStart", "PreCompress")
    warns_before_commands = False

    def history_paths(self, home: Path, environment: Mapping[str, str], core: Core) -> list[SourcePath]:
        projects = locate(self.host.folder, home, environment) / "tmp"
        return [SourcePath(chats, (".jsonl",)) for chats in sorted(projects.glob("*/chats"))]

    def survey(self, sample: FileSample) -> list[Conversation] | None:
        is_chat = b'"projectHash"' in sample.head
        found = transcripts.survey(sample.path, sample.stamp, sample.modified) if is_chat else None
        return [found] if found else None

    def read(self, conversation: Conversation, cursor: ReadCursor) -> Iterator[Entry]:
        return transcripts.read(conversation, cursor)

    def instruction_files(self, folder: Path) -> list[Path]:
        return existing(folder, "GEMINI.md")

    def own_instructions(self, paths: Paths) -> Path:
        return paths.folder(self.host) / "GEMINI.md"

    async def event_of(self, payload: Payload) -> Event | None:
        name = payload.hook_event_name
        tool = "Bash" if payload.tool_name == transcripts.SHELL else payload.tool_name
        payload = replace(payload, hook_event_name=_AS_IN_CLAUDE_CODE.get(name, name), tool_name=tool)
        match name, payload.tool_response:
            case "BeforeAgent", _:
                return PromptSubmitted(transcripts.prompt_words(payload.prompt or ""))
            case "AfterTool", {"llmContent": str(text)} if payload.command:
                return finished(payload.command, *transcripts.outcome(text))
            case "PreCompress", _:
                return SessionStarted(has_lost_context=True) if payload.trigger == "manual" else None
        return await super().event_of(payload)

    def render_hook(self, hook: Hook, reply: Reply) -> dict[str, object]:
        return {"decision": "deny", "reason": reply.notes} if reply.stops else super().render_hook(hook, reply)
