"""Finding the conversations that have unread turns, and the project that each belongs to."""

import asyncio
import hashlib
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import msgspec

from reflectd.config.settings import Settings
from reflectd.daemon.history.conversation import Conversation, ReadCursor
from reflectd.daemon.history.decoding import decoded
from reflectd.daemon.history.discovery import TRANSCRIPT_SUFFIXES, Listing, SourcePath, list_files
from reflectd.daemon.history.exclusions import Exclusions
from reflectd.daemon.history.project_registry import ProjectRegistry
from reflectd.daemon.history.project_resolver import Project, ProjectResolver
from reflectd.daemon.ingest.worker_client import SourceFailure, WorkerProcess
from reflectd.daemon.ingest.worker_protocol import ProjectBoundaries, Read
from reflectd.store.local.read_progress import SourceState
from reflectd.store.store import Store

# Yield to the event loop after this many conversations. One database may hold thousands.
YIELD_EVERY = 100
HISTORY = "history of an agent that reflectd knows"


@dataclass(frozen=True, slots=True)
class UnreadConversation:
    """A conversation with unread turns, and what is needed to read it."""

    conversation: Conversation
    root: Conversation  # the oldest ancestor that is known; it decides the project
    credited_to: str  # the id that its evidence counts for: a subagent or a fork counts for its origin
    project: Project
    cursor: ReadCursor
    waiting_since: float
    boundaries: ProjectBoundaries

    def request(self, max_chars: int) -> Read:
        return Read(self.conversation, self.cursor, max_chars, self.root.directory, self.boundaries)

    @property
    def names(self) -> tuple[str, str]:
        """The ids that a host may have used for this conversation in a hook or an MCP call."""
        return self.credited_to, self.conversation.id


@dataclass(slots=True)
class Backlog:
    unread: list[UnreadConversation] = field(default_factory=list)  # newest first
    left_out: list[Conversation] = field(default_factory=list)
    surveyed: dict[str, SourceState] = field(default_factory=dict)  # the files that had changed
    vanished: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    bad_paths: list[str] = field(default_factory=list)  # errors for paths from the person that hold no history


class BacklogScanner:
    """Builds one `Backlog`. It writes nothing, and uses the worker only for files that have changed."""

    def __init__(self, store: Store, settings: Settings, exclusions: Exclusions, worker: WorkerProcess) -> None:
        self._store = store
        self._home = exclusions.home
        self._worker = worker
        self._excluded_agents = set(settings.core.exclude_agents)
        self._exclusions = exclusions
        # Part of every file's stamp, so that all files are examined again when the exclusions change.
        excluded = msgspec.json.encode((settings.core.exclude_agents, exclusions.entries))
        self._stamp_suffix = ":" + hashlib.blake2b(excluded, digest_size=4).hexdigest()
        self._backlog = Backlog()
        self._boundaries = ProjectBoundaries()
        self._found: list[Conversation] = []
        self._by_id: dict[str, Conversation | None] = {}

    async def backlog(self, places: Sequence[SourcePath]) -> Backlog:
        known = self._store.reading.sources()
        listed: set[str] = set()
        for place in places:
            listing = await asyncio.to_thread(list_files, place)
            listed.update(listing.stamps)
            await self._survey(place, listing, known)
        if not any(place.given for place in places):
            self._backlog.vanished = await asyncio.to_thread(_missing, known.keys() - listed)
        if self._found:
            await self._sort()
        return self._backlog

    async def _survey(self, place: SourcePath, listing: Listing, known: Mapping[str, SourceState]) -> None:
        failures = listing.failures
        holds_history = False
        for path, stamp in listing.stamps.items():
            state = self._backlog.surveyed.get(path) or known.get(path)
            if state is None or state.stamp != stamp + self._stamp_suffix:
                try:
                    conversations = await self._worker.survey(path)
                except SourceFailure as failure:
                    failures.append(str(failure))
                    continue
                state = SourceState(stamp + self._stamp_suffix, conversations is not None)
                self._backlog.surveyed[path] = state
                self._found += conversations or ()
                if not (state.is_history or place.given) and _should_be_history(path, place):
                    failures.append(f"{path} is not {HISTORY}, or is damaged. It is left out until it changes.")
            holds_history |= state.is_history
        if place.given and not holds_history:
            failures = failures or [
                f"Found no {HISTORY} in {place.path}. "
                "Give a transcript, a database, an `opencode export` file, or a folder that holds some."
            ]
            self._backlog.bad_paths += failures
        self._backlog.failures += failures

    async def _sort(self) -> None:
        """Divide the surveyed conversations into excluded and unread ones, and order the unread."""
        self._by_id = {conversation.id: conversation for conversation in self._found}
        lineages = []
        for number, conversation in enumerate(self._found):
            lineages.append(list(self._lineage(conversation)))
            await _yield_sometimes(number)
        remembered = ProjectRegistry(self._store, self._home).remembered()
        local = (each.root or at for at, each in remembered.items() if self._store.projects.is_local(each.id))
        self._boundaries = ProjectBoundaries(
            (*self._exclusions.folders, *set(local)), frozenset(self._exclusions.names)
        )
        relatives = list({ancestor for lineage in lineages for ancestor in lineage})
        resolver = await asyncio.to_thread(ProjectResolver, relatives, remembered, self._home)
        for number, lineage in enumerate(lineages):
            if any([await self._is_excluded(ancestor, resolver) for ancestor in lineage]):
                self._backlog.left_out.append(lineage[0])
            elif unread := self._unread(lineage[0], lineage[-1], resolver):
                self._backlog.unread.append(unread)
            await _yield_sometimes(number)
        # Turns that a fork copied count for whichever is read first. When they are read again, that must be the same.
        since = self._store.episodes.outdated_since()
        self._backlog.unread.sort(
            key=lambda each: (since.get(each.credited_to, math.inf), -each.conversation.updated_at)
        )

    def _lineage(self, first: Conversation) -> Iterator[Conversation]:
        """The conversation and its ancestors, nearest first."""
        conversation: Conversation | None = first
        visited = set()
        while conversation and conversation.id not in visited:
            visited.add(conversation.id)
            yield conversation
            parent = conversation.parent or conversation.copied_from
            if parent is None:
                return
            if parent not in self._by_id:
                self._by_id[parent] = decoded(self._store.reading.header(parent), Conversation)
            conversation = self._by_id[parent]

    async def _is_excluded(self, conversation: Conversation, resolver: ProjectResolver) -> bool:
        if conversation.background or not self._excluded_agents.isdisjoint(conversation.agents):
            return True
        return await self._exclusions.covers(resolver.project(conversation), conversation.directory)

    def _unread(
        self, conversation: Conversation, root: Conversation, resolver: ProjectResolver
    ) -> UnreadConversation | None:
        progress = self._store.reading.progress(conversation.path, conversation.id)
        if progress and progress.stamp == conversation.stamp:
            return None
        return UnreadConversation(
            conversation=conversation,
            root=root,
            # An ancestor whose file is gone still has its id.
            credited_to=root.parent or root.copied_from or root.id,
            project=resolver.project(root),
            cursor=decoded(progress.cursor if progress else None, ReadCursor) or ReadCursor(),
            waiting_since=progress.read_at if progress else conversation.started_at,
            boundaries=self._boundaries,
        )


async def _yield_sometimes(number: int) -> None:
    if number % YIELD_EVERY == 0:
        await asyncio.sleep(0)


def _missing(paths: set[str]) -> list[str]:
    return [path for path in paths if not os.path.exists(path)]


def _should_be_history(path: str, place: SourcePath) -> bool:
    """Whether it is a host's database or transcript, and holds more than an unfinished first line."""
    if not (path == str(place.path) or path.endswith(TRANSCRIPT_SUFFIXES)):
        return False
    try:
        with open(path, "rb") as file:
            return file.read(1) not in (b"", b"{")
    except OSError:
        return False
