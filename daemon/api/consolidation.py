"""Consolidating on command."""

from dataclasses import dataclass
from functools import partial

from reflectd.daemon.consolidation.job import Consolidation
from reflectd.daemon.jobs import Jobs, Progress
from reflectd.daemon.presentation import Json


@dataclass(frozen=True)
class ConsolidationOperations:
    _jobs: Jobs
    _consolidation: Consolidation

    async def run(self, progress: Progress) -> Json:
        work = partial(self._consolidation.run, progress, on_command=True)
        return (await self._jobs.run("consolidate", work)).as_json()
