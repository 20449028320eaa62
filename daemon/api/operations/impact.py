"""What the lessons have been seen to do, and turning them off for a while."""

import asyncio
from collections.abc import Collection
from contextlib import closing
from dataclasses import asdict, dataclass
from typing import Annotated

import msgspec
from msgspec import Meta

from reflectd.daemon.lessons.presentation import Json
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.recurrence.failures import FailureSeen, title_of
from reflectd.daemon.runtime.jobs import Jobs
from reflectd.daemon.runtime.pause import Pause
from reflectd.store.days import DAY, day_of, iso_day
from reflectd.store.db.database import Database
from reflectd.store.lessons.queries import Lesson
from reflectd.store.store import Store
from reflectd.store.usage.impact import Repeat, count_impact

MAX_PAUSE_S = 10 * 365 * DAY


@dataclass(frozen=True)
class ImpactOperations:
    _store: Store
    _lookup: ProjectLookup

    async def show(
        self, days: Annotated[int, Meta(ge=1)] | None = None, project: str | None = None, cwd: str = ""
    ) -> Json:
        store, owner = self._store, await self._lookup.resolve(project, cwd) if project else None
        since = max(day_of(store.clock()) - days + 1, 0) * DAY if days else 0
        with closing(Database.open_reader(store.database.path)) as reader:
            found = await asyncio.to_thread(
                count_impact, reader, since, store.projects.spellings(owner) if owner else None
            )
        named = {*found.lessons, *(each.lesson for each in found.repeats if each.lesson)}
        lessons = {lesson.id: lesson for lesson in store.lessons.many(named)}
        effects = [
            {"id": name, "title": lessons[name].title, **asdict(effect)}
            for name, effect in found.lessons.items()
            if name in lessons
        ]
        found.repeats = [each for each in found.repeats if each.sighting or each.lesson in lessons]
        repeated, stopped = found.repeated_by_day, found.stopped_by_day
        return found.stops._asdict() | {
            "days": days,
            "by_day": [
                {"day": iso_day(day), "repeated": repeated[day], "stopped": stopped.get(day, 0)}
                for day in sorted({*repeated, *stopped})
            ],
            "repeats": [self._repeat(each, lessons.get(each.lesson or "")) for each in found.repeats],
            "lessons": sorted(
                effects, key=lambda each: (-each["stopped"], -each["recurred"], -each["delivered"], each["id"])
            ),
        }

    def _repeat(self, repeat: Repeat, lesson: Lesson | None) -> Json:
        shown: Json = {
            "conversations": repeat.conversations,
            "lesson": lesson.id if lesson and lesson.is_live else None,
            "proposal": lesson.id if lesson and lesson.status == "proposed" else None,
            "retired": lesson.id if lesson and not lesson.is_live and lesson.status != "proposed" else None,
            "first_day": iso_day(repeat.days[0]),
            "last_day": iso_day(repeat.days[-1]),
        }
        projects = self._store.projects
        project = lesson.project if lesson else repeat.project and projects.canonical(repeat.project)
        shown |= {"project": projects.name(project) if project else None, "project_id": project or None}
        if lesson:
            return {"what": lesson.title, **shown, "example": None}
        seen = msgspec.json.decode(repeat.sighting or "", type=FailureSeen)
        return {"what": title_of(seen), **shown, "example": {"command": seen.command, "error": seen.error}}


@dataclass(frozen=True)
class PauseOperations:
    _pause: Pause
    _jobs: Jobs
    _reading_jobs: Collection[str]

    async def begin(self, seconds: Annotated[float, Meta(gt=0, le=MAX_PAUSE_S)] | None = None) -> Json:
        self._pause.begin(seconds)
        await self._jobs.cancel(self._reading_jobs)
        return self._pause.describe()

    def end(self) -> Json:
        self._pause.end()
        return self._pause.describe()
