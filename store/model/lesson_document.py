"""The keys of a lesson's document, and the lesson that they add up to.

Creation writes only an `init/<random>` key, and edits write plain keys that override it. So a second device
that learns the same lesson cannot undo an edit or a rejection.
"""

import secrets
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from reflectd.store.model import ids
from reflectd.store.model.crdt import Scalar, Values
from reflectd.store.model.drafts import (
    BY_PERSON,
    BY_RULES,
    CURED_ERROR,
    CURED_WITHOUT_ERROR,
    Draft,
    Entity,
    Only,
    Relation,
    ReviewState,
    Source,
    Trigger,
)
from reflectd.store.model.entities import mentioned

T = TypeVar("T")
Mark = Literal["", "pin", "drop"]
_LessonId = Annotated[str, Meta(pattern=r"^([0-9a-f]{32})?\Z")]

# Plain keys and their types. "" clears a pointer, and as a project it means global.
PLAIN_KEYS: dict[str, Any] = {
    "title": str,
    "body": str,
    "project": Annotated[str, Meta(pattern=r"^([0-9a-f]{16})?\Z")],
    "category": str,
    "stops": str,  # one command a line
    "only_machine": str,
    "only_os": str,
    "only_path": str,
    "importance": Annotated[float, Meta(ge=0, le=1)],
    "state": ReviewState,
    "mark": Mark,
    "merged_into": _LessonId,
    "merged_at": Annotated[float, Meta(ge=0, le=1e12)],
    "superseded_by": _LessonId,
    "superseded_at": Annotated[float, Meta(ge=0, le=1e12)],
}
TEXT_FIELDS = ("title", "body", "category", "project")


class Init(Struct, frozen=True):
    draft: Draft
    created: float
    born: Annotated[int, Meta(ge=0, lt=1 << 24)]
    device: str
    imported: bool = False
    supersedes: tuple[str, ...] = ()  # takes effect when the proposal is accepted

    @property
    def precedence(self) -> tuple[bool, bool, float]:
        return self.draft.method != BY_PERSON, self.draft.state != "active", self.created


class Edit(Struct, frozen=True, omit_defaults=True):
    """Written beside the plain keys that it changes, because Automerge cannot list conflicts."""

    at: float
    device: str
    by_person: bool
    values: dict[str, str | float | bool]
    over: tuple[str, ...] = ()  # the latest edits of the same keys that its author had seen
    undoes: str | None = None  # an edit, which then counts as never made, and so does this one


class Version(Struct, frozen=True):
    text: str
    device: str
    at: float


class Content(Struct, frozen=True, omit_defaults=True):
    """A lesson by its own document alone."""

    title: str
    body: str
    category: str
    importance: float
    state: ReviewState
    method: str
    created: float
    born: int
    device: str
    project: str | None = None
    confidence: float | None = None
    tags: tuple[str, ...] = ()
    sources: tuple[Source, ...] = ()
    entities: tuple[Entity, ...] = ()
    relations: tuple[Relation, ...] = ()
    triggers: tuple[Trigger, ...] = ()
    stops: tuple[str, ...] | None = None  # as the person gave them
    hold: str = ""
    only_machine: str = ""
    only_os: str = ""
    only_path: str = ""
    is_stated: bool = False  # its title is the person's own words
    is_described: bool = False  # its entities were given, and are not merely read from its text
    mark: Mark = ""
    merged_into: str = ""
    merged_at: float = 0.0
    superseded_by: str = ""
    superseded_at: float = 0.0
    is_superseded_by_person: bool = False  # or a person has seen and accepted that
    supersedes: tuple[str, ...] = ()
    carried: tuple[str, ...] = ()  # purged generations whose events count for this one
    touched: bool = False  # a person wrote, edited, imported or pinned it
    clashes: dict[str, tuple[Version, ...]] = {}

    @property
    def only(self) -> Only:
        return Only(self.only_machine, self.only_os, self.only_path)


def _json(value: Struct) -> str:
    return msgspec.json.encode(value).decode()


def init_values(init: Init) -> Values:
    return {f"init/{secrets.token_hex(8)}": _json(init)}


def new_edit_name() -> str:
    return secrets.token_hex(8)


def edit_values(document: Values, name: str, edit: Edit) -> Values:
    """The first release knows of no undoing, so the edit is written over the latest ones in its view too."""
    edits = read_edits(document)
    over = {name for view in (edits, _in_effect(edits)) for key in edit.values for name in _latest_edits(view, key)}
    return {**edit.values, f"edit/{name}": _json(msgspec.structs.replace(edit, over=tuple(sorted(over))))}


def _in_effect(edits: Mapping[str, Edit]) -> dict[str, Edit]:
    undone = {edit.undoes for edit in edits.values()}
    return {name: edit for name, edit in edits.items() if not edit.undoes and name not in undone}


def source_key(source: Source) -> str:
    return ids.text_key(source.type, source.id)


def _entity_key(entity: Entity) -> str:
    return ids.normalise(entity.name)


def _relation_key(relation: Relation) -> str:
    return ids.text_key(relation.source, relation.type, relation.target)


def trigger_key(trigger: Trigger) -> str:
    return ids.text_key(trigger.shell or trigger.command or trigger.program, trigger.signature)


def member_values(
    sources: Sequence[Source] = (),
    entities: Sequence[Entity] = (),
    relations: Sequence[Relation] = (),
    triggers: Sequence[Trigger] = (),
) -> Values:
    """The keys that add these to a lesson."""
    return {
        **{f"source/{source_key(source)}": _json(source) for source in sources},
        **{f"entity/{_entity_key(entity)}": _json(entity) for entity in entities},
        **{f"relation/{_relation_key(relation)}": _json(relation) for relation in relations},
        **{f"trigger/{trigger_key(trigger)}": _json(trigger) for trigger in triggers},
    }


def read_inits(document: Values) -> list[Init]:
    """The winning one first."""
    inits = _members(document, "init/", Init)
    valid = [init for init in inits.values() if init.draft.project is None or ids.is_project_id(init.draft.project)]
    return sorted(valid, key=lambda init: init.precedence)


def read_edits(document: Values) -> dict[str, Edit]:
    return _members(document, "edit/", Edit)


def read_content(document: Values) -> Content | None:
    """None until a creation has arrived."""
    inits = read_inits(document)
    if not inits:
        return None
    first, edits = inits[0], _in_effect(read_edits(document))
    draft = first.draft
    plain = {key: getattr(draft, key) for key in PLAIN_KEYS if hasattr(draft, key)} | _plain(document)
    plain["project"] = plain["project"] or None
    plain["stops"] = tuple(plain["stops"].splitlines()) if "stops" in plain else None
    tags = dict.fromkeys(draft.tags, True) | _flags(document, "tag/")
    sources = {source_key(source): source for init in reversed(inits) for source in init.draft.sources}
    entities = {_entity_key(entity): entity for entity in draft.entities}
    relations = {_relation_key(relation): relation for relation in draft.relations}
    entities |= _members(document, "entity/", Entity)
    relations |= _members(document, "relation/", Relation)
    triggers = {trigger_key(trigger): trigger for init in reversed(inits) for trigger in init.draft.triggers}
    is_described = bool(entities or relations)
    graph = (
        (tuple(entities.values()), tuple(relations.values()))
        if is_described
        else mentioned(plain["title"], plain["body"])
    )
    return Content(
        **plain,
        method=draft.method,
        confidence=draft.confidence,
        created=min(init.created for init in inits),
        born=min(init.born for init in inits),
        device=first.device,
        tags=tuple(tag for tag, present in tags.items() if present),
        sources=tuple(sorted((_members(document, "source/", Source) | sources).values(), key=_source_order)),
        entities=graph[0],
        relations=graph[1],
        triggers=tuple((triggers | _members(document, "trigger/", Trigger)).values()),
        hold=next((init.draft.hold for init in inits if init.draft.hold), ""),
        is_described=is_described,
        is_stated=any(map(_is_stated, inits))
        or any(edit.by_person and "title" in edit.values for edit in edits.values()),
        is_superseded_by_person=bool(plain.get("superseded_by"))
        and any(edit.by_person for edit in _latest_edits(edits, "superseded_at").values()),
        supersedes=first.supersedes,
        carried=tuple(filter(ids.is_lesson_id, _flags(document, "carried/"))),
        touched=draft.method == BY_PERSON
        or any(init.imported for init in inits)
        or any(edit.by_person for edit in edits.values()),
        clashes=_clashes(edits),
    )


def _is_stated(init: Init) -> bool:
    draft = init.draft
    is_rule = draft.method == BY_RULES and not draft.body.startswith((CURED_ERROR, CURED_WITHOUT_ERROR))
    return not init.imported and (draft.method == BY_PERSON or is_rule)


def _source_order(source: Source) -> tuple[float, str]:
    return source.at, source.id


def _plain(document: Values) -> dict[str, Any]:
    found = {}
    for key in PLAIN_KEYS.keys() & document.keys():
        try:
            found[key] = msgspec.convert(document[key], PLAIN_KEYS[key])
        except msgspec.ValidationError:
            continue
    return found


def _under(document: Values, prefix: str) -> list[tuple[str, Scalar]]:
    return [(key.removeprefix(prefix), document[key]) for key in sorted(document) if key.startswith(prefix)]


def _flags(document: Values, prefix: str) -> dict[str, bool]:
    return {name: value is True for name, value in _under(document, prefix)}


def _members(document: Values, prefix: str, shape: type[T]) -> dict[str, T]:
    found = {}
    for name, value in _under(document, prefix):
        try:
            found[name] = msgspec.json.decode(str(value), type=shape)
        except (msgspec.DecodeError, RecursionError):
            continue
    return found


def _latest_edits(edits: Mapping[str, Edit], key: str) -> dict[str, Edit]:
    """The edits of a key that no other edit of it had seen. More than one were made concurrently."""
    writers = {name: edit for name, edit in edits.items() if key in edit.values}
    seen = {name for edit in writers.values() for name in edit.over}
    return {name: edit for name, edit in writers.items() if name not in seen}


def _clashes(edits: Mapping[str, Edit]) -> dict[str, tuple[Version, ...]]:
    clashes = {}
    for field in TEXT_FIELDS if len(edits) > 1 else ():
        latest = sorted(_latest_edits(edits, field).values(), key=lambda edit: edit.at)
        if len({edit.values[field] for edit in latest}) > 1:
            clashes[field] = tuple(Version(str(edit.values[field]), edit.device, edit.at) for edit in latest)
    return clashes
