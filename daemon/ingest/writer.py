"""Writing what a run read to the store. Each piece commits together with its progress."""

import asyncio
import math

import msgspec
from msgspec import Struct

from reflectd.daemon.history.conversation import Conversation, ReadCursor
from reflectd.daemon.history.project_resolver import Project
from reflectd.daemon.ingest.backlog import Backlog, Unread, decoded
from reflectd.daemon.ingest.worker_protocol import Finished, Piece
from reflectd.daemon.lessons import outcomes, verdicts
from reflectd.daemon.recurrence.learner import Findings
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
    def __init__(self, store: Store, backlog: Backlog) -> None:
        self._store = store
        self._backlog = backlog
        self._unfinished = {unread.conversation for unread in backlog.unread}
        self._read: set[str] = set()
        self._skipped = 0

    def take(self, unread: Unread, reply: Piece | Finished) -> None:
        if isinstance(reply, Piece):
            self._keep(unread, reply)
        else:
            self._finish(unread, reply.bookmark)

    def _keep(self, unread: Unread, piece: Piece) -> None:
        store, project = self._store, unread.project
        with store.database.transaction():
            store.projects.register(project.id, project.name)
            for directory in filter(None, {unread.root.directory, project.root}):
                self._remember(directory, project)
            for day in sorted(piece.days):
                store.usage.mark_active(store.projects.canonical(project.id), day)
            self._keep_episodes(unread, piece)
            for at, given in piece.verdicts:
                found, _ = verdicts.judged(store, given.useful or (), given.not_useful or ())
                verdicts.record_from_transcript(store, found, unread.names, store.projects.canonical(project.id), at)
            store.command_uses.add(project.id, unread.conversation.id, piece.uses)
            outcomes.observe_transcript(store, unread.conversation.id, project.id, piece.attempts)
            store.reading.mark_seen(piece.keys)
        self._read.add(unread.conversation.id)

    def _keep_episodes(self, unread: Unread, piece: Piece) -> None:
        store, host = self._store, unread.conversation.layout.host
        store.episodes.drop_outdated(unread.credit)
        left = [each for each in piece.sightings if not store.erasure.blocks(unread.credit, each.at)]
        for number, digest in enumerate(piece.digests, 1):
            if store.erasure.blocks(unread.credit, digest.started_at):
                continue
            times = digest.started_at, digest.ended_at
            episode = store.episodes.add(unread.credit, host, unread.project.id, *times, digest.text)
            until = digest.ended_at if number < len(piece.digests) else math.inf
            store.sightings.add(episode, (each for each in left if each.at <= until))
            left = [each for each in left if each.at > until]

    def _finish(self, unread: Unread, bookmark: ReadCursor) -> None:
        conversation = unread.conversation
        self._skipped += bookmark.skipped
        bookmark.skipped = 0
        progress = Progress(conversation.stamp, msgspec.msgpack.encode(bookmark), self._store.clock())
        self._store.reading.advance(conversation.path, conversation.id, _header(conversation), progress)
        self._unfinished.discard(conversation)

    async def close(self, findings: Findings) -> RunReport:
        """Note the files that need no further look until they change."""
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
        new = store.lessons.many(dict.fromkeys(findings.new))
        return RunReport(
            conversations=len(self._read),
            learned=[lesson.id for lesson in new if lesson.is_live],
            proposed=[lesson.id for lesson in new if lesson.status == "proposed"],
            reoccurrences=findings.reoccurrences,
            skipped_lines=self._skipped,
            waiting=len(self._unfinished),
            failures=list(dict.fromkeys(backlog.failures + findings.failures)),
        )

    def _remember(self, directory: str, project: Project) -> None:
        earlier = decoded(self._store.reading.directory(directory), Project)
        if earlier == project:
            return
        if earlier and earlier.id != project.id and project.continues(earlier):
            self._store.projects.alias(earlier.id, project.id)
        self._store.reading.remember_directory(directory, msgspec.msgpack.encode(project))


def _header(conversation: Conversation) -> bytes:
    return msgspec.msgpack.encode(conversation)
