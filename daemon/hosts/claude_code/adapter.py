"""The adapter for Claude Code."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from reflectd.config.hosts import CLAUDE_CODE
from reflectd.config.paths import Paths, locate
from reflectd.config.settings import Core
from reflectd.daemon.history.conversation import Conversation, Entry, ReadCursor
from reflectd.daemon.history.discovery import TRANSCRIPT_SUFFIXES, SourcePath
from reflectd.daemon.hosts.adapter import FileSample, HostAdapter, any_file_matches, existing
from reflectd.daemon.hosts.claude_code import transcripts

INSTRUCTION_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
# Row types that identify a transcript of Claude Code even if it has no prompt.
_BOOKKEEPING = ("summary", "file-history-snapshot")


class ClaudeCode(HostAdapter):
    host = CLAUDE_CODE
    follows_imports = True

    def history_paths(self, home: Path, environment: Mapping[str, str], core: Core) -> list[SourcePath]:
        return [SourcePath(locate(self.host.folder, home, environment) / self.host.history_folder, TRANSCRIPT_SUFFIXES)]

    def survey(self, sample: FileSample) -> list[Conversation] | None:
        if not (sample.row and (sample.row.session_id or sample.row.type in _BOOKKEEPING)):
            return None
        found = transcripts.survey(sample.path, sample.stamp, sample.modified)
        return [found] if found else []

    def read(self, conversation: Conversation, cursor: ReadCursor) -> Iterator[Entry]:
        return transcripts.read(conversation, cursor)

    def instruction_files(self, folder: Path) -> list[Path]:
        own = existing(folder, *INSTRUCTION_FILES) or existing(folder, "AGENTS.md")
        return own + sorted(folder.glob(".claude/rules/**/*.md"))

    def own_instructions(self, paths: Paths) -> Path:
        return paths.claude / "CLAUDE.md"

    def loads_shared_file(self, paths: Paths, names: Sequence[str]) -> bool:
        imports = "|".join(re.escape(name.replace(" ", "\\ ")) for name in names)
        return any_file_matches([self.own_instructions(paths)], rf"(?<!\S)@(?:{imports})(?!\S)")

    def call_id_of(self, meta: Mapping[str, Any]) -> str | None:
        return meta.get("claudecode/toolUseId")
