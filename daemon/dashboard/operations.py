"""What only the dashboard asks for, and what it may ask for at all."""

from dataclasses import dataclass
from typing import Annotated, get_args

from msgspec import Meta

from reflectd.config.settings import Port
from reflectd.daemon.dashboard.server import Dashboard
from reflectd.daemon.lessons.presentation import Json, Presenter
from reflectd.store.days import day_of, iso_day
from reflectd.store.model.strength import steps
from reflectd.store.store import Store
from reflectd.store.usage.strength_cache import Status

MAX_PAGE = 2000
PLOTTED_DAYS = 120

# Nothing that names a file, runs a job or changes a setting.
ALLOWED = {
    "browse": {"lessons", "curve"},
    "bulk": {"retire", "restore", "move"},
    "data": {"doomed", "forget"},
    "devices": {"invite", "find", "revoke"},
    "errors": {"listing", "acknowledge"},
    "impact": {"show"},
    "lessons": {"show", "add", "edit", "rate"},
    "models": {"spending"},
    "patches": {"listing", "show", "gate", "approve", "reject", "rollback"},
    "projects": {"listing"},
    "review": {"queue", "answer", "undo"},
    "shared": {"mark"},
    "stats": {"show"},
    "status": {"show"},
}


@dataclass(frozen=True)
class UiOperations:
    _dashboard: Dashboard

    async def open(self, port: Port = 0) -> dict[str, str]:
        await self._dashboard.listen(port)
        return self._dashboard.links()


@dataclass(frozen=True)
class BrowseOperations:
    _store: Store
    _presenter: Presenter

    def lessons(
        self,
        text: str = "",
        statuses: tuple[Status, ...] = get_args(Status),
        project: str = "",
        limit: Annotated[int, Meta(ge=1, le=MAX_PAGE)] = 50,
    ) -> Json:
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

    def curve(self, lesson: str) -> Json:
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
