"""A Markdown note as lessons: reflectd's own export, any dialect of reflect-kb, a memory, or plain text."""

import re
from dataclasses import dataclass
from dataclasses import replace as replace_entry
from pathlib import Path

from msgspec.structs import replace

from reflectd.config.files import without_surrogates
from reflectd.daemon.formats import markdown
from reflectd.daemon.formats.fields import TIERS, Fields
from reflectd.daemon.formats.front_matter import read_yaml, split_front_matter
from reflectd.daemon.formats.text_file import BadInput, check_decoded, located
from reflectd.daemon.hosts.claude_code.memory_files import is_memory, read_memory
from reflectd.daemon.import_export.entities import OWN_KEY, read_entities, read_relations, sidecar_of
from reflectd.daemon.import_export.entries import METHOD, Batch, Entry
from reflectd.daemon.import_export.lesson_json import lesson_entry
from reflectd.store.lessons.upsert import CONVERSATION
from reflectd.store.model.drafts import Draft, ReviewState, Source
from reflectd.store.model.ids import normalise
from reflectd.store.usage.strength_cache import LIVE

_EVERYWHERE = ("global", "universal", "cross-project")
_RETIRED = ("archived", "superseded", "rejected", "deprecated", "quarantined", "expired")
_ARCHIVE_COMMENT = re.compile(r"<!-- *archived: *(\d{4}-\d\d-\d\d[\w:.+-]*) *-->")
# Keys that hold part of what a note says, with their labels in the body.
_CONTENT_KEYS = {
    "key_insight": "",
    "description": "",
    "rule": "Rule: ",
    "problem": "Problem: ",
    "symptoms": "Symptom: ",
    "root_cause": "Root cause: ",
    "fix": "Fix: ",
    "links": "See: ",
}


@dataclass(frozen=True, slots=True)
class FolderDefaults:
    """The defaults that a note gets from the folders that it is in."""

    project: str | None = None
    branch: str = ""
    category: str = ""
    archived: bool = False


def read_note(path: Path, text: str, defaults: FolderDefaults, now: float, batch: Batch) -> None:
    check_decoded(text)
    fields, body = split_front_matter(text)
    if fields.raw(OWN_KEY):
        entries = [_exported_entry(path, fields, body, defaults, now)]
    elif is_memory(path, fields):
        memory = read_memory(path, fields, body)
        source = Source("memory", without_surrogates(path.stem), at=memory.modified or 0.0)
        drafts = [replace(draft, sources=(source,)) for draft in memory.drafts]
        drafts = [replace(draft, state="rejected") for draft in drafts] if defaults.archived else drafts
        entries = [Entry(draft, path, created=memory.modified, project=defaults.project) for draft in drafts]
    else:
        entries = [_note_entry(path, fields, body, defaults, now)]
    batch.entries += (_with_sidecar(entry, batch) for entry in entries)


def _exported_entry(path: Path, fields: Fields, body: str, defaults: FolderDefaults, now: float) -> Entry:
    own = fields.section(OWN_KEY)
    visible = [(key, fields.raw(key), None) for key in ("title", "category", "tags", "superseded_by")]
    entry = lesson_entry(Fields([*own.items(), *visible, ("body", body, None)]), path)
    if own.text("status") in LIVE and _is_retired(fields, defaults, now):  # by reflect-kb, since the export
        return replace_entry(entry, draft=replace(entry.draft, state="rejected"))
    return entry


def _note_entry(path: Path, fields: Fields, body: str, defaults: FolderDefaults, now: float) -> Entry:
    name = fields.text("id", "name") or without_surrogates(path.stem)
    created = _created(fields, body)
    title, body = _title_and_body(fields, markdown.without_asides(body), name)
    confidence, importance = fields.fraction("confidence_num", "confidence"), fields.fraction("importance")
    branch = [f"branch:{defaults.branch}"] if defaults.branch else []
    draft = Draft(
        title,
        body,
        category=fields.text("category", "learning_type") or defaults.category,
        tags=(*fields.tags("tags", "tag"), *fields.texts("language"), *fields.texts("framework"), *branch),
        importance=0.5 if importance is None else importance,
        state=_state(fields, defaults, now),
        method=METHOD,
        confidence=TIERS["medium"] if confidence is None else confidence,
        sources=_sources(fields, name, created or 0.0),
        entities=read_entities(fields),
        relations=read_relations(fields),
    )
    return Entry(
        draft,
        path,
        names=(name, path.stem, path.name),
        created=created,
        project=_project(fields, defaults),
        superseded_by=next(iter(fields.texts("superseded_by")), ""),
    )


def _title_and_body(fields: Fields, body: str, name: str) -> tuple[str, str]:
    title = fields.text("title")
    heading, rest = markdown.split_heading(body)
    if heading and (not title or normalise(heading) == normalise(title)):
        title, body = title or heading, rest
    if not title:
        stated = " ".join(fields.texts("key_insight", "rule", "description"))
        title, body = (markdown.split_title(stated)[0], body) if stated else markdown.split_title(body)
    said = normalise(f"{title} {body}")
    lead = []
    for key, label in _CONTENT_KEYS.items():
        for text in map(markdown.without_asides, fields.texts(key)):
            if normalise(text) not in said:
                lead.append(label + text)
                said += f" {normalise(text)}"
    body = "\n\n".join([*lead, body]).strip()
    if not (title or body):
        raise BadInput("The note has neither a title nor any text. Write some, or remove the file.")
    return title or markdown.spoken(name), body


def _created(fields: Fields, body: str) -> float | None:
    comment = _ARCHIVE_COMMENT.search(body)
    return (
        fields.time("created", "created_at", "date")
        or _provenance(fields).time("detected_at", "ingested_at")
        or Fields([("archived", comment and comment[1], None)]).time("archived")
        or fields.time("updated")
    )


def _provenance(fields: Fields) -> Fields:
    provenance = fields.raw("provenance")
    return provenance if isinstance(provenance, Fields) else Fields()


def _sources(fields: Fields, name: str, at: float) -> tuple[Source, ...]:
    provenance = _provenance(fields)
    named = {
        "note": [name],
        CONVERSATION: fields.texts("session_id") or provenance.texts("session_id"),
        "resource": fields.texts("source_path") or provenance.texts("source_path"),
        "episode": fields.texts("source_episodes"),
        "memory": provenance.texts("source_memory_ids"),
    }
    return tuple(Source(kind, each, at=at) for kind, names in named.items() for each in names)


def _project(fields: Fields, defaults: FolderDefaults) -> str | None:
    scope = fields.text("scope")
    if scope.lower() in _EVERYWHERE:
        return ""
    named = "" if scope.lower() == "project" else scope.removeprefix("project:").strip()
    return fields.text("project") or defaults.project or named or None


def _state(fields: Fields, defaults: FolderDefaults, now: float) -> ReviewState:
    if _is_retired(fields, defaults, now):
        return "rejected"
    return "proposed" if fields.text("status").lower() == "proposed" else "active"


def _is_retired(fields: Fields, defaults: FolderDefaults, now: float) -> bool:
    expiry = fields.time("forget_after")
    is_marked = fields.flag("quarantine", "quarantined") or fields.text("status").lower() in _RETIRED
    return defaults.archived or is_marked or (expiry is not None and expiry <= now)


def _with_sidecar(entry: Entry, batch: Batch) -> Entry:
    """A bad sidecar costs only the graph, which a later import adds."""
    if not (sidecar := sidecar_of(entry.path)):
        return entry
    try:
        check_decoded(text := batch.read_text(sidecar))
        fields = read_yaml(text)
        entities, relations = read_entities(fields), read_relations(fields)
    except (BadInput, OSError) as error:
        batch.failures.append(located(sidecar, error))
        return entry
    # The store keeps the last of those with one name, which is the sidecar's.
    draft = entry.draft
    draft = replace(draft, entities=draft.entities + entities, relations=draft.relations + relations)
    return replace_entry(entry, draft=draft)
