"""Reading a conversation soon after it was compacted or has ended, without waiting for it to go idle.

The queue is not stored: after a restart the scheduler finds those conversations all the same.
"""

import asyncio
import os
from functools import partial
from pathlib import Path

from reflectd.daemon.ingest.job import LearningJob
from reflectd.daemon.ingest.pipeline import IngestPipeline
from reflectd.daemon.runtime.jobs import Jobs
from reflectd.daemon.runtime.pause import Pause

# A host writes its last rows after it has called the hook.
SETTLE_S = 2.0


class ReadingQueue:
    """Starts the `run` job for the conversations that hooks have queued."""

    def __init__(self, jobs: Jobs, job: LearningJob, pipeline: IngestPipeline, pause: Pause) -> None:
        self._pause = pause
        self._jobs = jobs
        self._job = job
        self._pipeline = pipeline
        self._waiting: dict[str, str] = {}
        self._has_waiting = asyncio.Event()

    def add(self, conversation: str, transcript: str = "") -> None:
        self._waiting[conversation] = transcript
        self._has_waiting.set()

    async def run(self) -> None:
        while True:
            await self._has_waiting.wait()
            await asyncio.sleep(SETTLE_S)
            self._has_waiting.clear()
            due, self._waiting = self._waiting, {}
            await self._jobs.run("run", self._pause.unless_on(partial(self._job.run, idle_only=True, also=due.keys())))
            if elsewhere := list(filter(self._is_elsewhere, due.values())):
                await self._jobs.run("run", self._pause.unless_on(partial(self._job.run, elsewhere)))

    def _is_elsewhere(self, transcript: str) -> bool:
        """Whether a transcript lies outside the default locations, as when a variable moves only the agent's files."""
        is_usual = any(Path(transcript).is_relative_to(place.path) for place in self._pipeline.places())
        # `Path.is_file` raises for a path that is too long or forbidden, which would end the queue.
        return not is_usual and os.path.isfile(transcript)
