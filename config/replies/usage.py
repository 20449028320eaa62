"""Replies about what the lessons have done: `impact` and `stats`."""

from typing import TypedDict


class StopCountsJson(TypedDict):
    stopped: int
    heeded: int
    overridden: int


class ImpactDayJson(TypedDict):
    day: str
    repeated: int
    stopped: int


class FailureJson(TypedDict):
    command: str
    error: str


class RepeatJson(TypedDict):
    what: str
    conversations: int
    lesson: str | None
    proposal: str | None
    retired: str | None
    first_day: str
    last_day: str
    project: str | None
    project_id: str | None
    example: FailureJson | None


class EffectJson(TypedDict):
    id: str
    title: str
    delivered: int
    stopped: int
    heeded: int
    recurred: int


class ImpactJson(StopCountsJson):
    days: int | None
    by_day: list[ImpactDayJson]
    repeats: list[RepeatJson]
    lessons: list[EffectJson]


class TallyJson(TypedDict):
    injections: int
    retrievals: int
    verdicts: int
    useful: int
    not_useful: int
    coverage: float | None
    injection_coverage: float | None
    reoccurrences: int


class NamedTallyJson(TallyJson):
    id: str | None
    name: str | None


class DayTallyJson(TallyJson):
    day: str


class MatchCountsJson(TypedDict):
    calls: int
    with_lessons: int
    degraded: int
    over_floor: int


class StatsJson(TallyJson):
    days: int
    tokens_injected: int
    matches: MatchCountsJson
    shared: list[str]
    projects: list[NamedTallyJson]
    devices: list[NamedTallyJson]
    by_day: list[DayTallyJson]
