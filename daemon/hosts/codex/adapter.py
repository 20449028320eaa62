"""The adapter for Codex."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from reflectd.config.hosts import CODEX
from reflectd.config.paths import Paths, locate
from reflectd.config.settings import Core
from reflectd.daemon.history.conversation import Conversation, Entry, ReadCursor
from reflectd.daemon.history.discovery import TRANSCRIPT_SUFFIXES, SourcePath
from reflectd.daemon.hosts.adapter import FileSample, HostAdapter, Payload, SenderHints, existing
from reflectd.daemon.hosts.codex import exit_codes, transcripts
from reflectd.daemon.hosts.events import Event

P = ParamSpec("P")
T = TypeVar("T")

# Codex runs a hidden agent to review approvals. Its model alone does not identify it, since some providers lack it.
_REVIEWER_MODEL, _REVIEWER_AGENT = "codex-auto-review", "guardian"
_REVIEWER_PROMPT = "The following is the Codex agent history"


async def _in_thread(read: Callable[P, T], /, *arguments: P.args, **keywords: P.kwargs) -> T:
    import asyncio  # here, because the reading worker loads the adapters too, and needs no event loop

    return await asyncio.to_thread(read, *arguments, **keywords)


class Codex(HostAdapter):
    host = CODEX

    def history_paths(self, home: Path, environment: Mapping[str, str], core: Core) -> list[SourcePath]:
        folder = locate(self.host.folder, home, environment)
        return [SourcePath(folder / name, TRANSCRIPT_SUFFIXES) for name in ("sessions", "archived_sessions")]

    def survey(self, sample: FileSample) -> list[Conversation] | None:
        is_rollout = sample.row and sample.row.payload
        found = transcripts.survey(sample.path, sample.stamp, sample.modified) if is_rollout else None
        return [found] if found else None

    def read(self, conversation: Conversation, cursor: ReadCursor) -> Iterator[Entry]:
        return transcripts.read(conversation, cursor)

    def resume_command(self, conversation: str) -> list[str]:
        return [self.host.executable, "resume", conversation]

    def instruction_files(self, folder: Path) -> list[Path]:
        return existing(folder, "AGENTS.override.md", "AGENTS.md")[:1]

    def own_instructions(self, paths: Paths) -> Path:
        return paths.codex / "AGENTS.md"

    def conversation_of(self, meta: Mapping[str, Any]) -> str | None:
        return meta.get("threadId")

    def size(self, text: str) -> int:
        return len(text.encode(errors="replace"))

    def has_sent(self, hints: SenderHints) -> bool:
        return hints.model == _REVIEWER_MODEL or Path(str(hints.transcript_path)).name.startswith("rollout-")

    async def event_of(self, payload: Payload) -> Event | None:
        is_reviewer = payload.model == _REVIEWER_MODEL or payload.agent_type == _REVIEWER_AGENT
        if is_reviewer or (payload.prompt or "").lstrip().startswith(_REVIEWER_PROMPT):
            return None
        if await _in_thread(transcripts.is_background, payload.transcript_path or ""):
            return None
        return await super().event_of(payload)

    async def exit_code(self, payload: Payload) -> int | None:
        return await _in_thread(exit_codes.exit_code, payload.transcript_path or "", payload.tool_use_id or "")
