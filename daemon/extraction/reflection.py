"""The `reflect` job: one call over the latest episodes, for what no single one shows.

An insight's quotes are checked and then dropped. It outlives a lesson that is forgotten from one of its
conversations, and so must not hold that conversation's words.
"""

from collections.abc import Sequence
from functools import partial

from reflectd.daemon.extraction import chunking, prompts, validation
from reflectd.daemon.extraction.eligibility import Selection
from reflectd.daemon.extraction.reconcile import is_forgotten
from reflectd.daemon.extraction.report import ExtractionReport, Stop
from reflectd.daemon.extraction.schema import Insight, Insights
from reflectd.daemon.extraction.validation import Evidence, Reason, Refused
from reflectd.daemon.ingest.episodes import Speaker
from reflectd.daemon.lessons.echoes import echoed_lesson
from reflectd.daemon.llm.client import LlmClient
from reflectd.daemon.llm.errors import BadAnswer, BudgetSpent, ContextOverflow, ModelError, ModelUnavailable
from reflectd.daemon.runtime.jobs import JobResult
from reflectd.daemon.text import similarity
from reflectd.store.days import day_of
from reflectd.store.lessons.queries import Lesson
from reflectd.store.lessons.upsert import CONVERSATION, Learned
from reflectd.store.local.episodes import Episode
from reflectd.store.local.extraction_queue import EpisodeQueue, Provenance
from reflectd.store.model.drafts import Draft, Source
from reflectd.store.store import Store

METHOD = "reflection"
CATEGORY = "insights"
DEFAULT_IMPORTANCE = 0.6
WINDOW = 10
MAX_WINDOW = 100
MIN_EPISODES = 2  # that make a pattern
WINDOW_CHARS = 40_000
MIN_CHARS_PER_EPISODE = 200
CHARS_PER_SHOWN_LESSON = 2000

_FAILED_ON = "reflection.failed_on"


class Reflector:
    def __init__(self, store: Store, model: LlmClient, selection: Selection) -> None:
        self._store = store
        self._model = model
        self._selection = selection
        self._queue = EpisodeQueue(store.database, store.clock, METHOD)

    async def run(self, window: int = WINDOW, *, on_command: bool = False) -> JobResult:
        tally = ExtractionReport()
        allowed = await self._selection.allowed(self._queue.conversations())
        episodes = self._queue.latest((each.conversation for each in allowed), window)[::-1]
        episodes = [episode for episode in episodes if not is_forgotten(self._store, episode)]
        if not on_command and self._store.memo.get(_FAILED_ON, int) == day_of(self._store.clock()):
            # The scheduler retries a failure every hour, and this call is the dearest of all.
            tally.stop(Stop.BAD_ANSWERS, "The model gave no usable reflection today. `reflectd reflect` asks again.")
        elif len(episodes) >= (1 if on_command else MIN_EPISODES):
            await self._reflect(episodes, tally, on_command)
        return tally.result(self._store)

    async def _reflect(self, episodes: list[Episode], tally: ExtractionReport, now: bool) -> None:
        known = self._known(episodes)
        try:
            answer = await self._ask(episodes, known, tally, now)
        except BudgetSpent:
            tally.stop(Stop.BUDGET)
        except ModelUnavailable as error:
            tally.stop(Stop.UNAVAILABLE, str(error))
        except (BadAnswer, ContextOverflow) as error:
            with self._store.database.transaction():
                self._store.memo.set(_FAILED_ON, day_of(self._store.clock()))
                for episode in episodes:
                    self._queue.fail(episode.id)
            tally.stop(Stop.BAD_ANSWERS, str(error))
        else:
            self._keep_all(answer, episodes, known, tally)

    def _known(self, episodes: Sequence[Episode]) -> list[Lesson]:
        """What these conversations have taught already, then their projects' earlier insights."""
        lessons, taught = self._store.lessons, Provenance(self._store.database).lessons_from
        own = [lesson for episode in episodes for lesson in taught(episode.conversation)]
        projects = {None, *map(self._project, episodes)}
        earlier = lessons.many(Provenance(self._store.database).lessons_by(METHOD))
        found = lessons.many(dict.fromkeys([*own, *(each.id for each in earlier if each.project in projects)]))
        return [lesson for lesson in found if lesson.status != "superseded"]

    async def _ask(
        self, episodes: Sequence[Episode], known: Sequence[Lesson], tally: ExtractionReport, now: bool
    ) -> Insights:
        share = min(WINDOW_CHARS // len(episodes), max(len(episode.text) for episode in episodes))
        shown = known[: WINDOW_CHARS // CHARS_PER_SHOWN_LESSON]
        while True:
            text = prompts.known(shown) + "".join(
                prompts.episode(chunking.condensed(episode.text, share), number=number, project=self._name(episode))
                for number, episode in enumerate(episodes, 1)
            )
            try:
                answer = await self._model.ask(prompts.INSIGHTS, text, Insights, now=now)
            except ModelError as error:
                tally.tokens += error.tokens
                share, shown = share // 2, shown[: len(shown) // 2]
                if not isinstance(error, ContextOverflow) or share < MIN_CHARS_PER_EPISODE:
                    raise
            else:
                tally.tokens += answer.tokens
                return answer.value

    def _keep_all(
        self, answer: Insights, episodes: list[Episode], known: list[Lesson], tally: ExtractionReport
    ) -> None:
        store = self._store
        with store.database.transaction():
            # Any insight may draw on what was forgotten during the call, whatever it cites.
            has_lost_lesson = len(store.lessons.many(lesson.id for lesson in known)) < len(known)
            if has_lost_lesson or any(is_forgotten(store, episode) for episode in episodes):
                tally.refused.update(Reason.FORGOTTEN for _ in answer.insights)
                tally.failures.append("Something was forgotten during the reflection. `reflectd reflect` asks again.")
                return
            tally.offer(answer.insights, partial(self._keep, episodes, known))
            for episode in episodes:
                self._queue.finish(episode.id)
            store.memo.delete(_FAILED_ON)
        tally.conversations.update(episode.conversation for episode in episodes)
        tally.episodes = len(episodes)

    def _keep(self, episodes: Sequence[Episode], known: Sequence[Lesson], insight: Insight) -> Learned:
        wording = validation.wording(insight.title, insight.body)
        support = self._support(insight, episodes)
        projects = set(map(self._project, support))
        project = projects.pop() if len(projects) == 1 else None
        is_sound = (
            project is not None
            and len(support) >= MIN_EPISODES
            and any(evidence.vouches_for(wording.title, wording.body) for evidence in support.values())
            and not validation.is_doubtful(wording.title, wording.body, insight.confidence)
        )
        confidence = validation.confidence(insight.confidence)
        latest = {episode.conversation: episode.ended_at for episode in sorted(support, key=lambda each: each.ended_at)}
        draft = Draft(
            title=wording.title,
            body=wording.body,
            project=project,
            category=CATEGORY,
            importance=DEFAULT_IMPORTANCE if confidence is None else confidence,
            state="active" if is_sound else "proposed",
            method=METHOD,
            confidence=confidence,
            sources=tuple(Source(CONVERSATION, conversation, at=at) for conversation, at in latest.items()),
        )
        return self._store.learning.learn(draft, same_as=self._earlier(draft, known))

    def _support(self, insight: Insight, episodes: Sequence[Episode]) -> dict[Episode, Evidence]:
        """The citations that hold. If none does, the insight is refused for the last one's fault."""
        support: dict[Episode, Evidence] = {}
        fault = Reason.INVENTED_QUOTE
        for citation in insight.evidence:
            try:
                if not 1 <= citation.episode <= len(episodes):
                    raise Refused(Reason.UNKNOWN_ID)
                episode = episodes[citation.episode - 1]
                evidence = validation.evidence(episode.text, citation.quote)
                is_persons = evidence.speaker is Speaker.PERSON
                if not is_persons and echoed_lesson(self._store, [episode.conversation], insight.title):
                    raise Refused(Reason.ECHO)
                support.setdefault(episode, evidence)
            except Refused as refusal:
                fault = refusal.reason
        if not support:
            raise Refused(fault)
        return support

    def _earlier(self, draft: Draft, known: Sequence[Lesson]) -> str | None:
        """The live insight that this one repeats. Repeating any other lesson adds nothing to it."""
        alike = [each for each in known if similarity.restates(draft.title, each.title)]
        alike = [each for each in alike if draft.project is None or each.project in (None, draft.project)]
        alike += self._store.lessons.titled(draft.project, draft.title)
        if not alike:
            return None
        for lesson in alike:
            if lesson.content.method == METHOD and lesson.project == draft.project and lesson.is_live:
                return lesson.id
        raise Refused(Reason.DUPLICATE)

    def _project(self, episode: Episode) -> str | None:
        return episode.project and self._store.projects.canonical(episode.project)

    def _name(self, episode: Episode) -> str:
        project = self._project(episode)
        return self._store.projects.name(project) if project else ""
