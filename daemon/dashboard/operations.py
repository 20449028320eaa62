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
    "data": {"doomed", "forget"},
    "devices": {"invite", "revoke"},
    "errors": {"listing", "acknowledge"},
    "lessons": {"show", "edit", "rate", "restore"},
    "models": {"spending"},
    "patches": {"listing", "show", "gate", "approve", "reject", "rollback"},
    "projects": {"listing"},
    "review": {"queue", "decide"},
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
        """`project` is an id, "global", or "" for all."""
        owner = None if project in ("", "global") else project
        found = self._store.lessons.ids(statuses, owner, only_global=project == "global")
        if text.strip():
            in_scope = set(found)
            # A filter narrows the hits afterwards, so it needs them all.
            wanted = sum(self._store.lessons.counts().values()) if project else MAX_PAGE
            hits = self._store.text.search(text, statuses, wanted)
            by_id = [lesson for lesson in found if len(text) >= 4 and lesson.startswith(text.strip().lower())]
            found = list(dict.fromkeys([*by_id, *(hit.lesson for hit in hits if hit.lesson in in_scope)]))
        return {"total": len(found), "lessons": self._presenter.lessons(self._store.lessons.many(found[:limit]))}

    def curve(self, lesson: str) -> Json:
        """A lesson's strength from its birth to today, with the thresholds."""
        store, today = self._store, day_of(self._store.clock())
        life, policy = store.standings.life(store.lessons.find(lesson).survivor), store.policy.get()
        days = range(life.born, today, max((today - life.born) // PLOTTED_DAYS, 1))
        return {
            "points": [
                {"day": iso_day(step.day), "strength": step.strength} for step in steps(life, policy, today, days)
            ],
            "base": policy.base_strength,
            "core": policy.core_threshold,
            "archive": policy.archive_threshold,
        }
