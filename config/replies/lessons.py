"""Replies about lessons: their fields, their details, the review queue and the shared tier."""

from collections.abc import Sequence
from typing import Any, NotRequired, TypedDict

from reflectd.config.replies.usage import StopCountsJson


class TitleJson(TypedDict):
    id: str
    title: str


class ScopeJson(TypedDict):
    machine: str | None
    os: str | None
    path: str | None


class SourceJson(TypedDict):
    type: str
    id: str
    quote: str
    device: str
    at: str
    host: str | None


class ProvenanceJson(TypedDict):
    method: str
    confidence: float | None
    sources: list[SourceJson]


class LessonJson(TitleJson):
    body: str
    project: str | None
    project_id: str | None
    category: str
    tags: Sequence[str]
    stops: list[str]
    only: ScopeJson
    local: bool
    strength: float
    shared: bool
    status: str
    created_at: str
    importance: float
    pinned: bool
    dropped: bool
    merged_into: str | None
    superseded_by: str | None
    entities: Sequence[Any]  # the store's own structs, which this layer cannot import
    relations: Sequence[Any]
    provenance: ProvenanceJson


class AddedLessonJson(LessonJson):
    is_new: NotRequired[bool]  # the command takes it out before printing


class EditedLessonJson(LessonJson):
    copy_of: str | None


class RatedLessonJson(LessonJson):
    recorded: bool


class RelatedLessonJson(LessonJson):
    through: list[str]


class ScoredLessonJson(LessonJson):
    score: float | None


class SimilarJson(TypedDict):
    lessons: list[ScoredLessonJson]
    degraded: bool


class TriggerJson(StopCountsJson):
    command: str
    origin: str
    armed: bool
    reason: str
    latest_uses: list[str]


class TranscriptJson(TypedDict):
    host: str
    path: str
    resume: str


class VersionJson(TypedDict):
    """One machine's value for a field that was edited differently on two."""

    text: str
    version: int
    device: str
    at: str


class EditJson(TypedDict):
    at: str
    device: str
    action: str
    values: dict[str, Any]
    names: dict[str, str]


class EventJson(TypedDict):
    day: str
    action: str
    device: str


class HistoryJson(TypedDict, total=False):
    history: list[EditJson]
    events: list[EventJson]


class LessonDetailJson(LessonJson, HistoryJson):
    explanation: list[str]
    conversations: int
    triggers: list[TriggerJson]
    transcripts: dict[str, TranscriptJson]
    held: str | None
    clashes: dict[str, list[VersionJson]]
    successor: TitleJson | None
    related: list[RelatedLessonJson]
    devices: dict[str, str]


class LineJson(TypedDict):
    file: str
    line: int
    text: str


class QuestionJson(LessonJson):
    review: str
    revision: str
    conversations: int
    clashes: dict[str, list[VersionJson]]
    line: LineJson | None
    missing: str | None
    held: str | None
    other: LessonJson | None
    replaces: list[TitleJson]
    packages: list[str] | None


class DecisionJson(TypedDict):
    decision: str
    lessons: list[LessonJson]
    refusals: list[str]


class SharedLessonJson(LessonJson):
    reason: str | None


class SharedTierJson(TypedDict):
    enabled: bool
    path: str
    block: str
    members: list[SharedLessonJson]
    next: list[SharedLessonJson]
    dropped: list[LessonJson]
    min_projects: int
    strength_floor: float


class PageJson(TypedDict):
    total: int
    hidden: int
    ids: list[str]
    lessons: list[LessonJson]


class PointJson(TypedDict):
    day: str
    strength: float


class CurveJson(TypedDict):
    points: list[PointJson]
    base: float
    core: float
    archive: float
