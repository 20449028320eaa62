"""What all text goes through on its way into a lesson: redaction, cleaning and limits."""

import posixpath
from collections.abc import Iterable, Sized

from msgspec.structs import asdict, replace

from reflectd.config.errors import ReflectdError
from reflectd.config.scope_words import SYSTEMS
from reflectd.store.days import DAY
from reflectd.store.model.drafts import Draft, Entity, Only, Relation, Source, Trigger
from reflectd.store.plain_text import plain_text
from reflectd.store.redaction import REDACTED, redact

MAX_TITLE_CHARS = 1000
MAX_BODY_CHARS = 64_000
MAX_NAME_CHARS = 200  # a tag, a category, a method or an entity
MAX_TAGS = 100
MAX_ENTITIES = 200  # and as many relations
# Longer ones are cut, and further sources count as events only.
MAX_QUOTE_CHARS = 400
MAX_SOURCES = 10
MAX_TRIGGERS = 10

# A time that is further ahead than this is no time zone's mistake, and says nothing about when something was said.
MAX_AHEAD_S = DAY


def _clean(text: str, name: str, limit: int, *, is_one_line: bool = True) -> str:
    # The first release let redaction grow a text beyond its limit, and its exports must still be read.
    if len(text.replace(REDACTED, "*")) > limit:
        raise ReflectdError(f"The {name} has {len(text):,} characters and the limit is {limit:,}. Shorten it.")
    cleaned = redact(" ".join(plain_text(text).split()) if is_one_line else plain_text(text).strip())
    if len(cleaned) > max(limit, len(text)):
        raise ReflectdError(
            f"With {REDACTED} in place of each secret, the {name} has {len(cleaned):,} characters and the limit is "
            f"{limit:,}. Shorten it."
        )
    return cleaned


def clean_title(title: str) -> str:
    if cleaned := _clean(title, "title", MAX_TITLE_CHARS):
        return cleaned
    raise ReflectdError('The title is empty. Give one line, such as "Use pnpm, never npm".')


def clean_body(body: str) -> str:
    return _clean(body, "body", MAX_BODY_CHARS, is_one_line=False)


def clean_name(name: str, kind: str) -> str:
    return _clean(name, kind, MAX_NAME_CHARS)


def short_name(name: str) -> str:
    """For a name that nobody can be asked to shorten."""
    return _short(" ".join(plain_text(name).split()), MAX_NAME_CHARS)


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


def clean_only(only: Only) -> Only:
    system, path = only.os.strip().lower(), posixpath.normpath(clean_name(only.path, "path").replace("\\", "/"))
    if system not in ("", *SYSTEMS):
        raise ReflectdError(f"The operating system cannot be {short_name(system)!r}. Give {' or '.join(SYSTEMS)}.")
    if path.startswith(("/", "~")) or path.partition("/")[0] == "..":
        raise ReflectdError(f"{path} is not inside the repository. Give a path from its top, such as packages/api.")
    if "*" in path:
        raise ReflectdError(
            f"{path} is a pattern, and a scope is one directory or file. Give one such as packages/api."
        )
    return Only(clean_name(only.machine, "machine"), system, "" if path == "." else path)


def clean_draft(draft: Draft, device: str, now: float) -> Draft:
    return replace(
        draft.limited_to(clean_only(draft.only)) if any(draft.only) else draft,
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
        triggers=tuple(map(_clean_trigger, draft.triggers[:MAX_TRIGGERS])),
    )


def clean_stops(commands: Iterable[str]) -> tuple[str, ...]:
    cleaned = tuple(dict.fromkeys(filter(None, (clean_name(command, "command") for command in commands))))
    _check_count(cleaned, "commands to stop", MAX_TRIGGERS)
    return cleaned


def _clean_trigger(trigger: Trigger) -> Trigger:
    return replace(trigger, **{name: _short(text) for name, text in asdict(trigger).items() if isinstance(text, str)})


def dated(source: Source, now: float) -> Source:
    """Evidence from the future has a wrong clock behind it, and its event would otherwise wait."""
    is_undated = source.is_undated or source.at > now + MAX_AHEAD_S
    return replace(source, at=source.at if 0 < source.at < now else now, is_undated=is_undated)


def _clean_source(source: Source, device: str, now: float) -> Source:
    texts = {name: _short(getattr(source, name)) for name in ("id", "quote", "host", "path")}
    kind = clean_name(source.type, "source type")
    return replace(dated(source, now), type=kind, device=_short(source.device) or device, **texts)


def _short(text: str, limit: int = MAX_QUOTE_CHARS) -> str:
    cleaned = whole = redact(plain_text(text).strip())
    kept = limit - 1
    # What a cut leaves may look like a secret, whose redaction makes the text too long again.
    while len(cleaned) > limit:
        cleaned, kept = redact(whole[:kept] + "…"), kept - len(REDACTED)
    return cleaned


def _check_count(items: Sized, name: str, limit: int) -> None:
    if len(items) > limit:
        raise ReflectdError(f"The lesson has {len(items):,} {name} and the limit is {limit}. Remove some.")
