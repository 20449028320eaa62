"""An in-memory index of all lessons' triggers, so that a command is tested against only the few that may match."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from reflectd.daemon.lessons.arming import arming_status
from reflectd.daemon.lessons.triggers import CommandTrigger, Origin, command_triggers
from reflectd.daemon.runtime.pacing import Pace, in_steps
from reflectd.daemon.text.command_patterns import Call
from reflectd.store.days import day_of
from reflectd.store.lessons.queries import Lesson
from reflectd.store.log.records import Kind, Record
from reflectd.store.store import Store

INDEXED_PER_STEP = 25
# How many lessons with learned triggers are checked for being armed when a conversation starts. The rest take turns.
JUDGED_AT_START = 60


class TriggerIndex:
    """May return triggers of deleted, retired or other projects' lessons. Callers check that after a match."""

    def __init__(self, store: Store, is_enabled: bool) -> None:
        self._store = store
        self._is_enabled = is_enabled
        self._by_key: defaultdict[str, set[CommandTrigger]] = defaultdict(set)
        self._by_lesson: dict[str, list[CommandTrigger]] = {}
        self._learned: dict[str, str | None] = {}  # the project of each lesson that has a learned trigger
        self._judged: dict[tuple[str | None, str], tuple[int, bool]] = {}  # on which day, and whether it was armed
        self._changed = set(store.lessons.with_possible_triggers())
        self._refreshing = asyncio.Lock()
        store.logs.subscribe(self._mark_changed)

    def _mark_changed(self, records: Sequence[Record], _origin: object) -> None:
        self._changed.update(each.header.document.hex() for each in records if each.header.kind == Kind.LESSON)

    async def refresh(self) -> None:
        async with self._refreshing:
            async for step in in_steps(list(self._changed), INDEXED_PER_STEP):
                self._changed.difference_update(step)
                for lesson in self._store.lessons.many(step):
                    self._index_lesson(lesson)

    def _index_lesson(self, lesson: Lesson) -> None:
        for old in self._by_lesson.pop(lesson.id, ()):
            self._by_key[old.pattern.key].discard(old)
        self._learned.pop(lesson.id, None)
        for trigger in command_triggers(lesson):
            self._by_lesson.setdefault(lesson.id, []).append(trigger)
            self._by_key[trigger.pattern.key].add(trigger)
            if trigger.origin in (Origin.LEARNED, Origin.SUGGESTED):
                self._learned[lesson.id] = lesson.project

    async def matching(self, calls: Iterable[Call]) -> dict[CommandTrigger, Call]:
        if self._changed:
            await self.refresh()
        return {
            trigger: call
            for call in calls
            for feature in call.features
            for trigger in self._by_key.get(feature, ())
            if trigger.pattern.matches(call)
        }

    async def armed_learned(self, project: str | None, allows: Callable[[Lesson], bool]) -> set[str]:
        """The project's lessons with a learned trigger that has been found to be armed today."""
        if not self._is_enabled:
            return set()
        await self.refresh()
        store, today, pace = self._store, day_of(self._store.clock()), Pace()
        owners = {None, *store.projects.spellings(project)} if project else {None}
        lessons = [lesson for lesson, owner in self._learned.items() if owner in owners]
        lessons.sort(key=lambda lesson: self._judged.get((project, lesson), (0, False))[0])
        for lesson in store.lessons.many(lessons[:JUDGED_AT_START]):
            triggers = self._by_lesson.get(lesson.id, ()) if allows(lesson) else ()
            self._judged[project, lesson.id] = (
                today,
                any(arming_status(store, each, lesson, project).is_armed for each in triggers),
            )
            await pace.yield_to_requests()
        return {lesson for lesson in lessons if self._judged.get((project, lesson)) == (today, True)}
