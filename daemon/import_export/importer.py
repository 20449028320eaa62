"""Storing imported lessons. An import only adds, so repeating one changes nothing and a stopped one can resume."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from reflectd.config.errors import ReflectdError
from reflectd.config.files import without_surrogates
from reflectd.daemon.formats.text_file import located
from reflectd.daemon.history.project_resolver import IdSource, Project
from reflectd.daemon.hosts.claude_code import memory_discovery
from reflectd.daemon.hosts.claude_code.memory_files import METHOD as MEMORY
from reflectd.daemon.import_export import folders
from reflectd.daemon.import_export.entries import Batch, Entry
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.runtime.jobs import Progress
from reflectd.daemon.runtime.pacing import Pace
from reflectd.store.db.database import DisplacedDatabase
from reflectd.store.lessons.queries import Lesson
from reflectd.store.lessons.upsert import Imported, Outcome
from reflectd.store.model import ids, validation
from reflectd.store.model.drafts import Draft
from reflectd.store.model.entities import mentioned
from reflectd.store.store import Store

FILES_PER_STEP = 50
_PADDING = "0" * 14  # of a serial number; no hash holds it


@dataclass(slots=True)
class ImportReport:
    imported: int = 0
    not_live: int = 0  # of those imported
    were_archived: int = 0  # of those imported
    known: int = 0
    differing: int = 0  # of those known: the store has another text, which stays
    forgotten: int = 0
    unknown_keys: list[str] = field(default_factory=list)
    encodings: dict[str, str] = field(default_factory=dict)  # by path, for the files that are not UTF-8
    failures: list[str] = field(default_factory=list)


class Importer:
    """Runs one import. `project` is the default for its lessons, and `origin` is the project that holds the files."""

    def __init__(
        self, store: Store, lookup: ProjectLookup, project: str | None = None, origin: str | None = None
    ) -> None:
        self._origin = origin
        self._store = store
        self._lookup = lookup
        self._project = project
        self._report = ImportReport()
        self._stored: dict[str, str] = {}  # lessons, by the names that the files use
        self._texts: dict[str, str] = {}  # hashes, by the ids that the files give
        self._projects: dict[str | Path, str | None] = {}

    async def run(self, root: Path, progress: Progress) -> ImportReport:
        batch = await self._read(root, progress)
        self._report.unknown_keys = sorted(map(without_surrogates, batch.unknown_keys))
        self._report.encodings = {without_surrogates(path): name for path, name in batch.encodings.items()}
        families = await asyncio.to_thread(_texts_by_family, batch.entries)
        pace = Pace()
        for done, entry in enumerate(await asyncio.to_thread(list, _successors_first(batch.entries)), 1):
            try:
                draft = self._checked(entry)
                draft = replace(draft, project=await self._project_of(entry))
                with self._store.locality.learning_in(draft.project or self._origin, is_local=entry.is_local):
                    self._store_entry(entry, draft, entry.id and self._local_id(entry.id, draft, families))
            except DisplacedDatabase:
                raise
            except ReflectdError as error:
                batch.failures.append(located(entry.path, error, entry.line))
            progress(done, len(batch.entries))
            await pace.yield_to_requests()
        self._report.failures = list(dict.fromkeys(batch.failures))
        return self._report

    async def _read(self, root: Path, progress: Progress) -> Batch:
        batch, now = Batch(), self._store.clock()
        files = await asyncio.to_thread(folders.list_files, root, batch)
        if not files and not batch.failures:
            raise ReflectdError(f"Found no Markdown notes or JSONL files in {root}. Give a folder that holds some.")

        def read(paths: Sequence[Path]) -> None:
            for path in paths:
                folders.read_file(path, root, now, batch)

        for start in range(0, len(files), FILES_PER_STEP):
            progress(start, len(files))
            await asyncio.to_thread(read, files[start : start + FILES_PER_STEP])
        return batch

    def _checked(self, entry: Entry) -> Draft:
        draft = replace(entry.draft, sources=entry.draft.sources[: validation.MAX_SOURCES])
        validation.clean_draft(draft, "", self._store.clock())
        text = ids.text_key(draft.title, draft.body)
        if entry.id and self._texts.setdefault(entry.id, text) != text:
            raise ReflectdError(f"Another lesson in this import has the id {entry.id}. Remove the id from one.")
        return draft

    def _local_id(self, given: str, draft: Draft, families: Mapping[str, set[str]]) -> str:
        """The id to store. Ids with one prefix mean one lesson, so another program's serial numbers are replaced."""
        lessons, ledger, adopted = self._store.lessons, self._store.ledger, ids.adopted_id(given)
        if lessons.many([ledger.current_generation(given)]):
            return given
        naming = self._store.naming
        is_shared = len(families[ids.family(given)]) > 1 or any(
            naming.beginning_of(draft) not in naming.beginnings(each) for each in lessons.of_family(given)
        )
        was_adopted = bool(lessons.many([adopted])) or ledger.is_forgotten(adopted)
        return adopted if is_shared or was_adopted or _PADDING in given else given

    async def _project_of(self, entry: Entry) -> str | None:
        if entry.project_id:
            name = entry.project or entry.project_id
            await self._lookup.check_writable(Project(entry.project_id, name, IdSource.RECORDED_ID))
            # A local project stays local, unless this machine already shares it.
            if entry.is_local and not self._store.projects.is_named(entry.project_id):
                self._store.projects.set_local(entry.project_id, True)
            self._store.projects.register(entry.project_id, name)
            return entry.project_id
        if entry.project is not None:
            if entry.project not in self._projects:
                self._projects[entry.project] = await self._project_named(entry.project.replace("\0", ""))
            return self._projects[entry.project]
        if entry.is_of_its_repository and not self._project:
            return await self._lookup.resolve(None, str(entry.path.parent), register=True)
        if entry.draft.method != MEMORY or self._project:
            return self._project
        if (folder := entry.path.parent) not in self._projects:
            self._projects[folder] = await self._project_of_memories(folder)
        return self._projects[folder]

    async def _project_named(self, project: str) -> str | None:
        # Of several projects with one name the first stays the choice, so a repeat finds its lessons.
        if len(self._store.projects.matching(project)) > 1:
            return self._store.projects.by_name_alone(project)
        return await self._lookup.reported(project, register=True)

    async def _project_of_memories(self, folder: Path) -> str | None:
        beside = await asyncio.to_thread(
            memory_discovery.conversation_beside, folder, self._store.reading.directories()
        )
        if beside:
            return await self._lookup.working_in(beside.directory, register=True)
        # The project is not on this machine. Its lessons must not become global for that.
        return self._store.projects.by_name_alone(folder.parent.name) if memory_discovery.is_keyed(folder) else None

    def _store_entry(self, entry: Entry, draft: Draft, own_id: str | None) -> None:
        store, report = self._store, self._report
        successor = self._successor(entry)
        if entry.successor and not successor:
            draft = replace(draft, state="rejected")
        if (draft.entities, draft.relations) == mentioned(draft.title, draft.body):
            # The store reads these from the text itself, and so keeps them up to date with edits.
            draft = replace(draft, entities=(), relations=())
        held = store.lessons.get(own_id) if own_id else None
        is_new = False
        if held is None:
            learned = store.upserter.learn(draft, imported=Imported(own_id, entry.created))
            if learned.outcome is Outcome.FORGOTTEN:
                report.forgotten += 1
                return
            held, is_new = store.lessons.find(learned.id), learned.outcome is Outcome.NEW
        self._stored.update(dict.fromkeys(filter(None, entry.names), held.id))
        self._apply_decisions(held, entry, successor)
        if is_new:
            report.imported += 1
            report.were_archived += entry.was_archived
            report.not_live += bool(successor) or not held.is_live
        else:
            if not held.content.is_described:
                store.editor.annotate(held.id, draft.entities, draft.relations)
            report.known += 1
            text = ids.text_key(validation.clean_title(draft.title), validation.clean_body(draft.body))
            report.differing += text != ids.text_key(held.title, held.body)

    def _successor(self, entry: Entry) -> Lesson | None:
        lesson = self._stored.get(entry.successor, entry.successor)
        return self._store.lessons.get(lesson) if ids.is_lesson_id(lesson) else None

    def _apply_decisions(self, held: Lesson, entry: Entry, successor: Lesson | None) -> None:
        editor = self._store.editor
        # Once anything has been decided about a lesson here, a file no longer has a say.
        if not (successor or entry.mark) or self._store.lessons.history(held.id)[1]:
            return
        if successor and successor.survivor != held.survivor and successor.superseded_by != held.id:
            (editor.merge if entry.merged_into else editor.supersede)(held.id, successor.id)
        editor.mark(held.id, entry.mark)


def _texts_by_family(entries: Sequence[Entry]) -> dict[str, set[str]]:
    texts = defaultdict(set)
    # Of several entries with one id, only the first is imported.
    for given, entry in {entry.id: entry for entry in reversed(entries) if entry.id}.items():
        project = entry.project_id or entry.project or ""
        texts[ids.family(given)].add(ids.text_key(project, entry.draft.title, entry.draft.body))
    return texts


def _successors_first(entries: Sequence[Entry]) -> Iterator[Entry]:
    """So that a replaced lesson is stored together with its pointer, and is never live for a moment."""
    places = {name: place for place, entry in enumerate(entries) for name in entry.names if name}
    taken: set[int] = set()
    for first in range(len(entries)):
        chain: list[Entry] = []
        place: int | None = first
        while place is not None and place not in taken:
            taken.add(place)
            chain.append(entries[place])
            place = places.get(entries[place].successor)
        yield from reversed(chain)
