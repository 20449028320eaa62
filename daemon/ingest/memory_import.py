"""Claude Code's auto-memory files as a source: each memory is a lesson, which follows the edits of its file.

For each file the key-value table holds a stamp, and the lesson of each memory in it. That is only hashes and ids, so
`forget` has nothing to erase there, and the id of a forgotten lesson keeps its memory from being learned again.
"""

import asyncio
import hashlib
import os
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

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
from reflectd.daemon.hosts.claude_code import memory_discovery
from reflectd.daemon.hosts.claude_code.memory_discovery import MemoryPlace
from reflectd.daemon.hosts.claude_code.memory_files import METHOD, MemoryFile, is_index, read_memory
from reflectd.daemon.ingest.backlog import YIELD_EVERY
from reflectd.daemon.lessons.candidates import CandidateService
from reflectd.daemon.text.comparison import contradicts, covers
from reflectd.store.lessons.queries import Lesson
from reflectd.store.lessons.upsert import CONVERSATION, Outcome
from reflectd.store.model import ids, validation
from reflectd.store.model.drafts import BY_PERSON, Draft, Source
from reflectd.store.model.events import Action
from reflectd.store.search.terms import query_terms
from reflectd.store.store import Store
from reflectd.store.usage.strength_cache import LIVE

# Two wordings are taken for one thing when this share of each one's title is found in the other.
SHARED_WORDS = 0.5
CANDIDATES = 30
MAX_GONE = 200  # memories that are remembered after they have left their file
_STEM_CHARS = 5
_SKETCH_BITS = 63

# Increase this whenever the same file would give different lessons, so that every file is read again.
FORMAT_VERSION = "2"


class Memory(Struct, frozen=True, array_like=True):
    """What is stored about one memory in a file: hashes of its text, and its lesson's id."""

    text: str  # a hash
    sketch: int
    lesson: str  # empty if it made none


@dataclass(slots=True)
class MemoryReport:
    files: int = 0  # those that were new or had changed
    learned: list[str] = field(default_factory=list)
    proposed: list[str] = field(default_factory=list)
    updated: int = 0
    failures: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class FileReading:
    """A parsed memory file, with where it came from."""

    file: MemoryFile
    written_at: float
    origin: Conversation | None
    project: Project | None
    is_excluded: bool  # as far as the file and its place tell
    directory: str
    fault: BadInput | None


class MemoryUpdater:
    """Brings the lessons of one file up to date."""

    def __init__(
        self, store: Store, place: MemoryPlace, reading: FileReading, project: str | None, report: MemoryReport
    ) -> None:
        self._store = store
        self._path = place.path
        self._origin = reading.file.origin
        self._written_at = reading.written_at
        self._drafts = reading.file.drafts
        self._bare_titles = reading.file.bare_titles
        self._report = report
        self._project = project

    def keep(self, before: Sequence[Memory]) -> Sequence[Memory]:
        """Learn or update a lesson for each memory that is not in `before`. Returns the memories to store."""
        texts = {ids.text_key(draft.title, draft.body): draft for draft in self._drafts}
        kept = {memory.text: memory for memory in before if memory.text in texts}
        gone = [memory for memory in before if memory.text not in texts]
        for text, draft in texts.items():
            if text not in kept:
                sketch = _sketch(self._bare_titles.get(draft.title, draft.title))
                if earlier := self._earlier(gone, sketch):
                    gone.remove(earlier)
                kept[text] = Memory(text, sketch, self._lesson(draft, earlier.lesson if earlier else ""))
        # Those that are gone stay known, since a file may be read while it is half saved.
        return [*kept.values(), *gone[:MAX_GONE]]

    def _earlier(self, gone: Sequence[Memory], sketch: int) -> Memory | None:
        """The memory that a new text is an edit of. A topic file holds only one."""
        nearest = max(gone, key=lambda memory: _similarity(memory.sketch, sketch), default=None)
        if nearest and is_index(self._path) and _similarity(nearest.sketch, sketch) <= SHARED_WORDS:
            return None
        return nearest

    def _lesson(self, draft: Draft, earlier: str) -> str:
        if earlier and self._store.ledger.is_forgotten(earlier):
            return earlier
        if earlier and (held := self._store.lessons.get(self._store.ledger.current_generation(earlier))):
            return self._update(held, draft)
        return self._learn(draft)

    def _update(self, held: Lesson, draft: Draft) -> str:
        edits = self._store.lessons.history(held.id)[1]
        is_the_persons = any(edit.by_person and edit.values.keys() & {"title", "body"} for edit in edits)
        if is_the_persons or held.content.method == BY_PERSON:
            return held.id
        self._report.updated += 1
        return self._store.editor.edit(held.id, title=draft.title, body=draft.body, by_person=False)

    def _learn(self, draft: Draft) -> str:
        store, origin = self._store, self._origin
        sources = [Source(METHOD, self._path.name, draft.title, at=self._written_at)]
        same = self._learned_in_origin(draft) if origin else None
        if origin:
            if store.erasure.blocks(origin, self._written_at):
                return ""
            if not same and CandidateService(store).echoed([origin], draft.title):
                return ""
            sources.append(Source(CONVERSATION, origin, at=self._written_at))
        learned = store.upserter.learn(replace(draft, project=self._project, sources=tuple(sources)), same_as=same)
        if learned.outcome is Outcome.NEW:
            (self._report.learned if draft.state == "active" else self._report.proposed).append(learned.id)
        return learned.id

    def _learned_in_origin(self, draft: Draft) -> str | None:
        """The lesson that the memory's own conversation already taught, if it says the same."""
        store = self._store
        hits = store.text.search(draft.title, (*LIVE, "proposed", "archived", "rejected", "superseded"), CANDIDATES)
        for held in store.lessons.many(hit.lesson for hit in hits if hit.project in (None, self._project)):
            is_taken = any(source.type == METHOD for source in held.content.sources)
            is_from_origin = Action.LEARNED in store.usage.actions_in(held.survivor, self._origin)
            if is_from_origin and not is_taken and _are_alike(draft, held) and not contradicts(draft.title, held.title):
                return held.id
        return None


def _sketch(title: str) -> int:
    """A small Bloom filter of the title's words: enough to recognise an edited title, too little to read it."""
    # Sketches are stored, so these stems must stay as they are.
    stems = {word.removesuffix("s")[:_STEM_CHARS] for word in query_terms(title)}
    return sum({1 << (zlib.crc32(stem.encode()) % _SKETCH_BITS) for stem in stems})


def _similarity(first: int, second: int) -> float:
    return (first & second).bit_count() / ((first | second).bit_count() or 1)


def _are_alike(draft: Draft, held: Lesson) -> bool:
    # Only the first paragraph: a long memory that mentions a lesson on the way is not that lesson.
    opening = draft.body.partition("\n\n")[0]
    quotes = " ".join(source.quote for source in held.content.sources)
    is_in_draft = covers(f"{draft.title} {opening}", held.title, SHARED_WORDS)
    return is_in_draft and covers(f"{held.title} {held.body} {quotes}", draft.title, SHARED_WORDS)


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
            origin = memory_discovery.conversation_named(file.origin, place.transcripts)
        if place.directory:
            beside: Conversation | None = placeholder_in(place.directory)
        else:
            beside = memory_discovery.conversation_beside(place.folder, remembered) or origin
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
        if not memory_discovery.is_keyed(place.folder):
            return None, False
        # Only the name of Claude Code's folder for the project is known.
        key = place.folder.parent.name
        names = (memory_discovery.key_of(name).strip("-").casefold() for name in self._exclusions.entries)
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
