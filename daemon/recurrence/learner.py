"""Comparing new sightings with earlier ones, oldest first, and offering the candidates that result.

A sighting is marked as settled in the transaction that stores its lesson, so a kill loses and repeats nothing.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import msgspec

from reflectd.config.errors import ReflectdError
from reflectd.daemon.history.project_registry import path_in
from reflectd.daemon.lessons.candidates import Candidate, CandidateService, Refused
from reflectd.daemon.lessons.evidence import EvidenceKind
from reflectd.daemon.lessons.scoping import scoped
from reflectd.daemon.recurrence import requests
from reflectd.daemon.recurrence.failures import failure_candidate
from reflectd.daemon.recurrence.requests import Cosines, RequestSighting
from reflectd.daemon.recurrence.scripts import ScriptDetector
from reflectd.daemon.recurrence.sightings import FailureDetail, Kind
from reflectd.daemon.rules.instructions import Rule
from reflectd.daemon.runtime.pacing import Pace
from reflectd.daemon.text.comparison import compare
from reflectd.daemon.text.vocabulary import category_of, tools_in
from reflectd.store.days import day_of
from reflectd.store.lessons.queries import Lesson
from reflectd.store.lessons.upsert import CONVERSATION, Outcome
from reflectd.store.local.sightings import Sighting
from reflectd.store.model.drafts import BY_RECURRENCE, BY_RULES, Draft, Source
from reflectd.store.model.events import Action
from reflectd.store.model.validation import MAX_SOURCES
from reflectd.store.store import Store

PER_STEP = 40
REQUESTS_PER_STEP = 10  # each is compared with many others
HOOK_S = 1.0
MAX_SIGHTINGS = 20  # of one failure, that decide its wording
MAX_TAGS = 4


@dataclass
class RecurrenceReport:
    """What one run learned."""

    new: list[str] = field(default_factory=list)  # lessons that are new, or newly active
    reoccurrences: int = 0
    failures: list[str] = field(default_factory=list)


class RecurrenceLearner:
    """Works through the pending sightings. Create one for each run."""

    def __init__(self, store: Store, cosines: Cosines) -> None:
        self._store = store
        self._cosines = cosines
        self._candidates = CandidateService(store)
        self._report = RecurrenceReport()
        self._established: set[str] = set()

    async def run(self) -> RecurrenceReport:
        store, pace, scripts = self._store, Pace(), ScriptDetector(self._store, self._candidates)
        # All prompts come first, so that nothing is learned from a script only to be taken back.
        while prompts := store.sightings.pending([Kind.PROMPT], PER_STEP):
            with store.database.transaction():
                for prompt in prompts:
                    scripts.judge(prompt)
            await pace.yield_to_requests()
        while found := store.sightings.pending([Kind.RULE, Kind.FAILURE], PER_STEP):
            with store.database.transaction():
                for sighting in self._count_repeats(found):
                    (self._rule if sighting.kind == Kind.RULE else self._failure)(sighting)
                    store.sightings.settle(sighting.id)
            await pace.yield_to_requests()
        while found := store.sightings.pending([Kind.REQUEST], REQUESTS_PER_STEP):
            with store.database.transaction():
                unfamiliar = self._count_repeats(found)
            await self._requests(list(map(RequestSighting.of, unfamiliar)))
            await pace.yield_to_requests()
        return self._report

    def _count_repeats(self, found: list[Sighting]) -> list[Sighting]:
        """Count the sightings that only repeat a well-established lesson, in bulk, and return the rest."""
        store, left = self._store, []
        counted: defaultdict[tuple[str, str, int], list[tuple[str, Action]]] = defaultdict(list)
        for each in found:
            lesson = None if each.kind == Kind.RULE else store.sightings.lesson_of_equal(each.id)
            if lesson and self._is_established(lesson):
                counted[each.conversation, self._project(each), day_of(each.at)].append((lesson, Action.LEARNED))
                self._link([each], lesson)
                store.sightings.settle(each.id)
            else:
                left.append(each)
        for (conversation, project, day), uses in counted.items():
            self._report.reoccurrences += store.usage.record(uses, conversation, project, day)
        return left

    def _is_established(self, lesson: str) -> bool:
        """Whether the lesson is live, unedited by the person, and already has as many sources as it can hold."""
        held = None if lesson in self._established else self._lesson(lesson)
        if held and held.is_live and not held.content.touched and len(held.content.sources) >= MAX_SOURCES:
            self._established.add(lesson)
        return lesson in self._established

    def _rule(self, sighting: Sighting) -> None:
        rule = msgspec.json.decode(sighting.detail, type=Rule)
        path = path_in(self._store.projects, self._store.reading, sighting.project, rule.directory)
        source = Source(CONVERSATION, sighting.conversation, at=sighting.at, host=sighting.host, path=path)
        self._offer(rule_candidate(rule, self._project(sighting), source), [sighting])

    def _failure(self, sighting: Sighting) -> None:
        store = self._store
        others = store.sightings.alike(sighting.signature, store.projects.spellings(sighting.project), MAX_SIGHTINGS)
        held = self._lesson(next((each.lesson for each in others if each.lesson), None))
        group = list({each.id: each for each in (*others, sighting)}.values())
        signature = msgspec.json.decode(sighting.detail, type=FailureDetail).signature
        is_known = len(group) == 1 and bool(store.lessons.triggered_by(sighting.project, signature))
        if candidate := failure_candidate(group, self._project(sighting), is_known):
            if held and _is_reversed(held, candidate):
                return
            if held and _is_improved(held, candidate, self._candidates):
                draft = scoped(store.machine, store.reading, candidate.draft, candidate.basis, candidate.remedy)
                store.editor.edit(held.id, title=draft.title, body=draft.body, only=draft.only, by_person=False)
            uncounted = [each for each in group if not each.lesson or each.id == sighting.id] if held else group
            self._offer(_narrowed(candidate, uncounted, self._lesson(held.id) if held else None), uncounted)

    async def _requests(self, batch: list[RequestSighting]) -> None:
        store = self._store
        # The embedder is asked beforehand, since nothing may be awaited in a transaction.
        similar_pairs = await requests.semantic_matches(store, batch, self._cosines)
        pace = Pace()
        # Something may have been forgotten meanwhile.
        for sighted in (each for each in batch if store.sightings.holds([each.sighting.id])):
            with store.database.transaction():
                self._request(sighted, requests.neighbours(store, sighted, similar_pairs))
                store.sightings.settle(sighted.sighting.id, sighted.keys(sighted.sighting.project))
            await pace.yield_to_requests()

    def _request(self, sighted: RequestSighting, near: list[RequestSighting]) -> None:
        held = self._lesson(requests.known_lesson(near))
        group = [sighted, *(each for each in near if not self._lesson(each.sighting.lesson))]
        if not (held or requests.is_worth_keeping(group)):
            return
        candidate = requests.request_candidate(group, self._project(sighted.sighting))
        if held and _is_reversed(held, candidate):
            return
        if (
            not held
            and (held := requests.asked_together(self._store.lessons, self._store.sightings, group))
            and not self._candidates.hold(candidate)
        ):
            self._store.editor.edit(held.id, title=requests.joined(held.title, candidate), by_person=False)
        self._offer(replace(candidate, same_as=held), [each.sighting for each in group])

    def _offer(self, candidate: Candidate, sightings: Sequence[Sighting]) -> None:
        before = candidate.same_as
        try:
            with suppress(Refused):
                learned = self._candidates.offer(candidate)
                if learned.outcome is not Outcome.FORGOTTEN:
                    self._link(sightings, learned.id)
                if learned.outcome is Outcome.NEW or (
                    before and before.status == "proposed" and self._store.lessons.find(learned.id).is_live
                ):
                    self._report.new.append(learned.id)
                elif learned.outcome is Outcome.REOCCURRED:
                    self._report.reoccurrences += 1
        except ReflectdError as error:
            # It would be refused again in every run, and must not hold up the rest.
            self._report.failures.append(
                f"A lesson from conversation {sightings[0].conversation} was not kept. {error}"
            )

    def _link(self, sightings: Sequence[Sighting], lesson: str) -> None:
        self._store.sightings.link((each.id for each in sightings), lesson)
        for each in sightings:
            # The hook for this very prompt may have delivered the lesson just before the prompt's timestamp.
            self._store.stops.note_recurrence(each.conversation, lesson, each.at - HOOK_S)

    def _lesson(self, lesson: str | None) -> Lesson | None:
        return self._store.lessons.get(lesson) if lesson else None

    def _project(self, sighting: Sighting) -> str:
        return self._store.projects.canonical(sighting.project)


def _is_reversed(held: Lesson, candidate: Candidate) -> bool:
    """Whether the person has edited the lesson into the opposite of the candidate, which is then no evidence for it."""
    return held.content.touched and compare(candidate.draft.title, held.title).is_opposed


def _is_improved(held: Lesson, candidate: Candidate, service: CandidateService) -> bool:
    """Whether a workaround for the failure has been found since its lesson was written."""
    content, trigger = held.content, candidate.draft.triggers[0]
    is_own = content.method == BY_RECURRENCE and not content.touched and held.survivor == held.id
    known = next((each for each in content.triggers if each.signature == trigger.signature), None)
    is_cure = candidate.draft.method != BY_RECURRENCE and candidate.draft.title != held.title
    is_news = known is not None and bool(trigger.replacement) and (not known.replacement or is_cure)
    # An edit would slip past the review that an unsafe remedy needs.
    return is_own and is_news and service.hold(candidate) is None


def _narrowed(candidate: Candidate, sightings: Sequence[Sighting], held: Lesson | None) -> Candidate:
    """The candidate with only the sources of these sightings."""
    conversations = {each.conversation for each in sightings}
    sources = tuple(source for source in candidate.draft.sources if source.id in conversations)
    return replace(candidate, draft=msgspec.structs.replace(candidate.draft, sources=sources), same_as=held)


def rule_candidate(rule: Rule, project: str | None, source: Source) -> Candidate:
    draft = Draft(
        title=rule.title,
        body=rule.body,
        project=None if rule.everywhere else project,
        category=category_of(rule.title),
        tags=tools_in(rule.title)[:MAX_TAGS],
        method=BY_RULES,
        confidence=rule.confidence,
        sources=(msgspec.structs.replace(source, quote=rule.quote),),
    )
    return Candidate(
        draft, EvidenceKind.PERSON, project, needs=2 if rule.is_weak else 1, says_everywhere=rule.everywhere
    )
