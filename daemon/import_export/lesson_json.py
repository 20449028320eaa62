"""Reading lessons as JSON: one a line, or an array, however it is laid out."""

from pathlib import Path

from reflectd.daemon.formats.fields import Fields
from reflectd.daemon.formats.json_values import json_values
from reflectd.daemon.formats.text_file import BadInput, located
from reflectd.daemon.import_export.entities import read_entities, read_relations
from reflectd.daemon.import_export.entries import METHOD, Batch, Entry
from reflectd.daemon.lessons.triggers import suggestions
from reflectd.store.model import ids
from reflectd.store.model.drafts import Draft, Only, ReviewState, Source

# Strength decides between active, core and archived, and each store works it out for itself.
_STATES: dict[str, ReviewState] = {
    "": "active",
    "active": "active",
    "core": "active",
    "archived": "active",
    "proposed": "proposed",
    "rejected": "rejected",
    "merged": "rejected",
    "superseded": "rejected",
}
_COMPUTED_KEYS = ("strength", "shared")
# Times are exported in whole seconds. This keeps sources of the same second in their order.
_SOURCE_STEP_S = 1e-4


def read_lessons(path: Path, text: str, batch: Batch) -> None:
    for line, value in json_values(text):
        wrapped = value.each("lessons") if isinstance(value, Fields) and not value.raw("title") else []
        for item in wrapped or [value]:
            try:
                if isinstance(item, BadInput):
                    raise item
                if not isinstance(item, Fields):
                    raise BadInput('This is not a JSON object. Write a lesson as {"title": "..."}.')
                batch.entries.append(lesson_entry(item, path, line))
                batch.unknown_keys.update(item.unread_keys())
            except BadInput as error:
                batch.failures.append(located(path, error, line))


def lesson_entry(fields: Fields, path: Path, line: int | None = None) -> Entry:
    """The inverse of the lesson JSON that commands print."""
    fields.raw(*_COMPUTED_KEYS)
    name, project_id = fields.text("id"), fields.text("project_id").lower()
    pinned, dropped = fields.flag("pinned"), fields.flag("dropped")
    return Entry(
        _draft(fields),
        path,
        line,
        id=name.lower() if ids.is_lesson_id(name.lower()) else None,
        names=(name,),
        created=fields.time("created_at", "created", "date"),
        # Another tool's project id serves as a name, or its lessons would reach every project.
        project=fields.text("project") or ("" if ids.is_project_id(project_id) else project_id) or None,
        project_id=project_id if ids.is_project_id(project_id) else None,
        was_archived=fields.text("status").lower() == "archived",
        is_local=fields.flag("local"),
        mark="pin" if pinned else "drop" if dropped else "",
        merged_into=fields.text("merged_into"),
        superseded_by=fields.text("superseded_by"),
    )


def _draft(fields: Fields) -> Draft:
    if not fields.text("title"):
        raise BadInput('The lesson has no `title`. Give one, as in {"title": "Use pnpm, never npm"}.')
    provenance, importance = fields.section("provenance"), fields.fraction("importance")
    confidence = provenance.fraction("confidence")
    return Draft(
        title=fields.text("title"),
        body=fields.text("body", "content", "text", "description"),
        category=fields.text("category"),
        tags=tuple(fields.tags("tags", "tag")),
        importance=0.5 if importance is None else importance,
        state=_state(fields),
        method=provenance.text("method") or METHOD,
        confidence=fields.fraction("confidence") if confidence is None else confidence,
        sources=tuple(_source(source, place) for place, source in enumerate(provenance.sections("sources"))),
        entities=read_entities(fields),
        relations=read_relations(fields),
        triggers=suggestions(fields.texts("stops")),
    ).limited_to(Only(*map(fields.section("only").text, Only._fields)))


def _state(fields: Fields) -> ReviewState:
    status = fields.text("status").lower()
    if status not in _STATES:
        raise fields.refusal(["status"], f"one of {', '.join(filter(None, _STATES))}")
    is_replaced = status in ("merged", "superseded") and fields.text("merged_into", "superseded_by")
    return "active" if is_replaced else _STATES[status]


def _source(source: Fields, place: int) -> Source:
    at = source.time("at")
    at = at + place * _SOURCE_STEP_S if at else 0.0
    kind = source.text("type") or "unknown"
    return Source(kind, source.text("id"), source.text("quote"), source.text("device"), at, source.text("host"))
