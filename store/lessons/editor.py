"""Every write to a lesson's document.

A local write to a shared lesson, such as a pointer or a quote, is a change in the local log on top of the shared ones.
An edit of its text, or a move between the two logs, makes a copy.
"""

import math
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from reflectd.config.errors import ReflectdError
from reflectd.store.days import day_of
from reflectd.store.db.database import Database
from reflectd.store.lessons.naming import Naming
from reflectd.store.lessons.queries import Lesson, Lessons
from reflectd.store.log.locality import Locality
from reflectd.store.log.projects import Projects
from reflectd.store.log.record_log import Logs
from reflectd.store.log.records import Kind
from reflectd.store.model import crdt, validation
from reflectd.store.model.drafts import Draft, Entity, Only, Relation, ReviewState, Source, Trigger
from reflectd.store.model.events import Action
from reflectd.store.model.lesson_document import (
    Content,
    Edit,
    Init,
    Mark,
    edit_values,
    init_values,
    member_values,
    new_edit_name,
    read_content,
    source_key,
    trigger_key,
)
from reflectd.store.usage.recorder import Usage

_Changes = dict[str, str | float | bool]


class Written(NamedTuple):
    """One edit, with what it takes to undo it."""

    lesson: str
    name: str | None  # None for the making of a copy
    before: _Changes
    after: _Changes
    is_local: bool


class Editor:
    def __init__(
        self,
        database: Database,
        logs: Logs,
        projects: Projects,
        lessons: Lessons,
        usage: Usage,
        naming: Naming,
        locality: Locality,
    ) -> None:
        self._db = database
        self._logs = logs
        self._log = logs.shared
        self._projects = projects
        self._lessons = lessons
        self._usage = usage
        self._naming = naming
        self._locality = locality
        self._journal: list[Written] | None = None

    @contextmanager
    def recording(self) -> Iterator[list[Written]]:
        """Collects the edits made inside it, for `undo`. Nothing may be awaited meanwhile."""
        self._journal = []
        try:
            yield self._journal
        finally:
            self._journal = None

    def undo(self, written: Written) -> None:
        """Puts the fields back, after which the lesson no longer counts as decided by a person."""
        held = self._lessons.find(written.lesson)
        if _values_of(held.content, written.after) != written.after:
            raise ReflectdError(f"“{held.title}” has been changed since, so this cannot be undone. Edit it instead.")
        if written.name:
            with self._locality.learning_in(None, is_local=written.is_local):
                self._change(held.id, written.before, by_person=True, undoes=written.name)
        else:
            self.set_state(held.id, "rejected")

    def create(self, lesson: str, init: Init) -> None:
        """For a checked draft that no tombstone refuses. A lesson may be created more than once."""
        is_local = self._locality.is_local_write([lesson, *init.supersedes], init.draft.project)
        self._append(lesson, lambda _: init_values(init), is_local)

    def add_evidence(self, held: Lesson, sources: Iterable[Source], triggers: Iterable[Trigger]) -> None:
        known = set(map(source_key, held.content.sources))
        fresh = [source for source in sources if source_key(source) not in known]
        held_triggers = {trigger_key(trigger): trigger for trigger in held.content.triggers}
        # One that now knows what worked afterwards takes the place of one that did not.
        further = [
            new
            for new in triggers
            if (old := held_triggers.get(trigger_key(new))) is None or (new.replacement and not old.replacement)
        ]
        values = member_values(
            sources=fresh[: max(validation.MAX_SOURCES - len(known), 0)],
            triggers=further[: max(validation.MAX_TRIGGERS - len(held_triggers), 0)],
        )
        self._write(held.id, values)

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
        stops: Iterable[str] | None = None,
        only: Only | None = None,
        by_person: bool = True,
    ) -> str:
        """None keeps a field, and the project "" makes the lesson global. Giving a field settles its clash.

        Gives the lesson's id, which is new if it had to be copied.
        """
        current = self._lessons.find(lesson)
        content = current.content
        given = {
            "title": None if title is None else validation.clean_title(title),
            "body": None if body is None else validation.clean_body(body),
            "category": None if category is None else validation.clean_name(category, "category"),
            "importance": None if importance is None else validation.clean_share(importance, "importance"),
            "project": project,
        }
        if only is not None:
            given |= {f"only_{part}": value for part, value in validation.clean_only(only)._asdict().items()}
        held = {key: getattr(content, key) for key in given} | {"project": content.project or ""}
        changes: _Changes = {
            key: value
            for key, value in given.items()
            if value is not None and (value != held[key] or key in content.clashes)
        }
        if tags is not None:
            wanted = validation.clean_tags(tags)
            changes |= {f"tag/{tag}": tag in wanted for tag in sorted(set(wanted) ^ set(content.tags))}
        if stops is not None and (commands := validation.clean_stops(stops)) != content.stops:
            changes["stops"] = "\n".join(commands)
        is_moved = project is not None and (project and self._projects.canonical(project)) != (current.project or "")
        is_local = self._projects.is_local(project) if is_moved else self._locality.is_local_write([current.id])
        # Whichever way it moves, the record would name a local project or go to the wrong log.
        if changes and not (is_local == current.is_local == self._locality.keeps([current.id])):
            return self._copy(current, changes, is_local, by_person)
        self._change(current.id, changes, by_person)
        return current.id

    def share(self, lesson: str) -> str:
        """Give the other machines a copy of a local lesson, and give its id."""
        held = self._lessons.find(lesson)
        if self._projects.is_local(held.project):
            name = self._projects.name(held.project or "")
            raise ReflectdError(f"Project {name} is local. Run `reflectd projects sync`, or move the lesson out of it.")
        return self._copy(held, {}, is_local=False, by_person=True) if held.is_local else held.id

    def _copy(self, held: Lesson, changes: _Changes, is_local: bool, by_person: bool) -> str:
        """On this machine the original is merged into the copy, which thus keeps its strength."""
        if held.status in ("merged", "superseded"):
            if by_person:
                raise ReflectdError(f"Lesson {held.id[:8]} is {held.status}. Edit its successor, or restore it first.")
            return held.id
        content = read_content(self._lessons.document(held.id) | changes) or held.content
        # Quotes and errors are a local project's own words, and the person has only seen the lesson.
        has_evidence = is_local or bool(held.project and not self._projects.is_local(held.project))
        draft, now = _draft_of(content, has_evidence), self._log.clock()
        copy = self._naming.free_id(draft)
        decided: _Changes = {"title": draft.title} if content.is_stated or "title" in changes else {"mark": ""}
        decided |= {"mark": content.mark} if content.mark else {}
        decided |= {} if content.stops is None else {"stops": "\n".join(content.stops)}
        with self._db.transaction():
            self._append(copy, lambda _: init_values(Init(draft, now, day_of(now), self._device)), is_local)
            self._change(copy, decided, by_person or content.touched)
            if self._journal is not None:
                self._journal.append(Written(copy, None, {}, {}, is_local))
            with self._locality.learning_in(None, is_local=True):
                self._change(held.id, {"merged_into": copy, "merged_at": now}, by_person=False)
        return copy

    def annotate(self, lesson: str, entities: tuple[Entity, ...], relations: tuple[Relation, ...]) -> None:
        """Add entities and relations."""
        content = self._lessons.find(lesson).content
        new_entities = [entity for entity in validation.clean_entities(entities) if entity not in content.entities]
        new_relations = [link for link in validation.clean_relations(relations) if link not in content.relations]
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

    def confirm(self, lesson: str) -> None:
        """The person stands by a live lesson, which from now on counts as theirs."""
        if not self._lessons.find(lesson).content.touched:
            self._change(lesson, {"state": "active"}, by_person=True)

    def set_state(self, lesson: str, state: ReviewState) -> None:
        """For a learner that takes back a lesson of its own, or finds it right after all. Not a person's act."""
        self._change(lesson, {"state": state}, by_person=False)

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
                with self._locality.learning_in(None, is_local=duplicate.is_local):
                    self._change(survivor.id, {"mark": duplicate.content.mark}, by_person)

    def supersede(self, lesson: str, by: str, *, at: float | None = None, by_person: bool = False) -> None:
        """`at` is the time of the evidence; only later evidence, or `restore`, brings the lesson back."""
        old, new = self._distinct(lesson, by, "superseded by")
        at = self._after(new) if at is None else at
        if old.superseded_by != new.id or old.content.superseded_at < at:
            # A survivor's own merge is void, yet it would hide this pointer.
            void: _Changes = {"merged_into": ""} if old.content.merged_into else {}
            self._change(old.id, {**void, "superseded_by": new.id, "superseded_at": float(at)}, by_person)

    def accept_supersession(self, lesson: str) -> None:
        """The person has seen that the lesson was replaced, and agrees."""
        content = self._lessons.find(lesson).content
        if content.superseded_by and not content.is_superseded_by_person:
            pointer: _Changes = {"superseded_by": content.superseded_by, "superseded_at": content.superseded_at}
            self._change(lesson, pointer, by_person=True)

    def reinstate(self, lesson: str) -> None:
        """Undo a supersession on later evidence. Unlike `restore`, it is not a person's act and adds no strength."""
        self._change(lesson, {"superseded_by": ""}, by_person=False)

    def follow(self, lesson: str, renamed: Mapping[str, str]) -> None:
        """Keep its pointer on a lesson that has been given another id."""
        content = self._lessons.find(lesson).content
        pointers = {"merged_into": content.merged_into, "superseded_by": content.superseded_by}
        self._change(lesson, {key: renamed[old] for key, old in pointers.items() if old in renamed}, by_person=False)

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

    def _change(self, lesson: str, changes: _Changes, by_person: bool, undoes: str | None = None) -> None:
        if not changes:
            return
        named = [lesson, *(str(changes[key]) for key in ("merged_into", "superseded_by") if key in changes)]
        name, is_local = new_edit_name(), self._locality.is_local_write(named)
        if self._journal is not None:
            before = _values_of(self._lessons.find(lesson).content, changes)
            self._journal.append(Written(lesson, name, before, changes, is_local))
        edit = Edit(self._log.clock(), self._device, by_person, changes, undoes=undoes)
        self._append(lesson, lambda base: edit_values(crdt.read(base), name, edit), is_local)

    def _write(self, lesson: str, values: crdt.Values) -> None:
        if values:
            self._append(lesson, lambda _: values, self._locality.is_local_write([lesson]))

    def _append(self, lesson: str, values_on: Callable[[list[bytes]], crdt.Values], is_local: bool) -> None:
        """`values_on` is given the changes that the new one will depend on."""
        document = bytes.fromhex(lesson)
        shared, local = self._logs.changes_by_log(lesson)
        values = values_on(base := shared + local if is_local else shared)
        if change := crdt.next_change(base, values):
            with self._db.transaction():
                self._logs.of(is_local).append(Kind.LESSON, document, change)
                # An earlier local change of the same key is concurrent with this one, and must not win over it.
                if local and not is_local and (again := crdt.next_change([*shared, *local, change], values)):
                    self._logs.local.append(Kind.LESSON, document, again)

    @property
    def _device(self) -> str:
        return self._log.identity.id.hex()


def _values_of(content: Content, keys: Iterable[str]) -> _Changes:
    """As they would be written. A list of commands that was never set cannot be put back, and is never undone."""
    written = {"project": content.project or "", "stops": "\n".join(content.stops or ())}
    tags = {key: key.removeprefix("tag/") in content.tags for key in keys if key.startswith("tag/")}
    return {key: written[key] if key in written else getattr(content, key) for key in keys if key not in tags} | tags


def _draft_of(content: Content, has_evidence: bool) -> Draft:
    left_out: tuple[str, ...] = () if has_evidence else ("sources", "triggers")
    left_out += () if has_evidence and content.is_described else ("entities", "relations")
    return Draft(**{name: getattr(content, name) for name in Draft.__struct_fields__ if name not in left_out})
