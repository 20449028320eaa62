"""Turning a model's candidate into a new lesson, a reoccurrence or a replacement."""

from collections.abc import Sequence

from msgspec.structs import replace

from reflectd.daemon import rules
from reflectd.daemon.extraction import validation
from reflectd.daemon.extraction.prompts import ID_CHARS
from reflectd.daemon.extraction.schema import Candidate
from reflectd.daemon.extraction.validation import Evidence, Reason, Refused
from reflectd.daemon.history.conversation import Role, Turn
from reflectd.daemon.ingest.episodes import Speaker
from reflectd.daemon.ingest.writer import METHOD as BY_RULES
from reflectd.daemon.lessons.echoes import echoed_lesson
from reflectd.daemon.text import similarity
from reflectd.store.lessons.queries import Lesson
from reflectd.store.lessons.upsert import CONVERSATION, Learned, Outcome
from reflectd.store.local.episodes import Episode
from reflectd.store.local.extraction_queue import Task
from reflectd.store.model.drafts import Draft, Source
from reflectd.store.store import Store

METHOD = "model"


def is_forgotten(store: Store, episode: Episode) -> bool:
    return not store.episodes.holds(episode.id) or store.erasure.blocks(episode.conversation, episode.started_at)


class Reconciler:
    """For one answer. `shown` are the lessons that the model saw, and `own` those its conversation has taught."""

    def __init__(self, store: Store, task: Task, shown: Sequence[Lesson], own: Sequence[Lesson]) -> None:
        self._store = store
        self._episode = task.episode
        self._is_reread = task.is_reread
        self._project = task.episode.project and store.projects.canonical(task.episode.project)
        self._shown = {lesson.id[:ID_CHARS]: lesson for lesson in shown}
        self._own = own

    def keep(self, candidate: Candidate) -> Learned:
        evidence = validation.evidence(self._episode.text, candidate.quote)
        draft = self._draft(candidate, evidence)
        target = self._target(candidate)
        if target and (candidate.action == "supersedes" or similarity.opposes(draft.title, target.title)):
            is_sure = candidate.action == "supersedes" or rules.contradicts(draft.title, target.title)
            return self._supersede(draft, evidence, target, is_sure)
        if held := target or self._titled(draft):
            return self._see_again(draft, evidence, held)
        return self._add(draft, evidence)

    def _draft(self, candidate: Candidate, evidence: Evidence) -> Draft:
        wording = validation.wording(candidate.title, candidate.body)
        draft = Draft(
            title=wording.title,
            body=wording.body,
            project=None if candidate.scope == "global" else self._project,
            category=validation.category(candidate),
            tags=validation.tags(candidate),
            method=METHOD,
            confidence=validation.confidence(candidate.confidence),
            sources=(Source(CONVERSATION, self._episode.conversation, evidence.quote, at=self._episode.ended_at),),
            entities=validation.entities(candidate),
            relations=validation.relations(candidate),
        )
        return draft if _needs_no_review(draft, evidence) else replace(draft, state="proposed")

    def _target(self, candidate: Candidate) -> Lesson | None:
        if candidate.action == "new":
            return None
        if shown := self._shown.get((candidate.target or "").strip().lower()[:ID_CHARS]):
            return self._store.lessons.find(self._store.lessons.find(shown.id).survivor)
        raise Refused(Reason.UNKNOWN_ID)

    def _titled(self, draft: Draft) -> Lesson | None:
        titled = self._store.lessons.titled
        return next(iter(titled(self._project, draft.title) or titled(None, draft.title)), None)

    def _add(self, draft: Draft, evidence: Evidence, supersedes: Sequence[str] = ()) -> Learned:
        self._refuse_echo(draft, evidence)
        twins = self._twins(draft, evidence)
        if twins and not (draft.state == "active" and all(map(is_rough, twins))):
            raise Refused(Reason.DUPLICATE)
        learned = self._store.learning.learn(draft, supersedes=supersedes)
        if learned.outcome is Outcome.NEW:
            for twin in twins:
                self._store.editor.merge(twin.id, learned.id)
        return learned

    def _see_again(self, draft: Draft, evidence: Evidence, held: Lesson) -> Learned:
        if _corrects(evidence, held):
            raise Refused(Reason.CORRECTION)
        # A model that is asked twice finds other likenesses, but the conversation has not happened twice.
        if self._is_reread or any(twin.survivor != held.survivor for twin in self._twins(draft, evidence)):
            raise Refused(Reason.DUPLICATE)
        self._refuse_echo(draft, evidence, held)
        # An active draft would accept a proposal, so it is the held words that have to earn it.
        as_held = replace(draft, title=held.title, body=held.body, project=held.project)
        if not _needs_no_review(as_held, evidence):
            draft = replace(draft, state="proposed")
        return self._store.learning.learn(draft, same_as=held.id)

    def _supersede(self, draft: Draft, evidence: Evidence, old: Lesson, is_sure: bool) -> Learned:
        self._refuse_echo(draft, evidence)
        # One project's correction cannot retire what holds in all of them.
        if not is_sure or old.content.touched or old.project != draft.project:
            draft = replace(draft, state="proposed")
        twins, titled = self._twins(draft, evidence), self._titled(draft)
        is_settled = any(twin.id == old.id or old.id in twin.content.supersedes for twin in twins)
        if is_settled or (self._is_reread and (twins or titled)):
            raise Refused(Reason.DUPLICATE)
        learning, at = self._store.learning, self._episode.ended_at
        if draft.state == "proposed":
            return learning.learn(draft, supersedes=[old.id])
        if twin := next((twin for twin in twins if twin.is_live or twin.superseded_by == old.id), None):
            # The rules have the correction but could not tell what it corrects, or the person has gone back to it.
            is_later = twin.is_live or self._episode.started_at > twin.content.superseded_at
            if is_later and all(source.at <= at for source in old.content.sources):
                self._store.editor.supersede(old.id, twin.id, at=at)
            return Learned(twin.id, Outcome.KNOWN)
        if titled and titled.is_live and titled.id != old.id:
            return learning.learn(draft, supersedes=[old.id], same_as=titled.id)
        return self._add(draft, evidence, [old.id])

    def _refuse_echo(self, draft: Draft, evidence: Evidence, *held: Lesson) -> None:
        is_persons = evidence.speaker is Speaker.PERSON
        if not is_persons and echoed_lesson(self._store, [self._episode.conversation], draft.title, held):
            raise Refused(Reason.ECHO)

    def _twins(self, draft: Draft, evidence: Evidence) -> list[Lesson]:
        """This conversation's lessons that the draft says in other words."""
        found = (lesson for lesson in self._own if self._is_twin(lesson, draft.title, evidence.quote))
        return self._store.lessons.many(dict.fromkeys(lesson.survivor for lesson in found))

    def _is_twin(self, lesson: Lesson, title: str, quote: str) -> bool:
        if similarity.restates(title, lesson.title):
            return True
        quotes = (source.quote for source in lesson.content.sources if source.id == self._episode.conversation)
        if not any(similarity.is_same_passage(quote, other) for other in quotes):
            return False
        # One sentence can hold two lessons, but a second reading of it finds no third.
        is_on_its_subject = not similarity.stems(title).isdisjoint(similarity.stems(lesson.title))
        return self._is_reread or (is_on_its_subject and not rules.contradicts(title, lesson.title))


def _needs_no_review(draft: Draft, evidence: Evidence) -> bool:
    return (
        evidence.vouches_for(draft.title, draft.body)
        and (draft.project is not None or evidence.says_everywhere)
        and not validation.is_doubtful(draft.title, draft.body, draft.confidence)
    )


def is_rough(lesson: Lesson) -> bool:
    """A sentence that the rules could only propose, and that gives way to a model's lesson on the same evidence."""
    return lesson.status == "proposed" and lesson.content.method == BY_RULES and not lesson.content.touched


def _corrects(evidence: Evidence, held: Lesson) -> bool:
    """Whether the quote says the opposite, whatever title the model put over it."""
    if evidence.speaker is not Speaker.PERSON:
        return False
    orders = rules.extract([Turn(Role.PERSON, evidence.quote, 0.0)])
    return similarity.reverses(evidence.quote, held.title) or any(
        rules.contradicts(order.title, held.title) for order in orders
    )
