"""Operations behind `impact`, `pause` and `resume`."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from reflectd.config import routes
from reflectd.config.replies.status import PauseJson
from reflectd.config.replies.usage import ImpactJson
from reflectd.daemon.api.rpc import Endpoint
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.recurrence.impact import impact_report
from reflectd.daemon.runtime.jobs import Jobs
from reflectd.daemon.runtime.pause import Pause
from reflectd.store.days import DAY
from reflectd.store.store import Store

MAX_PAUSE_S = 10 * 365 * DAY


@dataclass(frozen=True)
class ImpactOperations:
    _store: Store
    _lookup: ProjectLookup

    def endpoints(self) -> list[Endpoint]:
        return [Endpoint(routes.IMPACT_SHOW, self.show)]

    async def show(
        self, days: Annotated[int, Meta(ge=1)] | None = None, project: str | None = None, cwd: str = ""
    ) -> ImpactJson:
        owner = await self._lookup.resolve(project, cwd) if project else None
        return await impact_report(self._store, days, owner)


@dataclass(frozen=True)
class PauseOperations:
    _pause: Pause
    _jobs: Jobs
    _reading_jobs: Collection[str]

    def endpoints(self) -> list[Endpoint]:
        return [Endpoint(routes.PAUSE_BEGIN, self.begin), Endpoint(routes.PAUSE_END, self.end)]

    async def begin(self, seconds: Annotated[float, Meta(gt=0, le=MAX_PAUSE_S)] | None = None) -> PauseJson:
        self._pause.begin(seconds)
        await self._jobs.cancel(self._reading_jobs)
        return self._pause.describe()

    def end(self) -> PauseJson:
        self._pause.end()
        return self._pause.describe()
