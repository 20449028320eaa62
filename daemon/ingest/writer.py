"""Writing what a run read to the store. Each piece commits together with its progress."""

import asyncio

import msgspec
from msgspec import Struct

from reflectd.config.errors import ReflectdError
from reflectd.daemon import rules
from reflectd.daemon.history.conversation import Conversation, ReadCursor
from reflectd.daemon.history.project_resolver import Project
from reflectd.daemon.ingest.backlog import Backlog, Unread, decoded
from reflectd.daemon.ingest.worker_protocol import Finished, Piece
from reflectd.daemon.lessons import verdicts
from reflectd.daemon.lessons.echoes import echoed_lesson
from reflectd.store.lessons.queries import Lesson
from reflectd.store.lessons.upsert import CONVERSATION, Outcome
from reflectd.store.local.read_progress import Progress
from reflectd.store.model.drafts import Draft, Source
from reflectd.store.store import Store

METHOD = "rules"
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
        self._new: list[str] = []
        self._reoccurrences = 0
        self._skipped = 0
        self._rule_titles: dict[str | None, dict[str, str]] = {}  # by project, then by lesson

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
            for digest in piece.digests:
                if not store.erasure.blocks(unread.credit, digest.started_at):
                    host = unread.conversation.layout.host
                    store.episodes.add(unread.credit, host, project.id, digest.started_at, digest.ended_at, digest.text)
            for finding in piece.findings:
                if not store.erasure.blocks(unread.credit, finding.at):
                    self._learn(finding, unread, by_person=finding.at in piece.person_spoke_at)
            for at, given in piece.verdicts:
                found, _ = verdicts.judged(store, given.useful or (), given.not_useful or ())
                verdicts.record_from_transcript(store, found, unread.names, store.projects.canonical(project.id), at)
            store.reading.mark_seen(piece.keys)
        self._read.add(unread.conversation.id)

    def _finish(self, unread: Unread, bookmark: ReadCursor) -> None:
        conversation = unread.conversation
        self._skipped += bookmark.skipped
        bookmark.skipped = 0
        progress = Progress(conversation.stamp, msgspec.msgpack.encode(bookmark), self._store.clock())
        self._store.reading.advance(conversation.path, conversation.id, _header(conversation), progress)
        self._unfinished.discard(conversation)

    async def close(self) -> RunReport:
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
        new = store.lessons.many(self._new)
        return RunReport(
            conversations=len(self._read),
            learned=[lesson.id for lesson in new if lesson.is_live],
            proposed=[lesson.id for lesson in new if lesson.status == "proposed"],
            reoccurrences=self._reoccurrences,
            skipped_lines=self._skipped,
            waiting=len(self._unfinished),
            failures=list(dict.fromkeys(backlog.failures)),
        )

    def _remember(self, directory: str, project: Project) -> None:
        earlier = decoded(self._store.reading.directory(directory), Project)
        if earlier == project:
            return
        if earlier and earlier.id != project.id and project.continues(earlier):
            self._store.projects.alias(earlier.id, project.id)
            self._rule_titles.clear()
        self._store.reading.remember_directory(directory, msgspec.msgpack.encode(project))

    def _learn(self, finding: rules.RuleCandidate, unread: Unread, by_person: bool) -> None:
        store = self._store
        project = None if finding.everywhere else store.projects.canonical(unread.project.id)
        draft = Draft(
            title=finding.title,
            body=finding.body,
            project=project,
            category=finding.category,
            tags=finding.tags,
            state=finding.state,
            method=METHOD,
            confidence=finding.confidence,
            sources=(Source(CONVERSATION, unread.credit, finding.quote, at=finding.at),),
        )
        held = store.lessons.titled(project, finding.title) or store.lessons.titled(None, finding.title)
        if not by_person and echoed_lesson(store, unread.names, finding.title, held):
            return
        try:
            learned = store.learning.learn(draft, same_as=held[0].id if held else None)
        except ReflectdError as error:
            # It would be refused again in every run, and must not hold up the rest.
            self._backlog.failures.append(f"A lesson from {unread.conversation.path} was not kept. {error}")
            return
        if learned.outcome is Outcome.FORGOTTEN:
            return
        if learned.outcome is Outcome.NEW:
            self._new.append(learned.id)
            self._titles(project)[learned.id] = finding.title
        self._reoccurrences += learned.outcome is Outcome.REOCCURRED
        if finding.state == "active":
            survivor = store.lessons.find(learned.id).survivor
            store.reading.note_statement(survivor, finding.at)
            self._settle_contradictions(store.lessons.find(survivor))

    def _settle_contradictions(self, lesson: Lesson) -> None:
        """Of two rule-made lessons that contradict each other, the one stated last stays."""
        if lesson.content.state != "active" or lesson.content.method != METHOD:
            return
        titles = self._titles(lesson.project)
        opposed = [other for other, title in titles.items() if rules.contradicts(title, lesson.title)]
        stated = self._last_stated(lesson)
        for rival in self._store.lessons.many(opposed):
            if rival.id == lesson.id or not (rival.is_live or rival.status == "archived"):
                continue
            if (rival_stated := self._last_stated(rival)) <= stated:
                self._store.editor.supersede(rival.id, lesson.id, at=stated)
            else:
                self._store.editor.supersede(lesson.id, rival.id, at=rival_stated)

    def _titles(self, project: str | None) -> dict[str, str]:
        if project not in self._rule_titles:
            lessons = self._store.lessons
            held = lessons.many(lessons.ids(project=project, only_global=project is None))
            self._rule_titles[project] = {one.id: one.title for one in held if one.content.method == METHOD}
        return self._rule_titles[project]

    def _last_stated(self, lesson: Lesson) -> float:
        return max([self._store.reading.last_stated(lesson.id), *(source.at for source in lesson.content.sources)])


def _header(conversation: Conversation) -> bytes:
    return msgspec.msgpack.encode(conversation)
