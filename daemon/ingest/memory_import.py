"""Claude Code's auto-memory files as a source: each memory is a lesson, which follows the edits of its file.

For each file the key-value table holds a stamp, and the lesson of each memory in it. That is only hashes and ids, so
`forget` has nothing to erase there, and the id of a forgotten lesson keeps its memory from being learned again.
"""

import asyncio
import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from reflectd.config.environment import Profiles, with_profiles
from reflectd.config.errors import ReflectdError
from reflectd.config.settings import Settings
from reflectd.daemon.formats.front_matter import split_front_matter
from reflectd.daemon.formats.text_file import BadInput, check_decoded, located, read_text
from reflectd.daemon.history.conversation import Conversation, placeholder_in
from reflectd.daemon.history.discovery import home_of
from reflectd.daemon.history.exclusions import Exclusions
from reflectd.daemon.history.project_registry import ProjectRegistry
from reflectd.daemon.history.project_resolver import IdSource, Project, ProjectResolver
from reflectd.daemon.hosts.claude_code import memory_discovery, memory_origins
from reflectd.daemon.hosts.claude_code.memory_discovery import MemoryPlace
from reflectd.daemon.hosts.claude_code.memory_files import MemoryFile, read_memory
from reflectd.daemon.ingest.backlog import YIELD_EVERY
from reflectd.daemon.ingest.memory_updates import FileReading, Memory, MemoryReport, MemoryUpdater
from reflectd.store.model import ids, validation
from reflectd.store.store import Store

# Increase this whenever the same file would give different lessons, so that every file is read again.
FORMAT_VERSION = "2"


class _FileState(Struct, frozen=True):
    """What is stored about one memory file."""

    stamp: str = ""
    memories: tuple[Memory, ...] = ()


class MemoryImporter:
    """Learns from new and changed memory files.

    Run it after the history, so that a conversation's lessons come first.
    """

    def __init__(
        self, store: Store, settings: Settings, environment: Mapping[str, str], profiles: Callable[[], Profiles] = tuple
    ) -> None:
        self._store = store
        self._environment = environment
        self._profiles = profiles
        self._registry = ProjectRegistry(store, home_of(environment))
        self._exclusions = Exclusions(store, settings.sources.exclude_projects, home_of(environment))
        self._excluded_agents = settings.core.exclude_agents
        # Part of every stamp, so that all files are read again when the exclusions change.
        self._stamp_suffix = ids.text_key(FORMAT_VERSION, *self._exclusions.entries, "", *self._excluded_agents)

    async def history_among(self, paths: Sequence[str]) -> list[str]:
        """The paths that are not just memories."""
        return [path for path in paths if not await asyncio.to_thread(memory_discovery.holds_only_memories, path)]

    async def run(self, paths: Sequence[str] = ()) -> MemoryReport:
        report = MemoryReport()
        remembered = self._registry.remembered()
        for number, place in enumerate(await asyncio.to_thread(self._places, paths, list(remembered))):
            if self._state(place).stamp != place.stamp + self._stamp_suffix:
                await self._take(place, remembered, report, may_wait=not paths)
            elif number % YIELD_EVERY == 0:
                await asyncio.sleep(0)
        return report

    def _places(self, paths: Sequence[str], directories: list[str]) -> list[MemoryPlace]:
        if not paths:
            profiles = with_profiles(self._environment, self._profiles())
            found = (place for each in profiles for place in memory_discovery.usual_memories(each, directories))
            return list({place.path: place for place in found}.values())
        return [place for path in paths for place in memory_discovery.given_memories(self._environment, path)]

    def _state(self, place: MemoryPlace) -> _FileState:
        return self._store.key_values.get(_state_key(place), _FileState) or _FileState()

    def _save_state(self, place: MemoryPlace, memories: Sequence[Memory]) -> None:
        self._store.key_values.set(_state_key(place), _FileState(place.stamp + self._stamp_suffix, tuple(memories)))

    async def _take(
        self, place: MemoryPlace, remembered: Mapping[str, Project], report: MemoryReport, may_wait: bool
    ) -> None:
        before = self._state(place).memories
        try:
            reading = await asyncio.to_thread(self._read, place, remembered)
            is_excluded = reading.is_excluded or await self._exclusions.covers(reading.project, reading.directory)
            if reading.fault and not is_excluded:
                raise reading.fault
        except FileNotFoundError:
            return
        except OSError as error:
            report.failures.append(located(place.path, error))
            return
        except ReflectdError as error:
            report.failures.append(f"{located(place.path, error)} It is left out until it changes.")
            self._save_state(place, before)
            return
        if is_excluded:
            self._save_state(place, before)
        elif before or not (may_wait and self._origin_is_unread(reading)):
            with self._store.database.transaction():
                project = self._enter(reading.project, reading.directory) if reading.file.drafts else None
                with self._store.locality.learning_in(project):
                    self._save_state(place, MemoryUpdater(self._store, place, reading, project, report).keep(before))
            report.files += 1

    def _enter(self, project: Project | None, directory: str) -> str | None:
        if project and not project.id:
            return self._store.projects.by_name_alone(project.name)
        return self._registry.enter(project, filter(None, [project.root or directory])) if project else None

    def _read(self, place: MemoryPlace, remembered: Mapping[str, Project]) -> FileReading:
        """Read a file and find its project. Blocks, and does not touch the store."""
        file, origin = MemoryFile([]), None
        fault: BadInput | None = None
        try:
            file = _memory_file(place.path)
        except BadInput as error:
            fault = error  # reported later, unless its project is excluded
        if file.origin:
            origin = memory_origins.conversation_named(file.origin, place.transcripts)
        if place.directory:
            beside: Conversation | None = placeholder_in(place.directory)
        else:
            beside = memory_origins.conversation_beside(place.folder, remembered) or origin
        project, is_excluded = self._locate(place, beside, remembered)
        if origin and (origin.background or set(origin.agents) & set(self._excluded_agents)):
            is_excluded = True
        written_at, directory = file.modified or os.path.getmtime(place.path), beside.directory if beside else ""
        return FileReading(file, written_at, origin, project, is_excluded, directory, fault)

    def _locate(
        self, place: MemoryPlace, beside: Conversation | None, remembered: Mapping[str, Project]
    ) -> tuple[Project | None, bool]:
        """The project, and whether it is left out."""
        if beside:
            resolver = ProjectResolver([beside], remembered, home_of(self._environment))
            return resolver.project(beside), beside.background
        if not memory_origins.is_keyed(place.folder):
            return None, False
        # Only the name of Claude Code's folder for the project is known.
        key = place.folder.parent.name
        names = (memory_origins.key_of(name).strip("-").casefold() for name in self._exclusions.entries)
        return Project("", key, IdSource.DIRECTORY), any(f"-{name}-" in f"{key}-".casefold() for name in names)

    def _origin_is_unread(self, reading: FileReading) -> bool:
        if not (origin := reading.origin):
            return False
        progress = self._store.reading.progress(origin.path, origin.id)
        return progress is None or (progress.stamp != origin.stamp and progress.read_at < reading.written_at)


def _memory_file(path: Path) -> MemoryFile:
    check_decoded(text := read_text(path))
    file = read_memory(path, *split_front_matter(text))
    try:
        for draft in file.drafts:
            validation.clean_draft(draft, "", 0)
    except ReflectdError as error:
        raise BadInput(str(error)) from error
    return file


def _state_key(place: MemoryPlace) -> str:
    return f"memories.{hashlib.blake2b(os.fsencode(place.path), digest_size=16).hexdigest()}"
