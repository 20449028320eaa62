"""Updating the lessons of one auto-memory file when the file is edited."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec.structs import replace

from reflectd.daemon.formats.text_file import BadInput
from reflectd.daemon.history.conversation import Conversation
from reflectd.daemon.history.project_resolver import Project
from reflectd.daemon.hosts.claude_code.memory_discovery import MemoryPlace
from reflectd.daemon.hosts.claude_code.memory_files import METHOD, MemoryFile, is_index
from reflectd.daemon.lessons.candidates import CandidateService
from reflectd.daemon.text.comparison import contradicts, covers
from reflectd.store.lessons.queries import Lesson
from reflectd.store.lessons.upsert import CONVERSATION, Outcome
from reflectd.store.model import ids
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
