"""The `run` job, as the scheduler and the commands start it."""

from collections.abc import Callable, Collection, Sequence

from reflectd.daemon.jobs import JobResult, Progress
from reflectd.daemon.learning.pipeline import Learner

EXAMPLES = 12


class LearningJob:
    def __init__(self, learner: Learner) -> None:
        self._learner = learner
        self.after_unattended: Callable[[], None] = lambda: None  # called when such a run has stored episodes

    async def run(
        self,
        paths: Sequence[str] = (),
        *,
        idle_only: bool = False,
        also: Collection[str] = (),
        progress: Progress = lambda done, total: None,
    ) -> JobResult:
        report = await self._learner.run(paths, idle_only=idle_only, also=also, progress=progress)
        if idle_only and report.conversations:
            self.after_unattended()
        summary = {
            "conversations": report.conversations,
            "learned": len(report.learned),
            "proposed": len(report.proposed),
            "reoccurrences": report.reoccurrences,
            "skipped_lines": report.skipped_lines,
            "waiting": report.waiting,
            "examples": report.learned[:EXAMPLES],
        }
        return JobResult(bool(report.learned or report.proposed or report.reoccurrences), summary, report.failures)
