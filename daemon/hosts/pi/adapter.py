"""The adapter for Pi, where reflectd's extension imitates Claude Code's hooks."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from reflectd.config.hosts import PI
from reflectd.config.paths import Paths, expand_home, locate
from reflectd.config.settings import Core
from reflectd.daemon.history.conversation import Conversation, Entry, ReadCursor
from reflectd.daemon.history.decoding import decode
from reflectd.daemon.history.discovery import SourcePath
from reflectd.daemon.hosts.adapter import FileSample, HostAdapter, existing
from reflectd.daemon.hosts.pi import transcripts


class _Settings(msgspec.Struct, rename="camel"):
    session_dir: str = ""


_SETTINGS = msgspec.json.Decoder(_Settings)


class Pi(HostAdapter):
    host = PI
    shows_messages = False  # it may have no window

    def history_paths(self, home: Path, environment: Mapping[str, str], core: Core) -> list[SourcePath]:
        folder = locate(self.host.folder, home, environment)
        moved = filter(None, [environment.get("PI_CODING_AGENT_SESSION_DIR"), _session_dir(folder / "settings.json")])
        folders = [folder / self.host.history_folder, *(home / expand_home(each, home) for each in moved)]
        return [SourcePath(folder, (".jsonl",)) for folder in folders]

    def survey(self, sample: FileSample) -> list[Conversation] | None:
        is_session = sample.row and sample.row.type == transcripts.START
        found = transcripts.survey(sample.path, sample.stamp, sample.modified) if is_session else None
        return [found] if found else None

    def read(self, conversation: Conversation, cursor: ReadCursor) -> Iterator[Entry]:
        return transcripts.read(conversation, cursor)

    def resume_command(self, conversation: str) -> list[str]:
        return [self.host.executable, "--session", conversation]

    def instruction_files(self, folder: Path) -> list[Path]:
        return existing(folder, "AGENTS.override.md", "AGENTS.md", "CLAUDE.md")[:1]

    def own_instructions(self, paths: Paths) -> Path:
        folder = paths.folder(self.host)
        return next(iter(self.instruction_files(folder)), folder / "AGENTS.md")


def _session_dir(settings: Path) -> str:
    """The `sessionDir` setting. A relative one is ignored, since it is a different folder in each project."""
    try:
        found = decode(_SETTINGS, settings.read_bytes())
    except OSError:
        return ""
    return found.session_dir if found and found.session_dir.startswith(("/", "~")) else ""
