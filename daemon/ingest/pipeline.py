"""One run over the history: find what is unread, parse it in workers, store it, and learn from what recurs."""

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from reflectd.config.environment import Profiles
from reflectd.config.errors import ReflectdError
from reflectd.config.replies.jobs import UnreadJson
from reflectd.config.settings import Settings
from reflectd.daemon.history.discovery import SourcePath, given_places, home_of
from reflectd.daemon.history.exclusions import Exclusions
from reflectd.daemon.hosts.registry import default_history_paths
from reflectd.daemon.ingest.backlog import Backlog, BacklogScanner, UnreadConversation
from reflectd.daemon.ingest.worker_client import SourceFailure, WorkerProcess
from reflectd.daemon.ingest.worker_pool import WorkerPool
from reflectd.daemon.ingest.writer import IngestWriter, RunReport
from reflectd.daemon.recurrence.learner import RecurrenceLearner
from reflectd.daemon.recurrence.requests import Cosines
from reflectd.daemon.runtime.pacing import Pace
from reflectd.store.days import DAY
from reflectd.store.store import Store

IDLE_SECONDS = 30 * 60
_IS_OUTDATED = "reading.is_outdated"  # set by a migration


class IngestPipeline:
    """The methods take `paths` of history files or folders. Without any, they read the hosts' default locations."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        environment: Mapping[str, str],
        cosines: Cosines,
        profiles: Callable[[], Profiles] = tuple,
    ) -> None:
        self._cosines = cosines
        self._store = store
        self._settings = settings
        self._environment = environment
        self._home = home_of(environment)
        self._profiles = profiles
        self._running = asyncio.Lock()

    def places(self, paths: Sequence[str | Path] = ()) -> list[SourcePath]:
        return given_places(paths) or default_history_paths(self._environment, self._settings.core, self._profiles())

    async def waiting(self, paths: Sequence[str | Path] = ()) -> list[UnreadJson]:
        """The conversations that have something unread, newest first. Changes nothing."""
        found: dict[str, UnreadJson] = {}
        async with WorkerProcess() as worker:
            backlog = await self._backlog(paths, self._exclusions(), worker)
            for unread in backlog.unread:
                conversation = unread.conversation
                try:
                    turns = await worker.count(conversation)
                except SourceFailure as failure:
                    backlog.failures.append(str(failure))
                    continue
                if conversation.id not in found or found[conversation.id]["user_turns"] < turns:
                    found[conversation.id] = UnreadJson(
                        host=conversation.layout.host,
                        id=conversation.id,
                        project=unread.project.name,
                        project_id=unread.project.id,
                        directory=conversation.directory,
                        parent=conversation.parent,
                        user_turns=turns,
                    )
        # A list has no room for failures, which must not pass for "nothing is waiting".
        if backlog.failures and (not found or backlog.bad_paths):
            raise ReflectdError((backlog.bad_paths or backlog.failures)[0])
        return list(found.values())

    async def run(
        self,
        paths: Sequence[str | Path] = (),
        *,
        idle_only: bool = False,
        also: Collection[str] = (),
        progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> RunReport:
        """Read what is waiting. Safe to cancel or kill: a later run goes on where this one stopped.

        `also` names conversations that are read even though they are not idle.
        """
        async with self._running, WorkerProcess() as worker:
            exclusions = self._exclusions()
            backlog = await self._backlog(paths, exclusions, worker)
            due = [unread for unread in backlog.unread if not idle_only or self._is_due(unread, also)]
            due = due[: self._settings.core.max_sessions_per_run or None]
            writer, pace = IngestWriter(self._store, backlog, exclusions), Pace()
            pool = WorkerPool(due, self._settings.core.transcript_max_chars, self._store.reading.seen)
            async with pool.working(worker):
                for done, unread in enumerate(due):
                    progress(done, len(due))
                    try:
                        async for reply in pool.next_conversation():
                            await pace.yield_to_requests()
                            await writer.take(unread, reply)
                    except SourceFailure as failure:
                        backlog.failures.append(str(failure))
            progress(len(due), len(due))
            return await writer.close(await RecurrenceLearner(self._store, self._cosines).run())

    @property
    def is_outdated(self) -> bool:
        """Whether history was read by a release that learned less from it."""
        return bool(self._store.key_values.get(_IS_OUTDATED, bool))

    async def start_over(self) -> None:
        """Make all history unread. Lessons count each conversation once, however often it is read."""
        async with self._running:
            with self._store.database.transaction():
                self._store.reading.start_over()
                self._store.episodes.outdate_all()
                self._store.key_values.delete(_IS_OUTDATED)

    def _exclusions(self) -> Exclusions:
        """New for each run, so that a checkout that has just been put in an excluded folder is not missed."""
        return Exclusions(self._store, self._settings.sources.exclude_projects, self._home)

    async def _backlog(self, paths: Sequence[str | Path], exclusions: Exclusions, worker: WorkerProcess) -> Backlog:
        scanner = BacklogScanner(self._store, self._settings, exclusions, worker)
        return await scanner.backlog(self.places(paths))

    def _is_due(self, unread: UnreadConversation, also: Collection[str]) -> bool:
        if any(name in also for name in unread.names):
            return True
        # Absolute, because a time far in the future is a wrong clock, not a busy conversation.
        now = self._store.clock()
        return abs(now - unread.conversation.updated_at) >= IDLE_SECONDS or now - unread.waiting_since >= DAY
