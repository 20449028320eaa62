"""The adapter for OpenCode 1 and 2, where reflectd's plugin imitates Claude Code's hooks."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from reflectd.config.hosts import OPENCODE, OPENCODE_DATA, OPENCODE_SETTINGS
from reflectd.config.paths import Paths, expand_home, locate
from reflectd.config.settings import Core
from reflectd.daemon.history.conversation import Conversation, Entry, HistoryFormat, ReadCursor
from reflectd.daemon.history.discovery import SourcePath
from reflectd.daemon.hosts.adapter import FileSample, HostAdapter, Payload, any_file_matches, existing
from reflectd.daemon.hosts.events import Event, PromptSubmitted, SessionStarted
from reflectd.daemon.hosts.opencode import database, json_files
from reflectd.daemon.hosts.opencode.messages import prompt_words

_FILE_READERS = {
    HistoryFormat.OPENCODE_FOLDERS: json_files.read_folders,
    HistoryFormat.OPENCODE_EXPORT: json_files.read_export,
}


class OpenCode(HostAdapter):
    host = OPENCODE
    shows_messages = False  # it may have no window

    def history_paths(self, home: Path, environment: Mapping[str, str], core: Core) -> list[SourcePath]:
        data, named = locate(OPENCODE_DATA, home, environment), environment.get("OPENCODE_DB", "")
        if chosen := core.opencode_db or (named != ":memory:" and named):
            databases = [data / expand_home(chosen, home)]
        else:
            databases = [data / "opencode.db", *sorted(data.glob("opencode-*.db"))]
        return [*map(SourcePath, databases), SourcePath(data / "storage" / "session", (".json",))]

    def survey(self, sample: FileSample) -> list[Conversation] | None:
        if sample.head.startswith(database.SQLITE_MAGIC):
            return database.survey(sample.path)
        is_document = sample.row is None and b"{" in sample.head
        found = json_files.survey(sample.path, sample.stamp, sample.modified) if is_document else None
        return [found] if found else None

    def read(self, conversation: Conversation, cursor: ReadCursor) -> Iterator[Entry]:
        return _FILE_READERS.get(conversation.layout, database.read)(conversation, cursor)

    def resume_command(self, conversation: str) -> list[str]:
        return [self.host.executable, "--session", conversation]

    def instruction_files(self, folder: Path) -> list[Path]:
        return existing(folder, "AGENTS.md", "CLAUDE.md")[:1]

    def own_instructions(self, paths: Paths) -> Path:
        return paths.opencode / "AGENTS.md"

    def loads_shared_file(self, paths: Paths, names: Sequence[str]) -> bool:
        strings = "|".join(re.escape(json.dumps(name, ensure_ascii=each)) for name in names for each in (True, False))
        return any_file_matches([paths.opencode / name for name in OPENCODE_SETTINGS], rf"^(?![ \t]*//).*(?:{strings})")

    def conversation_of(self, meta: Mapping[str, Any]) -> str | None:
        return meta.get("ai.opencode/sessionID")

    async def event_of(self, payload: Payload) -> Event | None:
        match payload.hook_event_name:
            case "SessionStart" if payload.source is None:
                # The first release's plugin keeps its notes in memory, and starts again whenever it has none.
                return SessionStarted(has_lost_context=True)
            case "UserPromptSubmit":
                return PromptSubmitted(prompt_words(payload.prompt or ""))
        return await super().event_of(payload)
