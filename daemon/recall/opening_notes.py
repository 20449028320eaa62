"""The notes that a conversation gets at its start: all lessons that fit, since matching by prompt misses many.

Lessons come in this order: those that the person wrote, pinned or stated; confirmed ones, by strength; the rest, in
rotation; and last those that the guard would show in time anyway. As many as possible get in by their titles, and
bodies fill the space that is left.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from reflectd.daemon.hosts.events import HookContext
from reflectd.daemon.hosts.registry import ADAPTERS
from reflectd.daemon.lessons.delivery import DeliveryService
from reflectd.daemon.lessons.rendering import BODY_CHARS, notes, quoted
from reflectd.daemon.lessons.trigger_index import TriggerIndex
from reflectd.daemon.lessons.workplace import Workplace
from reflectd.daemon.recall.lesson_filter import LessonFilter
from reflectd.daemon.recall.shared_file import SharedFile
from reflectd.store.lessons.queries import Lesson
from reflectd.store.local.deliveries import Route
from reflectd.store.store import Store

# Hosts cut a hook's text at about 10,000, and the notes for a first prompt may come in the same reply.
BUDGET = 5500
MAX_CONSIDERED = 200  # of each kind
LOADED_PER_STEP = 40
MAX_MISSES = 5  # lessons that did not fit, after which the notes count as full

_ABRIDGED = "Some have only their title here; get_lessons has the rest."


class OpeningNotes:
    def __init__(self, store: Store, shared: SharedFile, triggers: TriggerIndex) -> None:
        self._store = store
        self._shared = shared
        self._triggers = triggers
        self._delivery = DeliveryService(store)

    async def give(self, context: HookContext, lesson_filter: LessonFilter) -> str:
        """Choose and render the notes, and record their delivery."""
        store, adapter, project = self._store, ADAPTERS[context.host], lesson_filter.project
        shared = self._shared.members()
        # A subagent may not be given the files that its parent loads.
        is_loaded = shared and not context.is_subagent and self._shared.is_loaded_by(adapter)
        in_file = {each.id for each in shared} if is_loaded else set()
        armed = await self._triggers.armed_learned(project, lesson_filter.allows)
        had = self._delivery.in_context(context.conversation)
        # A conversation that is resumed gets what is new, within what is left of one budget.
        spent = sum(adapter.size(self._brief(each)) + 1 for each in store.lessons.many(had - in_file))
        wanted = filter(lesson_filter.needs, self._in_order(lesson_filter.place, shared, armed, had | in_file))
        chosen = await lesson_filter.without_outdated(self._fitting(wanted, BUDGET - spent, adapter.size))
        had = self._delivery.in_context(context.conversation)
        chosen = [each for each in chosen if each.id not in had]
        text = self._rendered(chosen, BUDGET - spent, adapter.size)
        with store.database.bookkeeping():
            self._delivery.record(Route.SHARED_FILE, context.conversation, lesson_filter.place, sorted(in_file - had))
            self._delivery.record(
                Route.OPENING, context.conversation, lesson_filter.place, [each.id for each in chosen]
            )
            self._delivery.record_armed(lesson_filter.place, armed.difference(each.id for each in chosen))
            store.ranking.note_shown(project, [each.id for each in chosen if each.id not in armed])
            if chosen:
                store.deliveries.note_recall(None, len(chosen), False, len(text))
        return text

    def _in_order(
        self, place: Workplace, shared: list[Lesson], armed: set[str], left_out: set[str]
    ) -> Iterator[Lesson]:
        ranking, owners = self._store.ranking, [place.project, *place.superprojects]
        foreign = [each.id for each in shared if not place.owns(each)]
        first = [lesson for project in owners for lesson in ranking.stated(project, MAX_CONSIDERED)]
        first += [each.id for each in shared if each.content.mark == "pin"]
        learned = [lesson for project in owners for lesson in ranking.confirmed(project, foreign, MAX_CONSIDERED)]
        learned += [lesson for project in owners for lesson in ranking.in_turn(project, MAX_CONSIDERED)]
        order = chain(first, (each for each in learned if each not in armed), learned)
        wanted = [each for each in dict.fromkeys(order) if each not in left_out]
        for start in range(0, len(wanted), LOADED_PER_STEP):
            yield from self._store.lessons.many(wanted[start : start + LOADED_PER_STEP])

    def _fitting(self, lessons: Iterable[Lesson], budget: int, size: Callable[[str], int]) -> list[Lesson]:
        """The lessons whose titles fit the budget."""
        chosen, misses, room = [], 0, budget - size(notes([_ABRIDGED]))
        for lesson in lessons:
            if (needed := size(self._brief(lesson)) + 1) <= room:
                chosen.append(lesson)
                room -= needed
            elif (misses := misses + 1) == MAX_MISSES:
                break
        return chosen

    def _rendered(self, lessons: list[Lesson], budget: int, size: Callable[[str], int]) -> str:
        """The notes for these lessons, with as many of their bodies as fit."""
        if size(whole := notes([quoted(lesson, BODY_CHARS) for lesson in lessons])) <= budget:
            return whole
        entries = list(map(self._brief, lessons))
        room, is_abridged = budget - size(notes([*entries, _ABRIDGED])), False
        for place, lesson in enumerate(lessons):
            fuller = quoted(lesson, BODY_CHARS, name=self._store.lessons.short_id(lesson.id))
            if (needed := size(fuller) - size(entries[place])) <= room:
                entries[place], room = fuller, room - needed
            else:
                is_abridged = True
        return notes([*entries, _ABRIDGED] if is_abridged else entries)

    def _brief(self, lesson: Lesson) -> str:
        return quoted(lesson, 0, name=self._store.lessons.short_id(lesson.id))
