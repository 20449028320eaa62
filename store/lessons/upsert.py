"""Learning a draft: as a new lesson, as one that was seen again, or not at all because it was forgotten."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from msgspec.structs import replace

from reflectd.store.days import day_of
from reflectd.store.db.database import Database
from reflectd.store.lessons.editor import Editor
from reflectd.store.lessons.naming import Naming
from reflectd.store.lessons.queries import Lesson, Lessons
from reflectd.store.log.ledger import Ledger, Topic
from reflectd.store.log.locality import Locality
from reflectd.store.log.projects import Projects
from reflectd.store.log.record_log import RecordLog
from reflectd.store.model import ids, validation
from reflectd.store.model.drafts import BY_PERSON, Draft, Source
from reflectd.store.model.events import Action
from reflectd.store.model.lesson_document import Init, source_key
from reflectd.store.usage.recorder import DEVICE_PREFIX_BYTES, Usage

CONVERSATION = "conversation"


class Outcome(StrEnum):
    NEW = "new"
    REOCCURRED = "reoccurred"  # held already, and now seen in another conversation
    KNOWN = "known"
    FORGOTTEN = "forgotten"  # nothing was stored


@dataclass(frozen=True)
class Learned:
    id: str
    outcome: Outcome


@dataclass(frozen=True)
class Imported:
    """What a file says of a lesson besides its draft."""

    id: str | None = None
    created: float | None = None


def last_stated(lesson: Lesson) -> float:
    return max((source.stated_at for source in lesson.content.sources), default=lesson.content.created)


def is_after_supersession(lesson: Lesson, at: float, now: float) -> bool:
    """The first release believed a transcript's date, however far ahead it lay."""
    since = lesson.content.superseded_at
    return at > since or since > now + validation.MAX_AHEAD_S


class LessonUpserter:
    def __init__(
        self,
        database: Database,
        log: RecordLog,
        ledger: Ledger,
        projects: Projects,
        lessons: Lessons,
        usage: Usage,
        editor: Editor,
        naming: Naming,
        locality: Locality,
    ) -> None:
        self._db = database
        self._log = log
        self._ledger = ledger
        self._projects = projects
        self._lessons = lessons
        self._usage = usage
        self._editor = editor
        self._naming = naming
        self._locality = locality

    def learn(
        self,
        draft: Draft,
        *,
        supersedes: Sequence[str] = (),
        same_as: str | None = None,
        imported: Imported | None = None,
    ) -> Learned:
        """Store a lesson, or count it as seen again. The same evidence a second time changes nothing.

        `same_as` names a held lesson that the draft says in other words. What a proposal supersedes takes
        effect when it is accepted. The later evidence wins, whatever the order in which it is read.
        """
        project = draft.project and self._projects.canonical(draft.project)
        draft = validation.clean_draft(replace(draft, project=project), self._log.identity.id.hex(), self._log.clock())
        # An export may hold two lessons that were edited to the same text; each keeps its own id.
        own = [self._ledger.current_generation(imported.id)] if imported and imported.id else []
        names = own + self._naming.ids_of(
            draft.project,
            draft.title,
            draft.body,
            lambda held: self._was_made_from(held, draft, bool(imported)),
            draft.only,
        )
        # A lesson with this very text may have outlived another that began with it.
        is_forgotten = any(map(self._ledger.is_forgotten, names)) and (bool(own) or not self._worded(draft))
        if is_forgotten or (not imported and self._rests_on_forgotten(draft)):
            return Learned(names[0], Outcome.FORGOTTEN)
        with self._locality.learning_in(draft.project):
            held = self._lessons.get(own[0]) if own else self._held([same_as] if same_as else names, draft)
            if held is None:
                learned = Learned(names[0], Outcome.NEW)
                self._create(learned.id, draft, imported, supersedes)
                # An import has no verdicts to set against its sources, so those must not strengthen it either.
                self._record_sources(learned.id, replace(draft, sources=draft.sources[:1]) if imported else draft)
            elif imported:
                return self._import_again(held, draft, imported)
            else:
                learned = self._see_again(held, draft)
            if learned.outcome != Outcome.KNOWN and draft.state == "active":
                self._supersede_older(learned.id, supersedes, self._evidence_time(draft.sources))
        return learned

    def _was_made_from(self, held: Lesson, draft: Draft, is_import: bool) -> bool:
        """Whether a lesson that has been edited since came from this very draft, so that nothing is new."""
        known = set(map(source_key, held.content.sources))
        is_old_evidence = bool(draft.sources) and all(
            source_key(source) in known or Action.LEARNED in self._usage.actions_in(held.survivor, source.id)
            for source in draft.sources
        )
        return (is_import or is_old_evidence) and self._naming.began_as(held, draft.title, draft.body)

    def _rests_on_forgotten(self, draft: Draft) -> bool:
        keys = [ids.text_key(source.id, source.quote) for source in draft.sources if source.quote]
        return any(self._ledger.written_at(Topic.QUOTE, key) is not None for key in keys)

    def _held(self, names: Iterable[str], draft: Draft) -> Lesson | None:
        held = next(filter(None, map(self._lessons.get, names)), None)
        return held or next(iter(self._worded(draft)), None)

    def _worded(self, draft: Draft) -> list[Lesson]:
        """A learner that names no scope has seen the lesson again, wherever the person has since confined it."""
        has_scope = any(draft.only) or draft.method == BY_PERSON
        alike = self._lessons.worded(draft.project, draft.title, draft.body)
        return [each for each in alike if each.only == draft.only or not has_scope]

    def _create(self, lesson: str, draft: Draft, imported: Imported | None, supersedes: Sequence[str] = ()) -> None:
        now = self._log.clock()
        init = Init(
            replace(draft, sources=draft.sources[: validation.MAX_SOURCES]),
            created=(imported and imported.created) or now,
            born=self._birth_day(now),
            device=self._log.identity.id.hex(),
            imported=imported is not None,
            supersedes=tuple(supersedes) if draft.state == "proposed" else (),
        )
        self._editor.create(lesson, init)

    def _birth_day(self, now: float) -> int:
        # A slow clock must not age the lesson. The third-latest day, since a fast one may have marked a day or two.
        known = self._db.value(
            "SELECT DISTINCT day FROM active_days WHERE device = ? ORDER BY day DESC LIMIT 1 OFFSET 2",
            self._log.identity.id[:DEVICE_PREFIX_BYTES],
        )
        return max(day_of(now), known or 0)

    def _record_sources(self, lesson: str, draft: Draft) -> int:
        return sum(
            self._usage.record([(lesson, Action.LEARNED)], source.id, self._locality.origin, day_of(source.at))
            for source in draft.sources
            if source.type == CONVERSATION
        )

    def _import_again(self, held: Lesson, draft: Draft, imported: Imported) -> Learned:
        if not held.content.touched:
            self._create_again(held, draft, imported)
        return Learned(held.id, Outcome.KNOWN)

    def _see_again(self, held: Lesson, draft: Draft) -> Learned:
        content, by_person = held.content, draft.method == BY_PERSON
        reoccurred = self._record_sources(held.id, draft) > 0
        self._editor.add_evidence(held, draft.sources, draft.triggers)
        promoted = content.state == "proposed" and draft.state == "active" and not content.supersedes
        if promoted or (by_person and content.method != BY_PERSON):
            self._create_again(held, draft, None)
        survivor = self._lessons.find(held.survivor)
        is_later = is_after_supersession(survivor, self._evidence_time(draft.sources), self._log.clock())
        if by_person and not self._lessons.find(held.id).is_live:
            self._editor.restore(held.id)
        elif reoccurred and is_later and survivor.status == "superseded" and draft.state == "active":
            self._editor.reinstate(survivor.id)
        return Learned(held.id, Outcome.REOCCURRED if reoccurred else Outcome.KNOWN)

    def _create_again(self, held: Lesson, draft: Draft, imported: Imported | None) -> None:
        # A creation in the local log would make the lesson local.
        if held.is_local or not self._locality.is_local_write([held.id]):
            self._create(held.id, self._as_held(held, draft), imported)
        elif held.content.state == "proposed" and draft.state == "active":
            self._editor.set_state(held.id, "active")

    @staticmethod
    def _as_held(held: Lesson, draft: Draft) -> Draft:
        """The held lesson, with the standing that the draft gives it."""
        content = held.content
        return replace(
            draft.limited_to(held.only),
            title=content.title,
            body=content.body,
            project=content.project,
            tags=tuple(dict.fromkeys((*content.tags, *draft.tags))),
            entities=content.entities if content.is_described else draft.entities,
            relations=content.relations if content.is_described else draft.relations,
            sources=(),
            triggers=(),
        )

    def _evidence_time(self, sources: Iterable[Source]) -> float:
        return max((source.stated_at for source in sources), default=self._log.clock())

    def _supersede_older(self, lesson: str, others: Iterable[str], at: float) -> None:
        for other in self._lessons.many(others):
            other_at = last_stated(other)
            if other.survivor == self._lessons.find(lesson).survivor:
                continue
            if other_at <= at:
                self._editor.supersede(other.survivor, lesson, at=at)
            elif self._evidence_time(self._lessons.find(lesson).content.sources) < other_at:
                self._editor.supersede(lesson, other.survivor, at=other_at)
