"""Replies from jobs. A job that raised or was cancelled reports no figures, so all of those are optional."""

from typing import NotRequired, TypedDict

from reflectd.config.replies.lessons import LessonJson


class JobJson(TypedDict):
    outcome: str
    progressed: bool
    failures: list[str]


class BacklogJson(TypedDict):
    waiting: int
    in_background: bool
    hours: NotRequired[str]


class LearningJson(JobJson, total=False):
    """Reading history, extracting lessons with a model, or reflecting."""

    conversations: int
    learned: int
    proposed: int
    reoccurrences: int
    waiting: int
    examples: list[LessonJson]
    # Only from reading.
    memory_files: int
    updated: int
    skipped_lines: int
    places: list[str]
    reread_advised: bool
    # Only from a model.
    episodes: int
    tokens: int
    calls: int
    refused: dict[str, int]
    stopped: str | None
    dismissed: int
    set_aside: int
    # Added by the commands, which join several replies.
    backlog: BacklogJson | None
    model: "LearningJson"


class LifecycleJson(JobJson, total=False):
    updated: int
    sealed: int
    purged: int
    lessons: dict[str, int]


class ConsolidationJson(JobJson, total=False):
    compared: int
    tokens: int
    waiting: int
    merged: int
    superseded: int
    suggested: int


class UnreadJson(TypedDict):
    """A conversation with something that has not been read yet."""

    host: str
    id: str
    project: str
    project_id: str
    directory: str
    parent: str | None
    user_turns: int
