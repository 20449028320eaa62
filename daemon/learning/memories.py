"""Claude Code's auto-memory files as a source: each memory is a lesson, which follows the edits of its file.

For each file the memo holds a stamp, and the lesson of each memory in it. That is only hashes and ids, so
`forget` has nothing to erase there, and the id of a forgotten lesson keeps its memory from being learned again.
"""

import asyncio
import hashlib
import os
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from reflectd.config.errors import ReflectdError
from reflectd.config.settings import Settings
from reflectd.daemon.exchange import memory_origins, memory_places
from reflectd.daemon.exchange.memory_files import METHOD, MemoryFile, is_index, read_memory
from reflectd.daemon.exchange.memory_places import MemoryPlace
from reflectd.daemon.exchange.text import BadInput, check_decoded, located, read_text
from reflectd.daemon.exchange.yaml_reading import split_front_matter
from reflectd.daemon.learning.backlog import BREATH, remembered_projects
from reflectd.daemon.learning.echoes import echoed_lesson
from reflectd.daemon.learning.rules import contradicts
from reflectd.daemon.sources.atlas import Atlas, Basis, Project
from reflectd.daemon.sources.conversation import Conversation
from reflectd.daemon.sources.discovery import home_of
from reflectd.store import ids, intake
from reflectd.store.drafts import BY_PERSON, Draft, Source
from reflectd.store.events import Action
from reflectd.store.learning import CONVERSATION, Outcome
from reflectd.store.lessons import Lesson
from reflectd.store.standings import LIVE
from reflectd.store.store import Store
from reflectd.store.terms import query_terms

# Two wordings are taken for one thing when this share of each one's title is found in the other.
SHARED_WORDS = 0.5
CANDIDATES = 30
MAX_GONE = 200  # memories that are remembered after they have left their file
_STEM_CHARS = 5
_SKETCH_BITS = 63


class _Memory(Struct, frozen=True, array_like=True):
    text: str  # a hash
    sketch: int
    lesson: str  # empty if it made none


class _Seen(Struct, frozen=True):
    stamp: str = ""
    memories: tuple[_Memory, ...] = ()


@dataclass(slots=True)
class MemoryReport:
    files: int = 0  # those that were new or had changed
    learned: list[str] = field(default_factory=list)
    proposed: list[str] = field(default_factory=list)
    updated: int = 0
    failures: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class _Reading:
    file: MemoryFile
    written_at: float
    origin: Conversation | None
    project: Project | None
    is_excluded: bool


class Memories:
    """Run it after the history has been read, so that what a conversation taught is known first."""

    def __init__(self, store: Store, settings: Settings, environment: Mapping[str, str]) -> None:
        self._store = store
        self._environment = environment
        self._excluded_projects = settings.sources.exclude_projects
        self._excluded_agents = settings.core.exclude_agents
        # Part of every stamp, so that what was left out is read once it no longer is.
        self._exclusions = ids.text_key(*self._excluded_projects, "", *self._excluded_agents)

    async def history_among(self, paths: Sequence[str]) -> list[str]:
        """The paths that are not just memories."""
        return [path for path in paths if not await asyncio.to_thread(memory_places.holds_only_memories, path)]

    async def run(self, paths: Sequence[str] = ()) -> MemoryReport:
        report = MemoryReport()
        remembered = remembered_projects(self._store)
        for number, place in enumerate(await asyncio.to_thread(self._places, paths, list(remembered))):
            if self._seen(place).stamp != place.stamp + self._exclusions:
                await self._take(place, remembered, report, may_wait=not paths)
            elif number % BREATH == 0:
                await asyncio.sleep(0)
        return report

    def _places(self, paths: Sequence[str], directories: list[str]) -> list[MemoryPlace]:
        if not paths:
            return memory_places.usual_memories(self._environment, directories)
        return [place for path in paths for place in memory_places.given_memories(self._environment, path)]

    def _seen(self, place: MemoryPlace) -> _Seen:
        return self._store.memo.get(_memo_key(place), _Seen) or _Seen()

    def _note(self, place: MemoryPlace, memories: Sequence[_Memory]) -> None:
        self._store.memo.set(_memo_key(place), _Seen(place.stamp + self._exclusions, tuple(memories)))

    async def _take(
        self, place: MemoryPlace, remembered: Mapping[str, Project], report: MemoryReport, may_wait: bool
    ) -> None:
        before = self._seen(place).memories
        try:
            reading = await asyncio.to_thread(self._read, place, remembered)
        except FileNotFoundError:
            return
        except OSError as error:
            report.failures.append(located(place.path, error))
            return
        except ReflectdError as error:
            report.failures.append(f"{located(place.path, error)} It is left out until it changes.")
            self._note(place, before)
            return
        if reading.is_excluded or self._is_excluded_by_alias(reading.project):
            self._note(place, before)
        elif before or not (may_wait and self._origin_is_unread(reading)):
            with self._store.database.transaction():
                self._note(place, _Keeper(self._store, place, reading, report).keep(before))
            report.files += 1

    def _read(self, place: MemoryPlace, remembered: Mapping[str, Project]) -> _Reading:
        """Blocks, and leaves the store alone."""
        file, origin = MemoryFile([]), None
        fault: BadInput | None = None
        try:
            file = _memory_file(place.path)
        except BadInput as error:
            fault = error  # not worth a word if its project is left out
        if file.origin:
            origin = memory_origins.conversation_named(file.origin, place.transcripts)
        if place.directory:
            beside: Conversation | None = memory_origins.started_in(place.directory)
        else:
            beside = memory_origins.conversation_beside(place.folder, remembered) or origin
        project, is_excluded = self._locate(place, beside, remembered)
        if origin and (origin.background or set(origin.agents) & set(self._excluded_agents)):
            is_excluded = True
        if fault and not is_excluded:
            raise fault
        return _Reading(file, file.modified or os.path.getmtime(place.path), origin, project, is_excluded)

    def _locate(
        self, place: MemoryPlace, beside: Conversation | None, remembered: Mapping[str, Project]
    ) -> tuple[Project | None, bool]:
        """The project, and whether it is left out."""
        if beside:
            atlas = Atlas([beside], remembered, home_of(self._environment), self._excluded_projects)
            return atlas.project(beside), beside.background or atlas.excludes(beside)
        if not memory_origins.is_keyed(place.folder):
            return None, False
        # Only the key is left of the project.
        key = place.folder.parent.name
        names = (memory_origins.key_of(name).strip("-").casefold() for name in self._excluded_projects)
        return Project("", key, Basis.DIRECTORY), any(f"-{name}-" in f"{key}-".casefold() for name in names)

    def _is_excluded_by_alias(self, project: Project | None) -> bool:
        if not project:
            return False
        names = {self._store.projects.canonical(project.id), self._store.projects.name(project.id).casefold()}
        return any(name.casefold() in names for name in self._excluded_projects if name)

    def _origin_is_unread(self, reading: _Reading) -> bool:
        if not (origin := reading.origin):
            return False
        progress = self._store.reading.progress(origin.path, origin.id)
        return progress is None or (progress.stamp != origin.stamp and progress.read_at < reading.written_at)


class _Keeper:
    """Brings the lessons of one file up to date."""

    def __init__(self, store: Store, place: MemoryPlace, reading: _Reading, report: MemoryReport) -> None:
        self._store = store
        self._path = place.path
        self._origin = reading.file.origin
        self._written_at = reading.written_at
        self._drafts = reading.file.drafts
        self._report = report
        self._project = self._register(reading.project) if reading.project and self._drafts else None

    def _register(self, project: Project) -> str:
        if not project.id:
            return self._store.projects.by_name_alone(project.name)
        self._store.projects.register(project.id, project.name)
        return self._store.projects.canonical(project.id)

    def keep(self, before: Sequence[_Memory]) -> Sequence[_Memory]:
        texts = {ids.text_key(draft.title, draft.body): draft for draft in self._drafts}
        kept = {memory.text: memory for memory in before if memory.text in texts}
        gone = [memory for memory in before if memory.text not in texts]
        for text, draft in texts.items():
            if text not in kept:
                sketch = _sketch(draft.title)
                if earlier := self._earlier(gone, sketch):
                    gone.remove(earlier)
                kept[text] = _Memory(text, sketch, self._lesson(draft, earlier.lesson if earlier else ""))
        # Those that are gone stay known, since a file may be read while it is half saved.
        return [*kept.values(), *gone[:MAX_GONE]]

    def _earlier(self, gone: Sequence[_Memory], sketch: int) -> _Memory | None:
        """The memory that a new text is an edit of. A topic file holds only one."""
        nearest = max(gone, key=lambda memory: _likeness(memory.sketch, sketch), default=None)
        if nearest and is_index(self._path) and _likeness(nearest.sketch, sketch) <= SHARED_WORDS:
            return None
        return nearest

    def _lesson(self, draft: Draft, earlier: str) -> str:
        if earlier and self._store.ledger.is_forgotten(earlier):
            return earlier
        if earlier and (held := self._store.lessons.get(self._store.ledger.current_generation(earlier))):
            self._update(held, draft)
            return held.id
        return self._learn(draft)

    def _update(self, held: Lesson, draft: Draft) -> None:
        edits = self._store.lessons.history(held.id)[1]
        is_the_persons = any(edit.by_person and edit.values.keys() & {"title", "body"} for edit in edits)
        if not (is_the_persons or held.content.method == BY_PERSON):
            self._store.editor.edit(held.id, title=draft.title, body=draft.body, by_person=False)
            self._report.updated += 1

    def _learn(self, draft: Draft) -> str:
        store, origin = self._store, self._origin
        sources = [Source(METHOD, self._path.name, draft.title, at=self._written_at)]
        same = self._learned_in_origin(draft) if origin else None
        if origin:
            if store.erasure.blocks(origin, self._written_at):
                return ""
            if not same and echoed_lesson(store, [origin], draft.title):
                return ""
            sources.append(Source(CONVERSATION, origin, at=self._written_at))
        learned = store.learning.learn(replace(draft, project=self._project, sources=tuple(sources)), same_as=same)
        if learned.outcome is Outcome.NEW:
            (self._report.learned if draft.state == "active" else self._report.proposed).append(learned.id)
        return learned.id

    def _learned_in_origin(self, draft: Draft) -> str | None:
        store = self._store
        hits = store.text.search(draft.title, (*LIVE, "proposed", "archived", "rejected", "superseded"), CANDIDATES)
        for held in store.lessons.many(hit.lesson for hit in hits if hit.project in (None, self._project)):
            is_taken = any(source.type == METHOD for source in held.content.sources)
            is_from_origin = Action.LEARNED in store.usage.actions_in(held.survivor, self._origin)
            if is_from_origin and not is_taken and _are_alike(draft, held) and not contradicts(draft.title, held.title):
                return held.id
        return None


def _memory_file(path: Path) -> MemoryFile:
    check_decoded(text := read_text(path))
    file = read_memory(path, *split_front_matter(text))
    try:
        for draft in file.drafts:
            intake.clean_draft(draft, "", 0)
    except ReflectdError as error:
        raise BadInput(str(error)) from error
    return file


def _memo_key(place: MemoryPlace) -> str:
    return f"memories.{hashlib.blake2b(os.fsencode(place.path), digest_size=16).hexdigest()}"


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s")[:_STEM_CHARS] for word in query_terms(text)}


def _sketch(title: str) -> int:
    """One of a few bits for each word: enough to know an edited title again, and too little to read it."""
    return sum({1 << (zlib.crc32(stem.encode()) % _SKETCH_BITS) for stem in _stems(title)})


def _likeness(first: int, second: int) -> float:
    return (first & second).bit_count() / ((first | second).bit_count() or 1)


def _are_alike(draft: Draft, held: Lesson) -> bool:
    # Only the first paragraph: a long memory that mentions a lesson on the way is not that lesson.
    opening = draft.body.partition("\n\n")[0]
    quotes = " ".join(source.quote for source in held.content.sources)
    return _covers(f"{draft.title} {opening}", held.title) and _covers(
        f"{held.title} {held.body} {quotes}", draft.title
    )


def _covers(text: str, title: str) -> bool:
    return len(_stems(title) & _stems(text)) >= SHARED_WORDS * len(_stems(title))
