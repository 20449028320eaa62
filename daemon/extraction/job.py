"""The `extract` job: working through the conversations that wait for the model.

A run is a series of batches, each under `run_timeout_s`. An unusable answer or a timeout counts against its
conversation, which is tried again in a later run. A model that is down, or a spent budget, counts against none.
"""

import asyncio
from collections.abc import Callable, Collection
from dataclasses import dataclass

from reflectd.config.settings import Core
from reflectd.daemon.extraction.eligibility import Selection
from reflectd.daemon.extraction.episode_call import EpisodeReader
from reflectd.daemon.extraction.neighbours import Neighbours
from reflectd.daemon.extraction.report import ExtractionReport, Stop
from reflectd.daemon.llm.client import LlmClient
from reflectd.daemon.llm.errors import BadAnswer, BudgetSpent, ContextOverflow, ModelUnavailable
from reflectd.daemon.runtime.jobs import JobResult, Progress
from reflectd.store.days import DAY
from reflectd.store.local.extraction_queue import MAX_FAILURES, EpisodeQueue, Queued, Task
from reflectd.store.store import Store

EXTRACTOR = "model"
# So many failed conversations in a row are the model's fault, and going on would only burn the budget.
MAX_FAILED_IN_A_ROW = 5
# Before a run that nobody asked for tries a failed conversation again.
REST_S = 1800


@dataclass(frozen=True)
class ExtractionRequest:
    only: Collection[str] | None = None  # conversations
    on_command: bool = False
    retry: bool = False  # also those that were set aside
    progress: Progress = lambda done, total: None
    should_give_way: Callable[[], bool] = lambda: False


class Extractor:
    def __init__(
        self, store: Store, settings: Core, model: LlmClient, neighbours: Neighbours, selection: Selection
    ) -> None:
        self._store = store
        self._settings = settings
        self._model = model
        self._neighbours = neighbours
        self._selection = selection
        self.queue = EpisodeQueue(store.database, store.clock, EXTRACTOR)

    async def run(self, order: ExtractionRequest) -> JobResult:
        tally = ExtractionReport()
        reader = EpisodeReader(self._store, self.queue, self._model, self._neighbours, tally, order.on_command)
        sitting = _Run(self.queue, reader, tally, self._settings, order)
        if order.retry:
            self.queue.pardon(each.conversation for each in await self.queued(order.only) if each.is_set_aside)
        cap = self._settings.max_sessions_per_run or None
        due = [each.conversation for each in await self.queued(order.only) if self._is_due(each, order)][:cap]
        await sitting.work(due)
        rescanned = [] if tally.stopped or order.only is not None else await self._rescan(cap and cap - len(due))
        await sitting.work(rescanned)
        left = await self.queued(order.only)
        set_aside = sum(each.is_set_aside for each in left)
        return tally.result(self._store, rescanned=len(rescanned), waiting=len(left) - set_aside, set_aside=set_aside)

    async def queued(self, only: Collection[str] | None = None) -> list[Queued]:
        found = [each for each in self.queue.conversations() if only is None or each.conversation in only]
        return await self._selection.allowed(found)

    def _is_due(self, queued: Queued, order: ExtractionRequest) -> bool:
        is_resting = queued.failures > 0 and 0 <= self._store.clock() - queued.tried_at < REST_S
        return not queued.is_set_aside and (order.on_command or not is_resting)

    async def _rescan(self, room: int | None) -> list[str]:
        """Put old conversations back in the queue, as many as today's quota allows."""
        settings = self._settings
        quota = settings.rescan_quota - self.queue.rescans_today()
        if quota <= 0 or not settings.rescan_interval_days:
            return []
        old = self.queue.untouched_since(self._store.clock() - settings.rescan_interval_days * DAY)
        chosen = [each.conversation for each in await self._selection.allowed(old)][:quota][:room]
        self.queue.rescan(chosen)
        return chosen


class _Run:
    """The state of one run."""

    def __init__(
        self,
        queue: EpisodeQueue,
        reader: EpisodeReader,
        tally: ExtractionReport,
        settings: Core,
        order: ExtractionRequest,
    ) -> None:
        self._queue = queue
        self._reader = reader
        self._tally = tally
        self._settings = settings
        self._order = order
        self._failed_in_a_row = 0

    async def work(self, conversations: list[str]) -> None:
        deadline = 0.0
        for done, conversation in enumerate(conversations):
            if self._tally.stopped:
                return
            if done % self._settings.batch_size == 0:
                deadline = asyncio.get_running_loop().time() + self._settings.run_timeout_s
            self._order.progress(done, len(conversations))
            while task := self._queue.next_in(conversation):
                if not await self._step(task, deadline):
                    break

    async def _step(self, task: Task, deadline: float) -> bool:
        """Whether to go on with this conversation."""
        if self._order.should_give_way():
            self._tally.stop(Stop.GAVE_WAY)
            return False
        read = self._tally.episodes
        try:
            async with asyncio.timeout_at(deadline):
                await self._reader.step(task)
        except BudgetSpent:
            self._tally.stop(Stop.BUDGET)
        except ModelUnavailable as error:
            self._queue.stall(task.episode.id)
            self._tally.stop(Stop.UNAVAILABLE, str(error))
        except TimeoutError:
            self._fail(task, self._timed_out())
            self._tally.stop(Stop.TIMEOUT)
        except (BadAnswer, ContextOverflow) as error:
            self._fail(task, str(error))
            if self._failed_in_a_row >= MAX_FAILED_IN_A_ROW:
                self._tally.stop(Stop.BAD_ANSWERS, _TOO_MANY_FAILURES)
        else:
            if self._tally.episodes > read:
                self._failed_in_a_row = 0
            return True
        return False

    def _fail(self, task: Task, cause: str) -> None:
        self._failed_in_a_row += 1
        is_last_try = self._queue.fail(task.episode.id) >= MAX_FAILURES
        fate = "is set aside until `reflectd run --retry`" if is_last_try else "will be tried again"
        self._tally.failures.append(f"{cause} Conversation {task.episode.conversation} {fate}.")

    def _timed_out(self) -> str:
        return (
            f"The model did not finish a batch in {self._settings.run_timeout_s} s. "
            "Raise core.run_timeout_s, or lower core.batch_size."
        )


_TOO_MANY_FAILURES = (
    f"The model failed on {MAX_FAILED_IN_A_ROW} conversations in a row, so the run stopped. "
    "`reflectd setup model` tries it on a sample, or chooses another."
)
