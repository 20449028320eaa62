"""What all text goes through on its way into a lesson: redaction, cleaning and limits."""

import re
from collections.abc import Iterable, Sized

from msgspec.structs import astuple, replace

from reflectd.config.errors import ReflectdError
from reflectd.store.model.drafts import Draft, Entity, Relation, Source, Trigger
from reflectd.store.redaction import redact

MAX_TITLE_CHARS = 1000
MAX_BODY_CHARS = 64_000
MAX_NAME_CHARS = 200  # a tag, a category, a method or an entity
MAX_TAGS = 100
MAX_ENTITIES = 200  # and as many relations
# Longer ones are cut, and further sources count as events only.
MAX_QUOTE_CHARS = 400
MAX_SOURCES = 10
MAX_TRIGGERS = 10

# Controls, lone surrogates, direction overrides and tag characters: each can hide text from a reader.
_HIDDEN = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f]")


def _clean(text: str, name: str, limit: int) -> str:
    if len(text) > limit:
        raise ReflectdError(f"The {name} has {len(text):,} characters and the limit is {limit:,}. Shorten it.")
    return _redacted(text)


def _redacted(text: str) -> str:
    return redact(_HIDDEN.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))).strip()


def clean_title(title: str) -> str:
    if cleaned := " ".join(_clean(title, "title", MAX_TITLE_CHARS).split()):
        return cleaned
    raise ReflectdError('The title is empty. Give one line, such as "Use pnpm, never npm".')


def clean_body(body: str) -> str:
    return _clean(body, "body", MAX_BODY_CHARS)


def clean_name(name: str, kind: str) -> str:
    return " ".join(_clean(name, kind, MAX_NAME_CHARS).split())


def clean_tags(tags: Iterable[str]) -> tuple[str, ...]:
    cleaned = tuple(dict.fromkeys(filter(None, (clean_name(tag, "tag") for tag in tags))))
    _check_count(cleaned, "tags", MAX_TAGS)
    return cleaned


def clean_share(value: float, name: str) -> float:
    if not 0 <= value <= 1:
        raise ReflectdError(f"The {name} cannot be {value}. Give a number from 0 to 1.")
    return float(value)


def clean_entities(entities: tuple[Entity, ...]) -> tuple[Entity, ...]:
    _check_count(entities, "entities", MAX_ENTITIES)
    return tuple(
        Entity(clean_name(entity.name, "entity"), clean_name(entity.type, "type"), _short(entity.description))
        for entity in entities
        if entity.name.strip()
    )


def clean_relations(relations: tuple[Relation, ...]) -> tuple[Relation, ...]:
    _check_count(relations, "relations", MAX_ENTITIES)
    return tuple(
        Relation(
            clean_name(relation.source, "entity"),
            clean_name(relation.target, "entity"),
            clean_name(relation.type, "type"),
            _short(relation.description),
            min(max(relation.strength, 1), 10),
        )
        for relation in relations
    )


def clean_draft(draft: Draft, device: str, now: float) -> Draft:
    return replace(
        draft,
        title=clean_title(draft.title),
        body=clean_body(draft.body),
        category=clean_name(draft.category, "category") or "general",
        method=clean_name(draft.method, "method"),
        tags=clean_tags(draft.tags),
        importance=clean_share(draft.importance, "importance"),
        confidence=None if draft.confidence is None else clean_share(draft.confidence, "confidence"),
        sources=tuple(_clean_source(source, device, now) for source in draft.sources),
        entities=clean_entities(draft.entities),
        relations=clean_relations(draft.relations),
        triggers=tuple(Trigger(*map(_short, astuple(trigger))) for trigger in draft.triggers[:MAX_TRIGGERS]),
    )


def _clean_source(source: Source, device: str, now: float) -> Source:
    # Evidence from the future has a wrong clock behind it, and its event would otherwise wait.
    at = source.at if 0 < source.at < now else now
    kind = clean_name(source.type, "source type")
    return Source(
        kind, _short(source.id), _short(source.quote), _short(source.device) or device, at, _short(source.host)
    )


def _short(text: str) -> str:
    cleaned = _redacted(text)
    return cleaned if len(cleaned) <= MAX_QUOTE_CHARS else cleaned[: MAX_QUOTE_CHARS - 1] + "…"


def _check_count(items: Sized, name: str, limit: int) -> None:
    if len(items) > limit:
        raise ReflectdError(f"The lesson has {len(items):,} {name} and the limit is {limit}. Remove some.")
