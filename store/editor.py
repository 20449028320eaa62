"""Every write to a lesson."""

import math
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from msgspec.structs import replace

from reflectd.config.errors import ReflectdError
from reflectd.store import documents, ids, intake
from reflectd.store.database import Database
from reflectd.store.days import day_of
from reflectd.store.drafts import BY_PERSON, Draft, Entity, Relation, Source
from reflectd.store.events import Action
from reflectd.store.ledger import Ledger, Topic
from reflectd.store.lesson_document import Init, Mark, edit_values, init_values, member_values, source_key
from reflectd.store.lessons import Lesson, Lessons
from reflectd.store.log import RecordLog
from reflectd.store.projects import Projects
from reflectd.store.records import Kind
from reflectd.store.usage import DEVICE_PREFIX_BYTES, Usage

CONVERSATION = "conversation"

_Changes = dict[str, str | float | bool]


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


class Editor:
    def __init__(
        self,
        database: Database,
        log: RecordLog,
        ledger: Ledger,
        projects: Projects,
        lessons: Lessons,
        usage: Usage,
    ) -> None:
        self._db = database
        self._log = log
        self._ledger = ledger
        self._projects = projects
        self._lessons = lessons
        self._usage = usage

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
        draft = intake.clean_draft(replace(draft, project=project), self._device, self._log.clock())
        names = self._possible_ids(draft, imported)
        if any(map(self._ledger.is_forgotten, names)) or (not imported and self._rests_on_forgotten(draft)):
            return Learned(names[0], Outcome.FORGOTTEN)
        with self._db.transaction():
            # An export may hold two lessons that were edited to the same text; each keeps its own id.
            has_own_id = imported and imported.id
            held = self._lessons.get(names[0]) if has_own_id else self._held([same_as] if same_as else names, draft)
            if held is None:
                learned = Learned(names[0], Outcome.NEW)
                self._create(learned.id, draft, imported, supersedes)
                self._record_sources(learned.id, draft)
            elif imported:
                return self._import_again(held, draft, imported)
            else:
                learned = self._see_again(held, draft)
            if learned.outcome != Outcome.KNOWN and draft.state == "active":
                self._supersede_older(learned.id, supersedes, self._evidence_time(draft.sources))
        return learned

    def _possible_ids(self, draft: Draft, imported: Imported | None) -> list[str]:
        projects: Sequence[str | None] = self._projects.spellings(draft.project) if draft.project else [None]
        names = [ids.lesson_id(project, draft.title, draft.body) for project in projects]
        if imported and imported.id:
            names.insert(0, imported.id)
        return list(map(self._ledger.current_generation, names))

    def _rests_on_forgotten(self, draft: Draft) -> bool:
        keys = [ids.text_key(source.id, source.quote) for source in draft.sources if source.quote]
        return any(self._ledger.written_at(Topic.QUOTE, key) is not None for key in keys)

    def _held(self, names: Iterable[str], draft: Draft) -> Lesson | None:
        held = next(filter(None, map(self._lessons.get, names)), None)
        return held or next(iter(self._lessons.worded(draft.project, draft.title, draft.body)), None)

    def _create(self, lesson: str, draft: Draft, imported: Imported | None, supersedes: Sequence[str] = ()) -> None:
        now = self._log.clock()
        init = Init(
            replace(draft, sources=draft.sources[: intake.MAX_SOURCES]),
            created=(imported and imported.created) or now,
            born=self._birth_day(now),
            device=self._device,
            imported=imported is not None,
            supersedes=tuple(supersedes) if draft.state == "proposed" else (),
        )
        self._write(lesson, init_values(init))

    def _birth_day(self, now: float) -> int:
        # A slow clock must not age the lesson. The third-latest day, since a fast one may have marked a day or two.
        known = self._db.value(
            "SELECT DISTINCT day FROM active_days WHERE device = ? ORDER BY day DESC LIMIT 1 OFFSET 2",
            self._log.identity.id[:DEVICE_PREFIX_BYTES],
        )
        return max(day_of(now), known or 0)

    def _record_sources(self, lesson: str, draft: Draft) -> int:
        return sum(
            self._usage.record([(lesson, Action.LEARNED)], source.id, draft.project, day_of(source.at))
            for source in draft.sources
            if source.type == CONVERSATION
        )

    def _import_again(self, held: Lesson, draft: Draft, imported: Imported) -> Learned:
        if not held.content.touched:
            self._create(held.id, self._as_held(held, draft), imported)
        return Learned(held.id, Outcome.KNOWN)

    def _see_again(self, held: Lesson, draft: Draft) -> Learned:
        content, by_person = held.content, draft.method == BY_PERSON
        reoccurred = self._record_sources(held.id, draft) > 0
        known = set(map(source_key, content.sources))
        fresh = [source for source in draft.sources if source_key(source) not in known]
        self._write(held.id, member_values(sources=fresh[: max(intake.MAX_SOURCES - len(known), 0)]))
        promoted = content.state == "proposed" and draft.state == "active" and not content.supersedes
        if promoted or (by_person and content.method != BY_PERSON):
            self._create(held.id, self._as_held(held, draft), None)
        survivor = self._lessons.find(held.survivor)
        is_later = self._evidence_time(draft.sources) > survivor.content.superseded_at
        if by_person and not self._lessons.find(held.id).is_live:
            self.restore(held.id)
        elif reoccurred and is_later and survivor.status == "superseded" and draft.state == "active":
            self._change(survivor.id, {"superseded_by": ""}, by_person=False)
        return Learned(held.id, Outcome.REOCCURRED if reoccurred else Outcome.KNOWN)

    @staticmethod
    def _as_held(held: Lesson, draft: Draft) -> Draft:
        """The held lesson, with the standing that the draft gives it."""
        content = held.content
        return replace(
            draft,
            title=content.title,
            body=content.body,
            project=content.project,
            tags=tuple(dict.fromkeys((*content.tags, *draft.tags))),
            entities=content.entities if content.is_described else draft.entities,
            relations=content.relations if content.is_described else draft.relations,
            sources=(),
        )

    def _evidence_time(self, sources: Iterable[Source]) -> float:
        return max((source.at for source in sources), default=self._log.clock())

    def _supersede_older(self, lesson: str, others: Iterable[str], at: float) -> None:
        for other in self._lessons.many(others):
            other_at = max((source.at for source in other.content.sources), default=other.content.created)
            if other.survivor == self._lessons.find(lesson).survivor:
                continue
            if other_at <= at:
                self.supersede(other.survivor, lesson, at=at)
            elif self._evidence_time(self._lessons.find(lesson).content.sources) < other_at:
                self.supersede(lesson, other.survivor, at=other_at)

    def edit(
        self,
        lesson: str,
        *,
        title: str | None = None,
        body: str | None = None,
        category: str | None = None,
        project: str | None = None,
        importance: float | None = None,
        tags: Iterable[str] | None = None,
        by_person: bool = True,
    ) -> None:
        """None keeps a field, and the project "" makes the lesson global. Giving a field settles its clash."""
        content = self._lessons.find(lesson).content
        given = {
            "title": None if title is None else intake.clean_title(title),
            "body": None if body is None else intake.clean_body(body),
            "category": None if category is None else intake.clean_name(category, "category"),
            "importance": None if importance is None else intake.clean_share(importance, "importance"),
            "project": project,
        }
        held = {key: getattr(content, key) for key in given} | {"project": content.project or ""}
        changes: _Changes = {
            key: value
            for key, value in given.items()
            if value is not None and (value != held[key] or key in content.clashes)
        }
        if tags is not None:
            wanted = intake.clean_tags(tags)
            changes |= {f"tag/{tag}": tag in wanted for tag in sorted(set(wanted) ^ set(content.tags))}
        self._change(lesson, changes, by_person)

    def annotate(self, lesson: str, entities: tuple[Entity, ...], relations: tuple[Relation, ...]) -> None:
        """Add entities and relations."""
        content = self._lessons.find(lesson).content
        new_entities = [entity for entity in intake.clean_entities(entities) if entity not in content.entities]
        new_relations = [link for link in intake.clean_relations(relations) if link not in content.relations]
        self._write(lesson, member_values(entities=new_entities, relations=new_relations))

    def restore(self, lesson: str) -> None:
        """Make a lesson live, at the base strength or more: accept it, or undo what retired it."""
        held = self._lessons.find(lesson)
        content, survivor = held.content, self._lessons.find(held.survivor)
        changes: _Changes = {key: "" for key in ("merged_into", "superseded_by") if getattr(content, key)}
        if content.state != "active":
            changes["state"] = "active"
        with self._db.transaction():
            self._change(lesson, changes, by_person=True)
            self._record_restore(lesson)
            if survivor.id != held.id and self._lessons.find(survivor.id).survivor == held.id:
                # They were merged both ways, and opening the cycle gave the other pointer its effect.
                self._change(survivor.id, {"merged_into": ""}, by_person=True)
            if content.state == "proposed":
                for old in self._lessons.many(content.supersedes):
                    if old.survivor != held.id:
                        self.supersede(old.survivor, lesson, by_person=True)

    def _record_restore(self, lesson: str) -> None:
        self._usage.record([(lesson, Action.RESTORE)], secrets.token_hex(8))

    def reject(self, lesson: str) -> None:
        if self._lessons.find(lesson).content.state != "rejected":
            self._change(lesson, {"state": "rejected"}, by_person=True)

    def mark(self, lesson: str, mark: Mark) -> None:
        """Pin it to the shared tier, drop it from there, or neither."""
        before = self._lessons.find(lesson).content.mark
        if before != mark:
            with self._db.transaction():
                self._change(lesson, {"mark": mark}, by_person=True)
                if before == "pin":
                    self._record_restore(lesson)

    def merge(self, lesson: str, into: str, *, by_person: bool = False) -> None:
        """The lesson's events count for the other from now on. `restore` undoes it."""
        duplicate, survivor = self._distinct(lesson, into, "merged into")
        with self._db.transaction():
            self._change(duplicate.id, {"merged_into": survivor.id, "merged_at": self._after(survivor)}, by_person)
            if duplicate.content.mark and not survivor.content.mark:
                self._change(survivor.id, {"mark": duplicate.content.mark}, by_person)

    def supersede(self, lesson: str, by: str, *, at: float | None = None, by_person: bool = False) -> None:
        """`at` is the time of the evidence; only later evidence, or `restore`, brings the lesson back."""
        old, new = self._distinct(lesson, by, "superseded by")
        at = self._after(new) if at is None else at
        if old.superseded_by != new.id or old.content.superseded_at < at:
            # A survivor's own merge is void, yet it would hide this pointer.
            void: _Changes = {"merged_into": ""} if old.content.merged_into else {}
            self._change(old.id, {**void, "superseded_by": new.id, "superseded_at": float(at)}, by_person)

    def _after(self, target: Lesson) -> float:
        """Now, or just after the target's own pointer if a fast clock wrote that: a cycle loses its oldest."""
        content = target.content
        theirs = content.merged_at if content.merged_into else content.superseded_at if content.superseded_by else 0
        return max(self._log.clock(), math.nextafter(theirs, math.inf))

    def _distinct(self, lesson: str, other: str, relation: str) -> tuple[Lesson, Lesson]:
        first, second = (self._lessons.find(self._lessons.find(name).survivor) for name in (lesson, other))
        if first.id == second.id:
            raise ReflectdError(f"Lesson {first.id[:8]} cannot be {relation} itself. Name two different lessons.")
        return first, second

    def _change(self, lesson: str, changes: Mapping[str, str | float | bool], by_person: bool) -> None:
        if changes:
            document = self._lessons.document(lesson)
            self._write(lesson, edit_values(document, changes, self._log.clock(), self._device, by_person))

    def _write(self, lesson: str, values: documents.Values) -> None:
        document = bytes.fromhex(lesson)
        if values and (change := documents.next_change(self._log.changes(Kind.LESSON, document), values)):
            self._log.append(Kind.LESSON, document, change)

    @property
    def _device(self) -> str:
        return self._log.identity.id.hex()
