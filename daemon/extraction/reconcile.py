"""Checking a model's candidates against the conversations that it was shown, and offering those that pass."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from reflectd.daemon.extraction import schema, validation
from reflectd.daemon.extraction.batches import Excerpt
from reflectd.daemon.extraction.prompts import ID_CHARS
from reflectd.daemon.history.conversation import Conversation
from reflectd.daemon.history.decoding import decoded
from reflectd.daemon.history.project_registry import path_in
from reflectd.daemon.lessons.candidates import Candidate, CandidateService, RefusalReason, Refused, is_rough
from reflectd.daemon.lessons.evidence import Evidence, EvidenceKind
from reflectd.daemon.lessons.triggers import suggestions
from reflectd.daemon.rules.instructions import instructions, says_everywhere
from reflectd.daemon.text.comparison import contradicts, differ_in_values, violates
from reflectd.store.lessons.queries import Lesson
from reflectd.store.lessons.upsert import CONVERSATION, Learned
from reflectd.store.local.episodes import Episode
from reflectd.store.model.drafts import BY_MODEL, Draft, Source
from reflectd.store.store import Store


def is_forgotten(store: Store, episode: Episode) -> bool:
    return not store.episodes.holds(episode.id) or store.erasure.blocks(episode.conversation, episode.started_at)


class Reconciler:
    """Handles one answer. `shown` are the lessons that the model saw."""

    def __init__(self, store: Store, excerpts: Sequence[Excerpt], shown: Sequence[Lesson]) -> None:
        self._store = store
        self._excerpts = excerpts
        self._shown = {lesson.id[:ID_CHARS]: lesson.id for lesson in shown}
        self._candidates = CandidateService(store)

    def keep(self, found: schema.Candidate) -> Learned:
        """Check and store one candidate. Raises `Refused` if it fails a check."""
        cited = self._cited([found.quote, *found.more_quotes[: schema.MAX_QUOTES]])
        candidate = self._candidate(found, cited)
        title = candidate.draft.title
        target = None if found.action == "new" else self._lesson(found.target or "")
        if found.action != "new" and target is None:
            raise Refused(RefusalReason.UNKNOWN_ID)
        rough = [each for each in (target, *map(self._lesson, found.rewords)) if each and is_rough(each)]
        if target is None or target in rough:
            return self._candidates.reword(candidate, rough)
        if found.action == "supersedes" or _opposes(title, target.title):
            is_sure = found.action == "supersedes" or contradicts(title, target.title)
            return self._candidates.offer(replace(candidate, supersedes=[target], is_sure=is_sure))
        if any(_corrects(evidence, target) for _, evidence in cited):
            raise Refused(RefusalReason.CORRECTION)
        return self._candidates.reword(replace(candidate, same_as=target), rough)

    def dismiss(self, names: Iterable[str]) -> int:
        """Take back the rough lessons that the model found not worth keeping, and say how many they were."""
        rough = {lesson.id: lesson for name in names if (lesson := self._lesson(name)) and is_rough(lesson)}
        for lesson in rough.values():
            self._candidates.withdraw(lesson)
        return len(rough)

    def _cited(self, quotes: Sequence[str]) -> list[tuple[Excerpt, Evidence]]:
        """Find each quote in the excerpts. A quote counts for one conversation, and a conversation only once."""
        cited: dict[str, tuple[Excerpt, Evidence]] = {}
        for quote in quotes:
            uncounted = (each for each in reversed(self._excerpts) if each.episode.conversation not in cited)
            places = [(each, evidence) for each in uncounted if (evidence := each.record.find(quote))]
            if place := min(places, key=lambda place: place[1].basis, default=None):
                cited[place[0].episode.conversation] = place
        if not cited:
            raise Refused(RefusalReason.INVENTED_QUOTE)
        return list(cited.values())

    def _candidate(self, found: schema.Candidate, cited: Sequence[tuple[Excerpt, Evidence]]) -> Candidate:
        wording = validation.wording(found.title, found.body)
        project = cited[0][0].episode.project
        draft = Draft(
            title=wording.title,
            body=wording.body,
            project=None if found.scope == "global" else project and self._store.projects.canonical(project),
            category=validation.category(found),
            tags=validation.tags(found),
            method=BY_MODEL,
            confidence=validation.confidence(found.confidence),
            sources=tuple(self._source(excerpt.episode, evidence) for excerpt, evidence in cited),
            entities=validation.entities(found),
            relations=validation.relations(found),
            triggers=suggestions(found.stops),
        )
        bases = [each.record.basis_of(draft.title, draft.body, evidence) for each, evidence in cited]
        is_copied_from_output = EvidenceKind.PERSON not in bases and any(
            each.record.is_copied_from_output(draft.title, draft.body) for each in self._excerpts
        )
        return Candidate(
            draft,
            EvidenceKind.OUTPUT if is_copied_from_output else min(bases),
            project,
            needs=len(cited) + 1 if validation.is_unsure(found.confidence) else 1,
            says_everywhere=any(each.basis is EvidenceKind.PERSON and says_everywhere(each.quote) for _, each in cited),
            is_reread=all(excerpt.is_reread or excerpt.end is None for excerpt, _ in cited),
        )

    def _lesson(self, name: str) -> Lesson | None:
        lessons, shown = self._store.lessons, self._shown.get(name.strip().lower()[:ID_CHARS])
        return lessons.find(lessons.find(shown).survivor) if shown else None

    def _source(self, episode: Episode, evidence: Evidence) -> Source:
        header = decoded(self._store.reading.header(episode.conversation), Conversation)
        path = (
            path_in(self._store.projects, self._store.reading, episode.project, header.directory)
            if header and episode.project
            else ""
        )
        return Source(
            CONVERSATION, episode.conversation, evidence.quote, at=episode.ended_at, host=episode.host, path=path
        )


def _opposes(title: str, other: str) -> bool:
    return violates(title, other) or violates(other, title) or differ_in_values(title, other)


def _corrects(evidence: Evidence, held: Lesson) -> bool:
    """Whether the quote says the opposite, whatever title the model put over it."""
    said = [evidence.quote, *(rule.title for rule in instructions(evidence.quote))]
    return evidence.basis is EvidenceKind.PERSON and any(
        violates(text, held.title) or violates(held.title, text) for text in said
    )
