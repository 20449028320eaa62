"""The `reflect` job: one call over the latest episodes, to find patterns ("insights") that no single one shows.

An insight's quotes are checked and then dropped. It outlives a lesson that is forgotten from one of its
conversations, and so must not hold that conversation's words. An insight may draw on anything in its call, so local
projects have a call of their own, whose insights are local.
"""

from collections.abc import Sequence
from functools import partial

from reflectd.config.replies.jobs import LearningSummary
from reflectd.daemon.extraction import chunking, prompts, validation
from reflectd.daemon.extraction.eligibility import Eligibility
from reflectd.daemon.extraction.reconcile import is_forgotten
from reflectd.daemon.extraction.report import ExtractionReport, StopReason
from reflectd.daemon.extraction.schema import MAX_INSIGHTS, Insight, Insights
from reflectd.daemon.history.episode import parse
from reflectd.daemon.lessons.candidates import Candidate, CandidateService, RefusalReason, Refused
from reflectd.daemon.lessons.evidence import ConversationRecord, EvidenceKind
from reflectd.daemon.llm.client import LlmClient
from reflectd.daemon.llm.errors import BadAnswer, BudgetSpent, ContextOverflow, ModelError, ModelUnavailable
from reflectd.daemon.runtime.jobs import JobResult
from reflectd.daemon.text.comparison import Relation, compare
from reflectd.store.days import day_of
from reflectd.store.lessons.queries import Lesson
from reflectd.store.lessons.upsert import CONVERSATION, Learned
from reflectd.store.local.episodes import Episode
from reflectd.store.local.extraction_queue import EpisodeQueue, Provenance, Queued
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
    def __init__(self, store: Store, model: LlmClient, eligibility: Eligibility) -> None:
        self._store = store
        self._model = model
        self._eligibility = eligibility
        self._candidates = CandidateService(store)
        self._queue = EpisodeQueue(store.database, store.clock, METHOD)

    async def run(self, window: int = WINDOW, *, on_command: bool = False) -> JobResult[LearningSummary]:
        report = ExtractionReport()
        allowed = await self._eligibility.allowed(self._queue.conversations())
        if not on_command and self._store.key_values.get(_FAILED_ON, int) == day_of(self._store.clock()):
            # The scheduler retries a failure every hour, and this call is the most expensive of all.
            report.stop(
                StopReason.BAD_ANSWERS, "The model gave no usable reflection today. `reflectd reflect` asks again."
            )
        for is_local in (False, True):
            found = self._queue.latest((each for each in allowed if self._is_local([each]) == is_local), window)
            episodes = [episode for episode in reversed(found) if not is_forgotten(self._store, episode)]
            if len(episodes) >= (1 if on_command else MIN_EPISODES) and not report.stopped:
                await self._reflect(episodes, report, on_command)
        return report.result(self._store.lessons)

    def _is_local(self, found: Sequence[Episode | Queued]) -> bool:
        return any(self._store.projects.is_local(each.project) for each in found)

    async def _reflect(self, episodes: list[Episode], report: ExtractionReport, now: bool) -> None:
        known = self._known(episodes)
        try:
            answer = await self._ask(episodes, known, report, now)
        except BudgetSpent:
            report.stop(StopReason.BUDGET)
        except ModelUnavailable as error:
            report.stop(StopReason.UNAVAILABLE, str(error))
        except (BadAnswer, ContextOverflow) as error:
            with self._store.database.transaction():
                self._store.key_values.set(_FAILED_ON, day_of(self._store.clock()))
                for episode in episodes:
                    self._queue.fail(episode.id)
            report.stop(StopReason.BAD_ANSWERS, str(error))
        else:
            self._keep_all(answer, episodes, known, report)

    def _known(self, episodes: Sequence[Episode]) -> list[Lesson]:
        """What these conversations have taught already, then their projects' earlier insights."""
        lessons = self._store.lessons
        own = [lesson.id for lesson in lessons.taught_by(episode.conversation for episode in episodes)]
        projects = {None, *map(self._project, episodes)}
        earlier = lessons.many(Provenance(self._store.database).lessons_by(METHOD))
        found = lessons.many(dict.fromkeys([*own, *(each.id for each in earlier if each.project in projects)]))
        keeps, is_local = self._store.locality.keeps, self._is_local(episodes)
        return [each for each in found if each.status != "superseded" and (is_local or not keeps([each.id]))]

    async def _ask(
        self, episodes: Sequence[Episode], known: Sequence[Lesson], report: ExtractionReport, now: bool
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
                report.tokens += error.tokens
                share, shown = share // 2, shown[: len(shown) // 2]
                if not isinstance(error, ContextOverflow) or share < MIN_CHARS_PER_EPISODE:
                    raise
            else:
                report.tokens += answer.tokens
                return answer.value

    def _keep_all(
        self, answer: Insights, episodes: list[Episode], known: list[Lesson], report: ExtractionReport
    ) -> None:
        store = self._store
        with store.locality.learning_in(None, is_local=self._is_local(episodes)):
            # Any insight may draw on what was forgotten during the call, whatever it cites.
            has_lost_lesson = len(store.lessons.many(lesson.id for lesson in known)) < len(known)
            if has_lost_lesson or any(is_forgotten(store, episode) for episode in episodes):
                report.refused.update(RefusalReason.FORGOTTEN for _ in answer.insights)
                report.failures.append("Something was forgotten during the reflection. `reflectd reflect` asks again.")
                return
            report.offer(answer.insights, partial(self._keep, episodes, known), MAX_INSIGHTS)
            for episode in episodes:
                self._queue.finish(episode.id)
            store.key_values.delete(_FAILED_ON)
        report.conversations.update(episode.conversation for episode in episodes)
        report.episodes += len(episodes)

    def _keep(self, episodes: Sequence[Episode], known: Sequence[Lesson], insight: Insight) -> Learned:
        wording = validation.wording(insight.title, insight.body)
        support = self._support(insight, wording, episodes)
        projects = set(map(self._project, support))
        project = projects.pop() if len(projects) == 1 else None
        confidence = validation.confidence(insight.confidence)
        latest = {episode.conversation: episode for episode in sorted(support, key=lambda each: each.ended_at)}
        draft = Draft(
            title=wording.title,
            body=wording.body,
            project=project,
            category=CATEGORY,
            importance=DEFAULT_IMPORTANCE if confidence is None else confidence,
            method=METHOD,
            confidence=confidence,
            sources=tuple(
                Source(CONVERSATION, name, at=each.ended_at, host=each.host) for name, each in latest.items()
            ),
        )
        is_weak = len(support) < MIN_EPISODES or validation.is_unsure(insight.confidence)
        needs = len(latest) + 1 if is_weak else 1
        return self._candidates.offer(
            Candidate(draft, min(support.values()), project, needs, same_as=self._earlier(draft, known))
        )

    def _support(
        self, insight: Insight, wording: validation.Wording, episodes: Sequence[Episode]
    ) -> dict[Episode, EvidenceKind]:
        """The episodes in which the insight's quotes check out. With none, it is refused for the last quote's fault."""
        support: dict[Episode, EvidenceKind] = {}
        fault = RefusalReason.INVENTED_QUOTE
        for citation in insight.evidence:
            try:
                if not 1 <= citation.episode <= len(episodes):
                    raise Refused(RefusalReason.UNKNOWN_ID)
                episode = episodes[citation.episode - 1]
                record = ConversationRecord(parse(episode.text))
                if not (evidence := record.find(citation.quote)):
                    raise Refused(RefusalReason.INVENTED_QUOTE)
                if evidence.basis is not EvidenceKind.PERSON and self._candidates.echoed(
                    [episode.conversation], insight.title
                ):
                    raise Refused(RefusalReason.ECHO)
                support.setdefault(episode, record.basis_of(wording.title, wording.body, evidence))
            except Refused as refusal:
                fault = refusal.reason
        if not support:
            raise Refused(fault)
        return support

    def _earlier(self, draft: Draft, known: Sequence[Lesson]) -> Lesson | None:
        """The live insight that this one repeats. Repeating any other lesson adds nothing to it."""
        alike = [each for each in known if compare(draft.title, each.title) is Relation.SAME]
        alike = [each for each in alike if draft.project is None or each.project in (None, draft.project)]
        alike += self._store.lessons.titled(draft.project, draft.title)
        if not alike:
            return None
        for lesson in alike:
            if lesson.content.method == METHOD and lesson.project == draft.project and lesson.is_live:
                return lesson
        raise Refused(RefusalReason.DUPLICATE)

    def _project(self, episode: Episode) -> str | None:
        return episode.project and self._store.projects.canonical(episode.project)

    def _name(self, episode: Episode) -> str:
        project = self._project(episode)
        return self._store.projects.name(project) if project else ""
