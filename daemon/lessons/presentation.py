"""Lessons as the JSON that commands, agents and the dashboard all get."""

from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from typing import Any

from reflectd.daemon.lessons.clashes import versions_of
from reflectd.daemon.lessons.shared_tier import SharedTier
from reflectd.daemon.lessons.triggers import command_triggers
from reflectd.daemon.runtime.pacing import in_steps
from reflectd.store.days import iso_time
from reflectd.store.lessons.queries import Lesson
from reflectd.store.store import Store

Json = dict[str, Any]

PRESENTED_PER_STEP = 100


class Presenter:
    def __init__(self, store: Store, device_names: Callable[[], Mapping[str, str]], shared: SharedTier) -> None:
        self._shared = shared
        self._store = store
        self._device_names = device_names

    def lesson(self, lesson: Lesson | str) -> Json:
        return self.lessons([self._store.lessons.find(lesson) if isinstance(lesson, str) else lesson])[0]

    def lessons(self, lessons: Iterable[Lesson]) -> list[Json]:
        lessons = list(lessons)
        projects = filter(None, {lesson.project for lesson in lessons})
        names = {project: self._store.projects.name(project) for project in projects}
        shared = self._shared.current().ids
        return [_lesson(lesson, names.get(lesson.project or ""), lesson.id in shared) for lesson in lessons]

    async def in_parts(self, lessons: Sequence[str]) -> AsyncIterator[list[Json]]:
        """Any number of lessons by id, a few at a time so that other requests get their turn."""
        async for step in in_steps(lessons, PRESENTED_PER_STEP):
            if part := self.lessons(self._store.lessons.many(step)):
                yield part

    def device(self, device: str) -> str:
        """The name of the device whose id starts so."""
        names = self._device_names()
        return next((name for key, name in names.items() if device and key.startswith(device)), device[:8])

    def clashes(self, lesson: Lesson) -> Json:
        """For each field, what each machine wrote. `version` is the same for all of one machine's fields."""
        found: dict[str, list[Json]] = {name: [] for name in lesson.content.clashes}
        for number, machine in enumerate(versions_of(lesson), 1):
            for name, each in machine.fields.items():
                origin = {"version": number, "device": self.device(each.device), "at": iso_time(each.at)}
                found[name].append({"text": self._readable(name, each.text), **origin})
        return found

    def _readable(self, field: str, value: Any) -> Any:
        if field != "project":
            return value
        return self._store.projects.name(self._store.projects.canonical(value)) if value else "global"

    def history(self, lesson: str) -> list[Json]:
        inits, edits = self._store.lessons.history(lesson)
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

    def _names(self, values: Json) -> Json:
        """What the ids among these values stand for."""
        pointers = {
            key: self._store.lessons.get(values[key]) for key in ("merged_into", "superseded_by") if values.get(key)
        }
        titles = {key: lesson.title for key, lesson in pointers.items() if lesson}
        return titles | ({"project": self._readable("project", values["project"])} if "project" in values else {})


def _lesson(lesson: Lesson, project_name: str | None, is_shared: bool) -> Json:
    content = lesson.content
    return {
        "id": lesson.id,
        "title": content.title,
        "body": content.body,
        "project": project_name,
        "project_id": lesson.project,
        "category": content.category,
        "tags": content.tags,
        "stops": [each.text for each in command_triggers(lesson) if each.is_command],
        "only": {part: value or None for part, value in lesson.only._asdict().items()},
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
