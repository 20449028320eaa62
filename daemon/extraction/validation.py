"""The limits that a model's answer must keep before any of it is stored."""

from dataclasses import dataclass

from reflectd.daemon.extraction import schema
from reflectd.daemon.lessons.candidates import RefusalReason, Refused
from reflectd.daemon.text.comparison import stems
from reflectd.daemon.text.vocabulary import shortened
from reflectd.store.model.drafts import Entity, Relation
from reflectd.store.redaction import REDACTED, redact

MAX_TITLE_CHARS = 200
MAX_BODY_CHARS = 1000
MAX_NAME_CHARS = 80
MIN_CONFIDENCE = 0.5


@dataclass(frozen=True, slots=True)
class Wording:
    title: str
    body: str


def wording(title: str, body: str) -> Wording:
    title = " ".join(title.split())
    if len(title) > MAX_TITLE_CHARS or not stems(title):
        raise Refused(RefusalReason.BAD_TITLE)
    if REDACTED in redact(title):
        raise Refused(RefusalReason.SECRET)
    return Wording(title, shortened(redact(body.strip()), MAX_BODY_CHARS))


def confidence(given: float | None) -> float | None:
    return given if given is not None and 0 <= given <= 1 else None


def is_unsure(given: float | None) -> bool:
    share = confidence(given)
    return share is not None and share < MIN_CONFIDENCE


def category(candidate: schema.Candidate) -> str:
    return _choice(candidate.category, schema.CATEGORIES, "general")


def tags(candidate: schema.Candidate) -> tuple[str, ...]:
    return tuple(tag.lower() for tag in candidate.tags if _is_name(tag))[: schema.MAX_TAGS]


def entities(candidate: schema.Candidate) -> tuple[Entity, ...]:
    return tuple(
        Entity(thing.name, _choice(thing.type, schema.ENTITY_TYPES, "concept"))
        for thing in candidate.entities
        if _is_name(thing.name)
    )[: schema.MAX_ENTITIES]


def relations(candidate: schema.Candidate) -> tuple[Relation, ...]:
    return tuple(
        Relation(link.source, link.target, _choice(link.type, schema.RELATION_TYPES, "relates_to"))
        for link in candidate.relations
        if _is_name(link.source) and _is_name(link.target)
    )[: schema.MAX_RELATIONS]


def _is_name(name: str) -> bool:
    return 0 < len(name.strip()) <= MAX_NAME_CHARS and REDACTED not in redact(name)


def _choice(given: str, choices: tuple[str, ...], default: str) -> str:
    return given.lower() if given.lower() in choices else default
