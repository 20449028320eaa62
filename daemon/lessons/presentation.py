"""Lessons as the JSON that commands, agents and the dashboard all get."""

from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from typing import Any

from reflectd.config.replies.lessons import EditJson, LessonJson, VersionJson
from reflectd.config.replies.usage import StopCountsJson
from reflectd.daemon.lessons.clashes import versions_of
from reflectd.daemon.lessons.shared_tier import SharedTier
from reflectd.daemon.lessons.triggers import command_triggers
from reflectd.daemon.runtime.pacing import in_steps
from reflectd.store.days import iso_time
from reflectd.store.lessons.queries import Lesson, Lessons
from reflectd.store.local.stops import StopCounts
from reflectd.store.log.projects import Projects

PRESENTED_PER_STEP = 100


class Presenter:
    """Adds what a lesson's own row lacks: the names of its project and devices, and whether it is shared."""

    def __init__(
        self, lessons: Lessons, projects: Projects, device_names: Callable[[], Mapping[str, str]], shared: SharedTier
    ) -> None:
        self._shared = shared
        self._lessons = lessons
        self._projects = projects
        self._device_names = device_names

    def lesson(self, lesson: Lesson | str) -> LessonJson:
        return self.lessons([self._lessons.find(lesson) if isinstance(lesson, str) else lesson])[0]

    def lessons(self, lessons: Iterable[Lesson]) -> list[LessonJson]:
        lessons = list(lessons)
        projects = filter(None, {lesson.project for lesson in lessons})
        names = {project: self._projects.name(project) for project in projects}
        shared = self._shared.current().ids
        return [_lesson(lesson, names.get(lesson.project or ""), lesson.id in shared) for lesson in lessons]

    async def in_parts(self, lessons: Sequence[str]) -> AsyncIterator[list[LessonJson]]:
        """Any number of lessons by id, a few at a time so that other requests get their turn."""
        async for step in in_steps(lessons, PRESENTED_PER_STEP):
            if part := self.lessons(self._lessons.many(step)):
                yield part

    def device(self, device: str) -> str:
        """The name of the device whose id starts so."""
        names = self._device_names()
        return next((name for key, name in names.items() if device and key.startswith(device)), device[:8])

    def clashes(self, lesson: Lesson) -> dict[str, list[VersionJson]]:
        """For each field, what each machine wrote. `version` is the same for all of one machine's fields."""
        found: dict[str, list[VersionJson]] = {name: [] for name in lesson.content.clashes}
        for number, machine in enumerate(versions_of(lesson), 1):
            for name, each in machine.fields.items():
                text, device = self._readable(name, each.text), self.device(each.device)
                found[name].append({"text": text, "version": number, "device": device, "at": iso_time(each.at)})
        return found

    def _readable(self, field: str, value: str) -> str:
        if field != "project":
            return value
        return self._projects.name(self._projects.canonical(value)) if value else "global"

    def history(self, lesson: str) -> list[EditJson]:
        inits, edits = self._lessons.history(lesson)
        entries = [
            (init.created, init.device, "created", {"title": init.draft.title, "body": init.draft.body})
            for init in inits
        ] + [
            (edit.at, edit.device, "undone" if edit.undoes else "edited", dict[str, Any](edit.values)) for edit in edits
        ]
        return [
            {
                "at": iso_time(at),
                "device": self.device(device),
                "action": action,
                "values": values,
                "names": self._names(values),
            }
            for at, device, action, values in sorted(entries, key=lambda entry: entry[0])
        ]

    def _names(self, values: Mapping[str, Any]) -> dict[str, str]:
        """What the ids among these values stand for."""
        targets = {key: self._lessons.get(values[key]) for key in ("merged_into", "superseded_by") if values.get(key)}
        titles = {key: lesson.title for key, lesson in targets.items() if lesson}
        return titles | ({"project": self._readable("project", values["project"])} if "project" in values else {})


def stop_counts_json(counts: StopCounts) -> StopCountsJson:
    return {"stopped": counts.stopped, "heeded": counts.heeded, "overridden": counts.overridden}


def _lesson(lesson: Lesson, project_name: str | None, is_shared: bool) -> LessonJson:
    content, only = lesson.content, lesson.only
    return {
        "id": lesson.id,
        "title": content.title,
        "body": content.body,
        "project": project_name,
        "project_id": lesson.project,
        "category": content.category,
        "tags": content.tags,
        "stops": [each.text for each in command_triggers(lesson) if each.is_command],
        "only": {"machine": only.machine or None, "os": only.os or None, "path": only.path or None},
        "local": lesson.is_local,
        "strength": lesson.strength,
        "shared": is_shared,
        "status": lesson.status,
        "created_at": iso_time(content.created),
        "importance": content.importance,
        "pinned": content.mark == "pin",
        "dropped": content.mark == "drop",
        "merged_into": lesson.survivor if lesson.survivor != lesson.id else None,
        "superseded_by": lesson.superseded_by,
        "entities": content.entities,
        "relations": content.relations,
        "provenance": {
            "method": content.method,
            "confidence": content.confidence,
            "sources": [
                {
                    "type": each.type,
                    "id": each.id,
                    "quote": each.quote,
                    "device": each.device,
                    "at": iso_time(each.at),
                    "host": each.host or None,
                }
                for each in content.sources
            ],
        },
    }
