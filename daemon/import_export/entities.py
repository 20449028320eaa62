"""Entities and relations, in a lesson's JSON, a note's front matter or reflect-kb's sidecar."""

from pathlib import Path
from typing import Any

from reflectd.daemon.formats.fields import Fields
from reflectd.daemon.formats.text_file import BadInput
from reflectd.store.model.drafts import Entity, Relation

OWN_KEY = "reflectd"  # holds what reflect-kb has no place for
SIDECAR_SUFFIX = ".entities.yaml"

# Those that reflect-kb's validator accepts.
_ENTITY_TYPES = ("technology", "error", "pattern", "function", "concept", "tool")
_RELATION_TYPES = (
    *("caused_by", "causes", "enables", "prevents", "contradicts", "supersedes", "part_of"),
    *("uses", "solves", "requires", "relates_to", "implements", "configures", "triggers"),
)


def sidecar_of(note: Path) -> Path | None:
    suffixes = (SIDECAR_SUFFIX, ".entities.yml", ".entities.YAML")
    candidates = (note.with_name(stem + suffix) for suffix in suffixes for stem in (note.stem, note.name))
    return next(filter(Path.exists, candidates), None)


def read_entities(fields: Fields) -> tuple[Entity, ...]:
    if isinstance(fields.raw("entities"), str):
        return tuple(map(Entity, fields.tags("entities")))
    if any(isinstance(item, list) for item in fields.each("entities")):
        raise fields.refusal(["entities"], "a list of names, or of items with a `name`")
    return tuple(
        Entity(_required(item, "name"), *_kind(item, "concept")) if isinstance(item, Fields) else Entity(str(item))
        for item in fields.each("entities")
    )


def read_relations(fields: Fields) -> tuple[Relation, ...]:
    """The relations that still hold."""
    return tuple(
        Relation(_required(item, "source"), _required(item, "target"), *_kind(item, "relates_to"), _strength(item))
        for item in fields.sections("relations", "relationships", "causal_relations")
        if not item.raw("tvalid_end", "superseded_by")
    )


def _required(item: Fields, name: str) -> str:
    if not item.text(name):
        raise BadInput(f"An entity or relation has no `{name}`. Give it one, or remove it.", item.line)
    return item.text(name)


def _kind(item: Fields, default: str) -> tuple[str, str]:
    exact = item.section(OWN_KEY) if item.raw(OWN_KEY) else item
    kind = exact.text("type") or default
    # Only YAML has lines. There, a known type in another case is a slip; in a lesson's JSON it is data.
    is_typed_by_hand = exact is item and item.line is not None
    if is_typed_by_hand and kind.lower() in (*_ENTITY_TYPES, *_RELATION_TYPES):
        kind = kind.lower()
    return kind, exact.text("description")


def _strength(item: Fields) -> int:
    strength = item.number("strength")
    return 5 if strength is None else round(min(max(strength, 1), 10))


def entity_item(entity: Entity) -> dict[str, Any]:
    return {"name": entity.name, **_valid_kind(entity, _ENTITY_TYPES, "concept", entity.name)}


def relation_item(relation: Relation) -> dict[str, Any]:
    description = f"{relation.source} {relation.type} {relation.target}"
    kind = _valid_kind(relation, _RELATION_TYPES, "relates_to", description)
    return {"source": relation.source, "target": relation.target, "strength": relation.strength, **kind}


def _valid_kind(member: Entity | Relation, types: tuple[str, ...], default: str, description: str) -> dict[str, Any]:
    """A type and a description that reflect-kb accepts, with the real ones under `OWN_KEY` if they differ."""
    exact = {"type": member.type, "description": member.description}
    valid = {"type": member.type if member.type in types else default, "description": member.description or description}
    return valid if valid == exact else {**valid, OWN_KEY: exact}
