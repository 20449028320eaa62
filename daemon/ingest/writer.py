"""Writing what a run read to the store. Each piece commits together with its progress."""

import asyncio
import math

import msgspec
from msgspec import Struct

from reflectd.daemon.history.conversation import Conversation, ReadCursor, placeholder_in
from reflectd.daemon.history.exclusions import Exclusions
from reflectd.daemon.history.project_registry import ProjectRegistry
from reflectd.daemon.history.project_resolver import IdSource, Project, ProjectResolver
from reflectd.daemon.ingest.backlog import Backlog, UnreadConversation
from reflectd.daemon.ingest.worker_protocol import Finished, Piece
from reflectd.daemon.lessons import outcomes, verdicts
from reflectd.daemon.recurrence.learner import RecurrenceReport
from reflectd.store.local.read_progress import Progress
from reflectd.store.store import Store

ROWS_PER_TRANSACTION = 200


class RunReport(Struct, frozen=True):
    conversations: int = 0  # those that had new turns
    learned: list[str] = []  # the ids of new lessons that are live
    proposed: list[str] = []  # the ids of new lessons that wait for review
    reoccurrences: int = 0
    skipped_lines: int = 0
    waiting: int = 0  # conversations that were left for a later run
    failures: list[str] = []


class IngestWriter:
    """Stores the workers' replies for one run."""

    def __init__(self, store: Store, backlog: Backlog, exclusions: Exclusions) -> None:
        self._store = store
        self._backlog = backlog
        self._exclusions = exclusions
        self._registry = ProjectRegistry(store, exclusions.home)
        self._elsewhere: dict[str, Project] = {}
        self._entered: set[tuple[Project, str]] = set()
        self._partly_excluded: set[Conversation] = set()
        self._unfinished = {unread.conversation for unread in backlog.unread}
        self._read: set[str] = set()
        self._skipped = 0

    async def take(self, unread: UnreadConversation, reply: Piece | Finished) -> None:
        if isinstance(reply, Finished):
            self._finish(unread, reply.cursor)
        elif not reply.elsewhere:
            self._keep(unread, reply, unread.project, unread.root.directory)
        else:
            await self._take_from_elsewhere(unread, reply)

    async def _take_from_elsewhere(self, unread: UnreadConversation, piece: Piece) -> None:
        """Store turns that ran outside the conversation's project, under the project that they belong to."""
        directory, registry = piece.elsewhere, self._registry
        if directory not in self._elsewhere:
            there = placeholder_in(directory)
            resolver = await asyncio.to_thread(ProjectResolver, [there], registry.remembered(), self._exclusions.home)
            self._elsewhere[directory] = resolver.project(there)
        project = self._elsewhere[directory]
        is_kept_apart = self._store.projects.is_local(project.id) or registry.is_new_in_local(project, [directory])
        is_spoken_there = piece.has_prompt and not self._is_local(unread)
        if await self._exclusions.covers(project, directory):
            self._partly_excluded.add(unread.conversation)
        elif is_kept_apart or project.basis > IdSource.DIRECTORY or is_spoken_there:
            self._keep(unread, piece, project, directory)
        else:  # the agent has only stepped out, as to /tmp
            self._keep(unread, piece, unread.project, unread.root.directory)

    def _is_local(self, unread: UnreadConversation) -> bool:
        registry, project = self._registry, unread.project
        return self._store.projects.is_local(registry.id_of(project)) or registry.is_new_in_local(
            project, [unread.root.directory]
        )

    def _keep(self, unread: UnreadConversation, piece: Piece, project: Project, directory: str) -> None:
        store = self._store
        with store.database.transaction():
            if (project, directory) not in self._entered:
                self._registry.enter(project, filter(None, {directory, project.root}))
            for day in sorted(piece.days):
                store.usage.mark_active(store.projects.canonical(project.id), day)
            self._keep_episodes(unread, piece, project.id)
            for at, given in piece.verdicts:
                found, _ = verdicts.judged(store, given.useful or (), given.not_useful or ())
                verdicts.record_from_transcript(store, found, unread.names, store.projects.canonical(project.id), at)
            store.command_uses.add(project.id, unread.conversation.id, piece.uses)
            outcomes.observe_transcript(store, unread.conversation.id, project.id, piece.attempts)
            store.reading.mark_seen(piece.keys)
        self._entered.add((project, directory))
        self._read.add(unread.conversation.id)

    def _keep_episodes(self, unread: UnreadConversation, piece: Piece, project: str) -> None:
        store, host = self._store, unread.conversation.layout.host
        store.episodes.drop_outdated(unread.credited_to)
        left = [each for each in piece.sightings if not store.erasure.blocks(unread.credited_to, each.at)]
        for number, digest in enumerate(piece.digests, 1):
            if store.erasure.blocks(unread.credited_to, digest.started_at):
                continue
            times = digest.started_at, digest.ended_at
            episode = store.episodes.add(unread.credited_to, host, project, *times, digest.text)
            until = digest.ended_at if number < len(piece.digests) else math.inf
            store.sightings.add(episode, (each for each in left if each.at <= until))
            left = [each for each in left if each.at > until]

    def _finish(self, unread: UnreadConversation, cursor: ReadCursor) -> None:
        conversation = unread.conversation
        self._skipped += cursor.skipped
        cursor.skipped = 0
        progress = Progress(conversation.stamp, msgspec.msgpack.encode(cursor), self._store.clock())
        if conversation in self._partly_excluded:  # read it again if the exclusions change
            progress = progress._replace(stamp="", cursor=b"")
        self._store.reading.advance(conversation.path, conversation.id, _header(conversation), progress)
        self._unfinished.discard(conversation)

    async def close(self, recurrence: RecurrenceReport) -> RunReport:
        """Record which files are fully read, and return the run's report."""
        store, backlog = self._store, self._backlog
        # The headers come first: a file that is not surveyed again cannot supply them.
        for start in range(0, len(backlog.left_out), ROWS_PER_TRANSACTION):
            with store.database.transaction():
                for conversation in backlog.left_out[start : start + ROWS_PER_TRANSACTION]:
                    store.reading.note(conversation.path, conversation.id, _header(conversation))
            await asyncio.sleep(0)
        finished = list(backlog.surveyed.keys() - {conversation.path for conversation in self._unfinished})
        for start in range(0, len(finished), ROWS_PER_TRANSACTION):
            with store.database.transaction():
                for path in finished[start : start + ROWS_PER_TRANSACTION]:
                    store.reading.finish_source(path, backlog.surveyed[path])
            await asyncio.sleep(0)
        if backlog.vanished:
            store.reading.drop_sources(backlog.vanished)
        new = store.lessons.many(dict.fromkeys(recurrence.new))
        return RunReport(
            conversations=len(self._read),
            learned=[lesson.id for lesson in new if lesson.is_live],
            proposed=[lesson.id for lesson in new if lesson.status == "proposed"],
            reoccurrences=recurrence.reoccurrences,
            skipped_lines=self._skipped,
            waiting=len(self._unfinished),
            failures=list(dict.fromkeys(backlog.failures + recurrence.failures)),
        )


def _header(conversation: Conversation) -> bytes:
    return msgspec.msgpack.encode(conversation)
