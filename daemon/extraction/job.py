"""The `extract` job: working through the conversations that wait for the model, a project at a time.

An unusable answer or a timeout counts against the conversations of that call, which are tried again in a later run. A
model that is down, or a spent budget, counts against none.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from reflectd.config.replies.jobs import LearningSummary
from reflectd.config.settings import Settings
from reflectd.daemon.extraction.batch_call import BatchReader, CallInputs, KnownLessons
from reflectd.daemon.extraction.batches import Excerpt
from reflectd.daemon.extraction.eligibility import Eligibility
from reflectd.daemon.extraction.report import ExtractionReport, StopReason
from reflectd.daemon.llm.client import LlmClient
from reflectd.daemon.llm.errors import BadAnswer, BudgetSpent, ContextOverflow, ModelUnavailable, TimedOut
from reflectd.daemon.runtime.jobs import JobResult, Progress
from reflectd.store.days import DAY
from reflectd.store.local.extraction_queue import MAX_FAILURES, EpisodeQueue, Queued
from reflectd.store.store import Store

EXTRACTOR = "model"
# So many failed calls in a row are the model's fault, and going on would only burn the budget.
MAX_FAILED_IN_A_ROW = 5
# How long a background run waits before it tries a failed conversation again.
RETRY_AFTER_S = 1800
# A call's instructions cost as much as several conversations. So after a call, a project's next one waits for a day, or
# until this many conversations have gathered.
GATHER_S = DAY
GATHERED = 10


@dataclass(frozen=True)
class ExtractionRequest:
    only: Collection[str] | None = None  # conversations
    on_command: bool = False
    retry: bool = False  # also those that were set aside
    progress: Progress = lambda done, total: None
    should_yield: Callable[[], bool] = lambda: False


class Extractor:
    """Decides which conversations are due, and has the model read them."""

    def __init__(
        self, store: Store, settings: Settings, model: LlmClient, known: KnownLessons, eligibility: Eligibility
    ) -> None:
        self._store = store
        self._settings = settings
        self._model = model
        self._eligibility = eligibility
        self.queue = EpisodeQueue(store.database, store.clock, EXTRACTOR)
        self._inputs = CallInputs(store, self.queue, known, eligibility)

    async def run(self, request: ExtractionRequest) -> JobResult[LearningSummary]:
        report = ExtractionReport()
        reader = BatchReader(self._inputs, self._model, self._settings, report, request.on_command)
        run = _Run(self.queue, reader, report, request)
        if request.retry:
            self.queue.pardon(each.conversation for each in await self.queued(request.only) if each.is_set_aside)
        cap = self._settings.core.max_sessions_per_run or None
        projects = self._by_project([each for each in await self.queued(request.only) if self._is_due(each, request)])
        due = [each for waiting in projects if request.on_command or self._has_gathered(waiting) for each in waiting][
            :cap
        ]
        await run.work(self._by_project(due))
        rescanned = [] if report.stopped or request.only is not None else await self._rescan(cap and cap - len(due))
        await run.work(self._by_project(await self.queued(rescanned)))
        left = await self.queued(request.only)
        set_aside = sum(each.is_set_aside for each in left)
        counts: LearningSummary = {
            "calls": report.calls,
            "dismissed": report.dismissed,
            "rescanned": len(rescanned),
            "waiting": len(left) - set_aside,
            "set_aside": set_aside,
        }
        return report.result(self._store.lessons, counts)

    async def queued(self, only: Collection[str] | None = None) -> list[Queued]:
        found = [each for each in self.queue.conversations() if only is None or each.conversation in only]
        return await self._eligibility.allowed(found)

    def _by_project(self, queued: Sequence[Queued]) -> list[list[Queued]]:
        """The projects in the queue's order, and each one's conversations oldest first."""
        projects: dict[tuple[str | None, int], list[Queued]] = {}
        for each in queued:
            project = each.project and self._store.projects.canonical(each.project)
            projects.setdefault((project, each.turns_lost), []).append(each)
        return [sorted(waiting, key=lambda each: each.started_at) for waiting in projects.values()]

    def _is_due(self, queued: Queued, request: ExtractionRequest) -> bool:
        is_resting = queued.failures > 0 and 0 <= self._store.clock() - queued.tried_at < RETRY_AFTER_S
        return not queued.is_set_aside and (request.on_command or not is_resting)

    def _has_gathered(self, waiting: Sequence[Queued]) -> bool:
        """Whether a project's waiting conversations are worth a background call yet."""
        last = self.queue.last_finished(self._store.projects.spellings(waiting[0].project or ""))
        # What was there at the last call is the rest of a backlog.
        is_begun = any(each.tried_at or each.stored_at <= last for each in waiting)
        return is_begun or len(waiting) >= GATHERED or not 0 <= self._store.clock() - last < GATHER_S

    async def _rescan(self, room: int | None) -> list[str]:
        """Put old conversations back in the queue, as many as today's quota allows."""
        settings = self._settings.core
        quota = settings.rescan_quota - self.queue.rescans_today()
        if quota <= 0 or not settings.rescan_interval_days:
            return []
        old = self.queue.untouched_since(self._store.clock() - settings.rescan_interval_days * DAY)
        chosen = [each.conversation for each in await self._eligibility.allowed(old)][:quota][:room]
        self.queue.rescan(chosen)
        return chosen


class _Run:
    """The state of one run."""

    def __init__(
        self, queue: EpisodeQueue, reader: BatchReader, report: ExtractionReport, request: ExtractionRequest
    ) -> None:
        self._queue = queue
        self._reader = reader
        self._report = report
        self._request = request
        self._failed_in_a_row = 0

    async def work(self, projects: Sequence[Sequence[Queued]]) -> None:
        total = left = sum(map(len, projects))
        for project in projects:
            waiting = list(project)
            while not self._report.stopped and (batch := await self._reader.next_batch(waiting)):
                self._request.progress(total - left + len(project) - len(waiting), total)
                failed = await self._call(batch)
                last = [each.conversation for each in waiting].index(batch[-1].episode.conversation)
                begun = (each for each in waiting[: last + 1] if each.conversation not in failed)
                waiting[: last + 1] = [each for each in begun if self._queue.tasks_in(each)]
            left -= len(project)

    async def _call(self, batch: list[Excerpt]) -> Collection[str]:
        """Make one call. Returns the conversations that it failed for."""
        if self._request.should_yield():
            self._report.stop(StopReason.GAVE_WAY)
            return ()
        calls = self._report.calls
        first = {each.episode.conversation: each.episode.id for each in reversed(batch)}
        try:
            await self._reader.read(batch)
        except BudgetSpent:
            self._report.stop(StopReason.BUDGET)
        except ModelUnavailable as error:
            for episode in first.values():
                self._queue.stall(episode)
            self._report.stop(StopReason.UNAVAILABLE, str(error))
        except (BadAnswer, ContextOverflow) as error:
            self._fail(first, error)
            return first
        if self._report.calls > calls:
            self._failed_in_a_row = 0
        return ()

    def _fail(self, episodes: dict[str, int], error: Exception) -> None:
        self._failed_in_a_row += 1
        tries = max([self._queue.fail(episode) for episode in episodes.values()])
        fate = "is set aside until `reflectd run --retry`" if tries >= MAX_FAILURES else "will be tried again"
        which = (
            f"Conversation {next(iter(episodes))}" if len(episodes) == 1 else f"Each of {len(episodes)} conversations"
        )
        self._report.failures.append(f"{error} {which} {fate}.")
        if isinstance(error, TimedOut):
            self._report.stop(StopReason.TIMEOUT)
        elif self._failed_in_a_row >= MAX_FAILED_IN_A_ROW:
            self._report.stop(StopReason.BAD_ANSWERS, _TOO_MANY_FAILURES)


_TOO_MANY_FAILURES = (
    f"The model failed on {MAX_FAILED_IN_A_ROW} calls in a row, so the run stopped. "
    "`reflectd setup model` tries it on a sample, or chooses another."
)
