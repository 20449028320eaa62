"""Replies about the daemon itself: its process, its status, its checks and its errors."""

from typing import Any, TypedDict

from reflectd.config.replies.devices import DeviceJson, FormerMemberJson, PeerJson
from reflectd.config.replies.models import ModelStatusJson
from reflectd.config.replies.usage import StopCountsJson


class ProcessJson(TypedDict):
    version: str
    pid: int
    settings: str


class LinksJson(TypedDict):
    url: str
    once: str


class FindingJson(TypedDict):
    check: str
    ok: bool
    what: str
    remedy: str


class ErrorJson(TypedDict):
    id: str
    ts: str
    severity: str
    source: str
    kind: str
    message: str
    context: dict[str, object]
    count: int
    acked: bool


class BadgeJson(TypedDict):
    errors: int
    lessons: int
    paused: bool


class RunJson(TypedDict):
    job: str
    started_at: str
    outcome: str
    summary: dict[str, Any]  # as it was stored, perhaps by an earlier release


class PauseJson(TypedDict):
    paused: bool
    until: str | None


class PurgeJson(TypedDict):
    lessons: int
    waiting_for: list[str]


class MatcherJson(TypedDict):
    mode: str
    pending: int


class ExtractionQueueJson(TypedDict):
    waiting: int
    set_aside: list[str]


class PortJson(TypedDict):
    url: str
    tokens: str


class FeatureStatusJson(TypedDict, total=False):
    """The keys of `status` that features add as they are wired in."""

    purge: PurgeJson
    matcher: MatcherJson
    review: int
    impact: StopCountsJson
    model: ModelStatusJson | None
    extraction: ExtractionQueueJson  # only with a model
    pause: PauseJson
    reread_advised: bool
    http: PortJson  # only while the port is open


class StatusJson(FeatureStatusJson):
    running: bool
    version: str
    pid: int
    socket: str
    device: DeviceJson
    lessons: dict[str, int]
    digest: str
    peers: list[PeerJson]
    revoked: list[FormerMemberJson]
    errors: int
    latest_errors: list[str]
    warnings: list[str]
    runs: list[RunJson]
    next_runs: dict[str, str]
