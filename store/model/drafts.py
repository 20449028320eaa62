"""A lesson as it is offered to the store, by a person, an extractor or an import."""

from typing import Literal

from msgspec import Struct

ReviewState = Literal["active", "proposed", "rejected"]

# Lessons of this method never decay and are never purged.
BY_PERSON = "person"


class Source(Struct, frozen=True):
    """One piece of evidence. For `type="conversation"`, `id` is the host's own id for it."""

    type: str
    id: str
    quote: str = ""
    device: str = ""  # filled in by the store
    at: float = 0.0  # when it was said, in Unix seconds; 0 means now


class Entity(Struct, frozen=True):
    name: str
    type: str = "concept"
    description: str = ""


class Relation(Struct, frozen=True):
    source: str
    target: str
    type: str = "relates_to"
    description: str = ""
    strength: int = 5


class Draft(Struct, frozen=True):
    title: str
    body: str = ""
    project: str | None = None  # a project id; None makes the lesson global
    category: str = "general"
    tags: tuple[str, ...] = ()
    importance: float = 0.5
    state: ReviewState = "active"
    method: str = BY_PERSON
    confidence: float | None = None
    sources: tuple[Source, ...] = ()
    entities: tuple[Entity, ...] = ()
    relations: tuple[Relation, ...] = ()
