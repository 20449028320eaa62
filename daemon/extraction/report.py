"""The report of one model job: what it read, learned, refused and spent, and why it stopped."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypeVar

from reflectd.config.replies.jobs import LearningSummary
from reflectd.daemon.lessons.candidates import RefusalReason, Refused
from reflectd.daemon.runtime.jobs import JobResult
from reflectd.store.lessons.queries import Lessons
from reflectd.store.lessons.upsert import Learned, Outcome

T = TypeVar("T")

EXAMPLES = 12


class StopReason(StrEnum):
    """Why a job ended early."""

    BUDGET = "budget"  # the rest waits for tomorrow, which is no failure
    UNAVAILABLE = "unavailable"
    TIMEOUT = "timeout"
    BAD_ANSWERS = "bad_answers"
    GAVE_WAY = "gave_way"  # to a person's command, or at the end of schedule.model_hours


@dataclass
class ExtractionReport:
    conversations: set[str] = field(default_factory=set)
    episodes: int = 0
    calls: int = 0  # that were answered
    tokens: int = 0
    dismissed: int = 0
    new: list[str] = field(default_factory=list)
    reoccurrences: int = 0
    refused: Counter[str] = field(default_factory=Counter)
    failures: list[str] = field(default_factory=list)
    stopped: StopReason | None = None

    def offer(self, items: Sequence[T], keep: Callable[[T], Learned], most: int) -> None:
        """Pass the first `most` items of an answer to `keep`, and count the outcomes."""
        self.refused.update([RefusalReason.TOO_MANY] * len(items[most:]))
        for item in items[:most]:
            try:
                self._count(keep(item))
            except Refused as refusal:
                self.refused[refusal.reason] += 1

    def _count(self, learned: Learned) -> None:
        match learned.outcome:
            case Outcome.NEW:
                self.new.append(learned.id)
            case Outcome.REOCCURRED:
                self.reoccurrences += 1
            case Outcome.KNOWN:
                self.refused[RefusalReason.DUPLICATE] += 1
            case Outcome.FORGOTTEN:
                self.refused[RefusalReason.FORGOTTEN] += 1

    def stop(self, why: StopReason, failure: str = "") -> None:
        self.stopped = why
        self.failures += filter(None, [failure])

    def result(self, lessons: Lessons, further: LearningSummary | None = None) -> JobResult[LearningSummary]:
        new = lessons.many(self.new)
        learned = [lesson.id for lesson in new if lesson.is_live]
        proposed = [lesson.id for lesson in new if lesson.status == "proposed"]
        summary: LearningSummary = {
            "conversations": len(self.conversations),
            "episodes": self.episodes,
            "tokens": self.tokens,
            "learned": len(learned),
            "proposed": len(proposed),
            "reoccurrences": self.reoccurrences,
            "refused": {str(reason): count for reason, count in self.refused.items()},
            "stopped": self.stopped,
            "examples": [*learned, *proposed][:EXAMPLES],
        }
        return JobResult(
            bool(new or self.reoccurrences),
            summary | (further or {}),
            list(dict.fromkeys(self.failures)),
            self.stopped is StopReason.BUDGET,
        )
