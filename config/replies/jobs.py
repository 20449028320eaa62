"""Replies from jobs. Each is the run's outcome together with the job's summary, which is also recorded.

A job that raised or was cancelled has no summary, so all of a summary's keys are optional.
"""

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


class LearningCounts(TypedDict, total=False):
    """From reading history, extracting lessons with a model, or reflecting."""

    conversations: int
    learned: int
    proposed: int
    reoccurrences: int
    waiting: int
    # Only from reading.
    memory_files: int
    updated: int
    skipped_lines: int
    # Only from a model.
    episodes: int
    tokens: int
    calls: int
    refused: dict[str, int]
    stopped: str | None
    dismissed: int
    rescanned: int
    set_aside: int


class LearningSummary(LearningCounts, total=False):
    examples: list[str]  # the ids of some new lessons


class LearningExtras(TypedDict, total=False):
    # Only from reading.
    places: list[str]
    reread_advised: bool
    # Added by the commands, which join several replies.
    backlog: BacklogJson | None
    model: "LearningJson"


class LearningJson(JobJson, LearningCounts, LearningExtras, total=False):
    examples: list[LessonJson]


class LifecycleSummary(TypedDict, total=False):
    updated: int
    sealed: int
    purged: int
    lessons: dict[str, int]  # by status


class LifecycleJson(JobJson, LifecycleSummary):
    pass


class ConsolidationSummary(TypedDict, total=False):
    compared: int
    tokens: int
    waiting: int
    merged: int
    superseded: int
    suggested: int


class ConsolidationJson(JobJson, ConsolidationSummary):
    pass


class UnreadJson(TypedDict):
    """A conversation with something that has not been read yet."""

    host: str
    id: str
    project: str
    project_id: str
    directory: str
    parent: str | None
    user_turns: int
