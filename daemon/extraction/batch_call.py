"""One model call about a batch of conversations, shown with the existing lessons that bear on them.

Lessons and progress commit together, so a kill loses one call.
"""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from reflectd.config.settings import Settings
from reflectd.daemon.extraction import prompts
from reflectd.daemon.extraction.batches import Excerpt, next_batch, similar_past
from reflectd.daemon.extraction.eligibility import Eligibility
from reflectd.daemon.extraction.reconcile import Reconciler, is_forgotten
from reflectd.daemon.extraction.report import ExtractionReport
from reflectd.daemon.extraction.schema import MAX_PER_ANSWER, MAX_PER_CONVERSATION, Candidates
from reflectd.daemon.history.episode import Speaker
from reflectd.daemon.history.project_registry import known_directories
from reflectd.daemon.lessons.candidates import RefusalReason, is_rough
from reflectd.daemon.lessons.instruction_files import team_instructions
from reflectd.daemon.llm.backend import byte_size
from reflectd.daemon.llm.client import LlmClient
from reflectd.daemon.llm.errors import ContextOverflow, ModelError
from reflectd.daemon.matching.matcher import Matcher
from reflectd.store.lessons.queries import Lesson
from reflectd.store.local.extraction_queue import EpisodeQueue, Queued
from reflectd.store.store import Store
from reflectd.store.usage.strength_cache import Status

MAX_QUERIES = 24
QUERY_CHARS = 600
# The search covers all projects, and the hits are filtered afterwards.
HITS_PER_QUERY = 30
MAX_STRONGEST = 100
# Rejected ones too, so that they are recognised instead of coming back in other words.
STATUSES: tuple[Status, ...] = ("active", "core", "proposed", "archived", "rejected")

# More would fit many models, but they overlook more in a longer text.
MAX_CALL_BYTES = 66_000
MIN_CALL_BYTES = 500
# How a call's bytes are divided: known lessons, instruction files, similar past episodes, and new conversations.
KNOWN_SHARE = 0.14
INSTRUCTIONS_SHARE = 0.05
PAST_SHARE = 0.06
NEW_SHARE = 1 - KNOWN_SHARE - INSTRUCTIONS_SHARE - PAST_SHARE
MIN_PAST_BYTES = 2_000
PAST_EPISODES = 200


class KnownLessons:
    """Chooses the existing lessons that a model is shown with some conversations. Never those of another project."""

    def __init__(self, store: Store, matcher: Matcher) -> None:
        self._store = store
        self._matcher = matcher

    async def relevant_to(self, excerpts: Sequence[Excerpt], project: str | None, room: int) -> list[Lesson]:
        """The lessons that fit in `room` bytes: these conversations' own, then the nearest, then the strongest."""
        lessons = self._store.lessons
        nearest = await self._nearest(excerpts, project)
        own = [each.survivor for each in lessons.taught_by(each.episode.conversation for each in excerpts)]
        strongest = lessons.ids(STATUSES, project, only_global=project is None, limit=MAX_STRONGEST)
        shown = []
        for lesson in lessons.many(dict.fromkeys([*own, *nearest, *strongest])):
            # The model can reword a rough lesson only if it sees the evidence. A lesson that a learner withdrew may be
            # right, so the model is left free to find it again.
            is_of_no_use = is_rough(lesson) and lesson.id not in own
            is_withdrawn = lesson.status == "rejected" and not lesson.content.touched
            # What a model is shown may come back in its answer, which would be shared.
            would_leak = lesson.is_local and not self._store.projects.is_local(project)
            if lesson.status in STATUSES and not (is_of_no_use or is_withdrawn or would_leak):
                if (room := room - byte_size(prompts.known_line(lesson))) < 0:
                    break
                shown.append(lesson)
        return shown

    async def _nearest(self, excerpts: Sequence[Excerpt], project: str | None) -> list[str]:
        """The best match for each entry, then each one's second best, and so on. A conversation has many subjects."""
        entries = [entry for excerpt in excerpts for entry in excerpt.entries]
        entries.sort(key=lambda entry: (list(Speaker).index(entry.speaker), -len(entry.text)))
        rankings = []
        for entry in entries[:MAX_QUERIES]:
            hits = await self._matcher.search(entry.text[:QUERY_CHARS], STATUSES, HITS_PER_QUERY, project)
            rankings.append([each.id for each in self._store.lessons.many(hits) if each.project in (project, None)])
        return list(filter(None, chain(*zip_longest(*rankings))))


@dataclass(frozen=True)
class CallInputs:
    """Where the parts of a call come from."""

    store: Store
    queue: EpisodeQueue
    known: KnownLessons
    eligibility: Eligibility


class BatchReader:
    """Makes the calls of one run, and shrinks them when the model's context overflows."""

    def __init__(
        self, inputs: CallInputs, model: LlmClient, settings: Settings, report: ExtractionReport, now: bool
    ) -> None:
        self._inputs = inputs
        self._store = inputs.store
        self._model = model
        self._settings = settings
        self._report = report
        self._now = now
        self._room: int | None = None

    async def next_batch(self, waiting: Sequence[Queued]) -> list[Excerpt]:
        if self._room is None:
            self._room = max(
                min(await self._model.room_for_text(prompts.LESSONS, Candidates), MAX_CALL_BYTES), MIN_CALL_BYTES
            )
        return next_batch(self._inputs.queue, waiting, self._settings.model.depth, int(self._room * NEW_SHARE))

    async def read(self, batch: list[Excerpt]) -> None:
        """Ask about the batch and store the lessons, or on an overflow only shrink later calls. Raises model errors."""
        store, room = self._store, self._room or MIN_CALL_BYTES
        project = batch[0].episode.project and store.projects.canonical(batch[0].episode.project)
        new = [each for each in batch if each.entries and not is_forgotten(store, each.episode)]
        if not new:
            self._keep(batch, [], [], Candidates([]))
            return
        excerpts = [*await self._past(new, project, int(room * PAST_SHARE)), *new]
        stated = await self._stated(project, new, int(room * INSTRUCTIONS_SHARE))
        shown = await self._inputs.known.relevant_to(new, project, int(room * KNOWN_SHARE))
        if any(is_forgotten(store, each.episode) for each in excerpts):
            return
        name = store.projects.name(project) if project else ""
        text = prompts.known(shown) + stated + prompts.conversations(excerpts, name)
        batches = math.ceil(len({each.episode.conversation for each in new}) / self._settings.core.batch_size)
        try:
            answer = await self._model.ask(prompts.LESSONS, text, Candidates, now=self._now, batches=batches)
        except ModelError as error:
            self._report.tokens += error.tokens
            if not (isinstance(error, ContextOverflow) and room > MIN_CALL_BYTES):
                self._room = None
                raise
            self._room = max(min(room, byte_size(text)) // 2, MIN_CALL_BYTES)
        else:
            self._report.tokens += answer.tokens
            self._report.calls += 1
            self._keep(batch, excerpts, shown, answer.value)

    async def _past(self, new: list[Excerpt], project: str | None, room: int) -> list[Excerpt]:
        projects = self._store.projects.spellings(project) if project else []
        own = {each.episode.conversation for each in new}
        past = [each for each in self._inputs.queue.finished(projects, PAST_EPISODES) if each.conversation not in own]
        room = min(room, max(MIN_PAST_BYTES, sum(byte_size(each.text) for each in new)))
        return await asyncio.to_thread(similar_past, new, await self._inputs.eligibility.allowed(past), room)

    async def _stated(self, project: str | None, new: list[Excerpt], room: int) -> str:
        """The prompt's section with the relevant lines of the project's instruction files."""
        directories = known_directories(self._store.projects, self._store.reading).get(project or "", [])
        for directory in directories:
            if lines := (await asyncio.to_thread(team_instructions, directory)).lines:
                return prompts.instructions([line.text for line in lines], " ".join(each.text for each in new), room)
        return ""

    def _keep(self, batch: list[Excerpt], excerpts: list[Excerpt], shown: list[Lesson], answer: Candidates) -> None:
        store, report, queue = self._store, self._report, self._inputs.queue
        with store.database.transaction():
            # The answer may repeat a lesson that was forgotten during the call. What is left is asked again.
            has_lost_lesson = len(store.lessons.many(lesson.id for lesson in shown)) < len(shown)
            if has_lost_lesson or any(is_forgotten(store, each.episode) for each in excerpts):
                report.refused.update(RefusalReason.FORGOTTEN for _ in answer.lessons)
                return
            conversations = {each.episode.conversation for each in batch}
            reconciler = Reconciler(store, excerpts, shown)
            report.offer(
                answer.lessons, reconciler.keep, min(MAX_PER_CONVERSATION * len(conversations), MAX_PER_ANSWER)
            )
            report.dismissed += reconciler.dismiss(answer.dismissed)
            report.conversations |= conversations
            for each in batch:
                if each.end is not None and each.end < len(each.episode.text):
                    queue.advance(each.episode.id, each.end)
                else:
                    queue.finish(each.episode.id)
                    report.episodes += 1
