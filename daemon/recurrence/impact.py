"""The report behind `reflectd impact`: which commands were stopped, and which mistakes were repeated."""

import asyncio
from contextlib import closing

import msgspec

from reflectd.config.replies.usage import EffectJson, FailureJson, ImpactJson, RepeatJson
from reflectd.daemon.lessons.presentation import stop_counts_json
from reflectd.daemon.recurrence.failures import title_of
from reflectd.daemon.recurrence.sightings import FailureDetail
from reflectd.store.days import DAY, day_of, iso_day
from reflectd.store.db.database import Database
from reflectd.store.lessons.queries import Lesson
from reflectd.store.log.projects import Projects
from reflectd.store.store import Store
from reflectd.store.usage.impact import Effect, Repeat, count_impact


async def impact_report(store: Store, days: int | None, project: str | None) -> ImpactJson:
    """For the last `days` days and one project. None sets no limit."""
    since = max(day_of(store.clock()) - days + 1, 0) * DAY if days else 0
    spellings = store.projects.spellings(project) if project else None
    with closing(Database.open_reader(store.database.path)) as reader:
        found = await asyncio.to_thread(count_impact, reader, since, spellings)
    named = {*found.lessons, *(each.lesson for each in found.repeats if each.lesson)}
    lessons = {lesson.id: lesson for lesson in store.lessons.many(named)}
    effects = [_effect(lessons[name], effect) for name, effect in found.lessons.items() if name in lessons]
    effects.sort(key=lambda each: (-each["stopped"], -each["recurred"], -each["delivered"], each["id"]))
    # The repeats of a lesson that has been erased count nowhere.
    found.repeats = [each for each in found.repeats if each.sighting or each.lesson in lessons]
    repeated, stopped = found.repeated_by_day, found.stopped_by_day
    return {
        **stop_counts_json(found.stops),
        "days": days,
        "by_day": [
            {"day": iso_day(day), "repeated": repeated[day], "stopped": stopped.get(day, 0)}
            for day in sorted({*repeated, *stopped})
        ],
        "repeats": [_repeat(each, lessons.get(each.lesson or ""), store.projects) for each in found.repeats],
        "lessons": effects,
    }


def _effect(lesson: Lesson, effect: Effect) -> EffectJson:
    return {
        "id": lesson.id,
        "title": lesson.title,
        "delivered": effect.delivered,
        "stopped": effect.stopped,
        "heeded": effect.heeded,
        "recurred": effect.recurred,
    }


def _repeat(repeat: Repeat, lesson: Lesson | None, projects: Projects) -> RepeatJson:
    example: FailureJson | None = None
    if lesson:
        what, project = lesson.title, lesson.project
    else:
        seen = msgspec.json.decode(repeat.sighting or "", type=FailureDetail)
        what, project = title_of(seen), repeat.project and projects.canonical(repeat.project)
        example = {"command": seen.command, "error": seen.error}
    return {
        "what": what,
        "conversations": repeat.conversations,
        "lesson": lesson.id if lesson and lesson.is_live else None,
        "proposal": lesson.id if lesson and lesson.status == "proposed" else None,
        "retired": lesson.id if lesson and not lesson.is_live and lesson.status != "proposed" else None,
        "first_day": iso_day(repeat.days[0]),
        "last_day": iso_day(repeat.days[-1]),
        "project": projects.name(project) if project else None,
        "project_id": project or None,
        "example": example,
    }
