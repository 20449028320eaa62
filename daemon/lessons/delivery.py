"""Recording which lessons each conversation was given, and by which route."""

from collections.abc import Iterable, Sequence

from reflectd.daemon.lessons.workplace import Workplace
from reflectd.store.local.deliveries import Delivery, Route
from reflectd.store.model.events import Action
from reflectd.store.store import Store


class DeliveryService:
    def __init__(self, store: Store) -> None:
        self._store = store

    def record(self, route: Route, conversation: str | None, place: Workplace, given: Sequence[Delivery | str]) -> int:
        """Record a delivery, and return how many of its lessons count as a new use.

        A store that cannot be written is no error, so that the agent still gets the lessons.
        """
        store, is_read, counted = self._store, route is Route.TOOL, 0
        project = None if place.is_excluded else place.project
        deliveries = [Delivery(each) if isinstance(each, str) else each for each in given]
        uses = [(each.lesson, Action.RETRIEVE if is_read else Action.INJECT) for each in deliveries]
        with store.database.bookkeeping():
            if route in (Route.OPENING, Route.PROMPT, Route.FAILURE) and not place.is_excluded:
                store.usage.mark_active(project)
            if route is not Route.LEARNED and not place.is_excluded:
                counted = store.usage.record(uses, conversation, project)
            if conversation:
                store.deliveries.add(conversation, [each.lesson for each in deliveries], read=is_read)
                store.deliveries.log(route, conversation, project, deliveries)
        return counted

    def record_armed(self, place: Workplace, lessons: Iterable[str]) -> None:
        """Count lessons with an armed trigger as used today, so that they do not decay."""
        if not place.is_excluded:
            with self._store.database.bookkeeping():
                self._store.usage.record([(lesson, Action.INJECT) for lesson in lessons], None, place.project)

    def in_context(self, conversation: str) -> set[str]:
        """The ids of the lessons that the conversation already has, and of those into which they were merged."""
        held = self._store.deliveries.in_context(conversation)
        return held | set(self._store.strengths.survivors_of(held))
