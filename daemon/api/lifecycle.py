"""Running the lifecycle job on command."""

from dataclasses import dataclass

from reflectd.daemon.jobs import Jobs
from reflectd.daemon.lifecycle import Lifecycle
from reflectd.daemon.presentation import Json


@dataclass(frozen=True)
class LifecycleOperations:
    _jobs: Jobs
    _lifecycle: Lifecycle

    async def run(self) -> Json:
        return (await self._jobs.run("lifecycle", self._lifecycle.run)).as_json()
