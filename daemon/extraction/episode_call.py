"""One call for one episode. What it taught commits together with its progress, so a kill loses only that call."""

from reflectd.daemon.extraction import chunking, prompts
from reflectd.daemon.extraction.neighbours import Neighbours
from reflectd.daemon.extraction.reconcile import Reconciler, is_forgotten, is_rough
from reflectd.daemon.extraction.report import ExtractionReport
from reflectd.daemon.extraction.schema import Candidates
from reflectd.daemon.extraction.validation import Reason
from reflectd.daemon.llm.client import LlmClient
from reflectd.daemon.llm.errors import ContextOverflow, ModelError
from reflectd.store.lessons.queries import Lesson
from reflectd.store.local.extraction_queue import EpisodeQueue, Provenance, Task
from reflectd.store.store import Store

MAX_NEAREST = 8
MAX_OWN = 8
# When an episode is split, the lessons beside it must shrink as well.
CHARS_PER_SHOWN_LESSON = 500
MIN_PART_CHARS = 300


class EpisodeReader:
    """For one run, during which it remembers what size was too much for the model."""

    def __init__(
        self,
        store: Store,
        queue: EpisodeQueue,
        model: LlmClient,
        neighbours: Neighbours,
        tally: ExtractionReport,
        now: bool,
    ) -> None:
        self._store = store
        self._queue = queue
        self._model = model
        self._neighbours = neighbours
        self._tally = tally
        self._now = now
        self._too_long: int | None = None

    async def step(self, task: Task) -> None:
        """Read the next part of the episode, or find that it must be smaller. Raises the model's errors."""
        episode = task.episode
        size = len(episode.text) - task.read_chars
        limit = task.part_chars or size
        while self._too_long and limit >= self._too_long:
            limit = _half(limit)
        part = chunking.part(episode.text, task.read_chars, limit)
        is_whole = limit >= len(episode.text) and not task.part_chars
        shown = await self._shown(task, part.text, None if is_whole else limit // CHARS_PER_SHOWN_LESSON)
        if is_forgotten(self._store, episode):
            self._queue.finish(episode.id)
            return
        own = {lesson.survivor for lesson in self._own(task)}
        text = prompts.known(shown, own) + prompts.episode(part.text, project=self._project_name(task))
        try:
            answer = await self._model.ask(prompts.LESSONS, text, Candidates, now=self._now)
        except ModelError as error:
            self._tally.tokens += error.tokens
            if not (isinstance(error, ContextOverflow) and self._narrow(task, min(limit, size), bool(shown))):
                self._too_long = None
                raise
        else:
            self._tally.tokens += answer.tokens
            self._keep(task, part.end, shown, answer.value)

    def _narrow(self, task: Task, size: int, showed_lessons: bool) -> bool:
        """False if there is nothing left to take away."""
        if size > MIN_PART_CHARS:
            self._too_long = size
            self._queue.narrow(task.episode.id, _half(size))
        elif showed_lessons:
            self._queue.narrow(task.episode.id, MIN_PART_CHARS)
        return size > MIN_PART_CHARS or showed_lessons

    async def _shown(self, task: Task, text: str, most: int | None) -> list[Lesson]:
        nearest = await self._neighbours.nearest(text, task.episode.project, MAX_NEAREST)
        taught = self._own(task)
        # A model that saw the rules' rough proposals would leave their points out, instead of putting them well.
        hidden = {lesson.id for lesson in taught if is_rough(lesson) or lesson.status == "superseded"}
        own = [lesson.survivor for lesson in taught if lesson.id not in hidden][:MAX_OWN]
        others = [lesson.id for lesson in nearest if lesson.id not in hidden]
        return self._store.lessons.many(dict.fromkeys([*own, *others]))[:most]

    def _own(self, task: Task) -> list[Lesson]:
        return self._store.lessons.many(Provenance(self._store.database).lessons_from(task.episode.conversation))

    def _project_name(self, task: Task) -> str:
        return self._store.projects.name(task.episode.project) if task.episode.project else ""

    def _keep(self, task: Task, end: int, shown: list[Lesson], answer: Candidates) -> None:
        store, tally, episode = self._store, self._tally, task.episode
        with store.database.transaction():
            # The answer may repeat a lesson that was forgotten during the call. What is left is asked again.
            if is_forgotten(store, episode) or len(store.lessons.many(lesson.id for lesson in shown)) < len(shown):
                tally.refused.update(Reason.FORGOTTEN for _ in answer.lessons)
                return
            tally.offer(answer.lessons, Reconciler(store, task, shown, self._own(task)).keep)
            tally.conversations.add(episode.conversation)
            if end < len(episode.text):
                self._queue.advance(episode.id, end)
            else:
                self._queue.finish(episode.id)
                tally.episodes += 1


def _half(size: int) -> int:
    return (size + 1) // 2
