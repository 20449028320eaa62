"""The `run` job: read the history, then the memory files, and summarise both."""

from collections.abc import Callable, Collection, Sequence

from reflectd.config.replies.jobs import LearningSummary
from reflectd.daemon.ingest.memory_import import MemoryImporter
from reflectd.daemon.ingest.pipeline import IngestPipeline
from reflectd.daemon.ingest.writer import RunReport
from reflectd.daemon.runtime.jobs import JobResult, Progress

EXAMPLES = 12


class LearningJob:
    def __init__(self, pipeline: IngestPipeline, memories: MemoryImporter) -> None:
        self._pipeline = pipeline
        self._memories = memories
        self.after_unattended: Callable[[], None] = lambda: None  # called after a background run stores episodes

    async def run(
        self,
        paths: Sequence[str] = (),
        *,
        idle_only: bool = False,
        also: Collection[str] = (),
        progress: Progress = lambda done, total: None,
    ) -> JobResult[LearningSummary]:
        report = RunReport()
        if (history := await self._memories.history_among(paths)) or not paths:
            report = await self._pipeline.run(history, idle_only=idle_only, also=also, progress=progress)
        memories = await self._memories.run(paths)
        learned, proposed = report.learned + memories.learned, report.proposed + memories.proposed
        if idle_only and report.conversations:
            self.after_unattended()
        summary: LearningSummary = {
            "conversations": report.conversations,
            "memory_files": memories.files,
            "updated": memories.updated,
            "learned": len(learned),
            "proposed": len(proposed),
            "reoccurrences": report.reoccurrences,
            "skipped_lines": report.skipped_lines,
            "waiting": report.waiting,
            "examples": learned[:EXAMPLES],
        }
        did_something = bool(learned or proposed or report.reoccurrences or memories.updated)
        return JobResult(did_something, summary, report.failures + memories.failures)
