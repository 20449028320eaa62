"""The dashboard's own operations, and the list of routes that it may call."""

from dataclasses import dataclass
from typing import Annotated, get_args

from msgspec import Meta

from reflectd.config import routes
from reflectd.config.replies.lessons import CurveJson, PageJson
from reflectd.config.replies.status import LinksJson
from reflectd.config.settings import Port
from reflectd.daemon.api.rpc import Endpoint
from reflectd.daemon.dashboard.server import Dashboard
from reflectd.daemon.lessons.presentation import Presenter
from reflectd.store.days import day_of, iso_day
from reflectd.store.model.strength import steps
from reflectd.store.store import Store
from reflectd.store.usage.strength_cache import Status

MAX_PAGE = 2000
PLOTTED_DAYS = 120

# Nothing that names a file, runs a job or changes a setting.
ALLOWED: set[str] = {
    routes.BROWSE_LESSONS,
    routes.BROWSE_CURVE,
    routes.BULK_RETIRE,
    routes.BULK_RESTORE,
    routes.BULK_MOVE,
    routes.DATA_DOOMED,
    routes.DATA_FORGET,
    routes.DEVICES_INVITE,
    routes.DEVICES_FIND,
    routes.DEVICES_REVOKE,
    routes.ERRORS_LISTING,
    routes.ERRORS_ACKNOWLEDGE,
    routes.IMPACT_SHOW,
    routes.LESSONS_ADD,
    routes.LESSONS_SHOW,
    routes.LESSONS_EDIT,
    routes.LESSONS_RATE,
    routes.MODELS_SPENDING,
    routes.PATCHES_LISTING,
    routes.PATCHES_SHOW,
    routes.PATCHES_GATE,
    routes.PATCHES_APPROVE,
    routes.PATCHES_REJECT,
    routes.PATCHES_ROLLBACK,
    routes.PROJECTS_LISTING,
    routes.REVIEW_QUEUE,
    routes.REVIEW_ANSWER,
    routes.REVIEW_UNDO,
    routes.SHARED_MARK,
    routes.STATS_SHOW,
    routes.STATUS_SHOW,
}


@dataclass(frozen=True)
class UiOperations:
    _dashboard: Dashboard

    def endpoints(self) -> list[Endpoint]:
        return [Endpoint(routes.UI_OPEN, self.open)]

    async def open(self, port: Port = 0) -> LinksJson:
        await self._dashboard.listen(port)
        return self._dashboard.links()


@dataclass(frozen=True)
class BrowseOperations:
    _store: Store
    _presenter: Presenter

    def endpoints(self) -> list[Endpoint]:
        return [Endpoint(routes.BROWSE_LESSONS, self.lessons), Endpoint(routes.BROWSE_CURVE, self.curve)]

    def lessons(
        self,
        text: str = "",
        statuses: tuple[Status, ...] = get_args(Status),
        project: str = "",
        limit: Annotated[int, Meta(ge=1, le=MAX_PAGE)] = 50,
    ) -> PageJson:
        """`project` is an id, "global", or "" for all. `hidden` counts the matches that the filters leave out."""
        owner = None if project in ("", "global") else project
        found = self._store.lessons.ids(statuses, owner, only_global=project == "global")
        hidden = 0
        if text.strip():
            scores = self._store.text.matching_all(text)
            found = sorted(filter(scores.__contains__, found), key=lambda lesson: -scores[lesson])
            hidden = len(scores) - len(found)
        return {
            "total": len(found),
            "hidden": hidden,
            "ids": found[:MAX_PAGE],
            "lessons": self._presenter.lessons(self._store.lessons.many(found[:limit])),
        }

    def curve(self, lesson: str) -> CurveJson:
        """A lesson's strength from its birth to today, with the thresholds."""
        store, today = self._store, day_of(self._store.clock())
        life, policy = store.strengths.life(store.lessons.find(lesson).survivor), store.policy.get()
        days = range(life.born, today, max((today - life.born) // PLOTTED_DAYS, 1))
        return {
            "points": [
                {"day": iso_day(step.day), "strength": step.strength} for step in steps(life, policy, today, days)
            ],
            "base": policy.base_strength,
            "core": policy.core_threshold,
            "archive": policy.archive_threshold,
        }
