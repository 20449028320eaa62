"""Choosing the notes that a conversation gets at its start, with a prompt, after a failure and in a new folder.

Notes stay within a size budget, and no lesson is given twice until the conversation is compacted.
"""

from collections.abc import Callable, Sequence

from reflectd.daemon.hosts.events import HookContext
from reflectd.daemon.hosts.registry import ADAPTERS
from reflectd.daemon.lessons.delivery import DeliveryService
from reflectd.daemon.lessons.rendering import BODY_CHARS, notes, quoted
from reflectd.daemon.matching.matcher import Match, Matcher, MatchHit
from reflectd.daemon.recall.lesson_filter import LessonFilter, LessonFilterFactory
from reflectd.daemon.recall.opening_notes import OpeningNotes
from reflectd.daemon.text.shell import directories_in
from reflectd.store.local.deliveries import Delivery, Route
from reflectd.store.model.events import Action
from reflectd.store.store import Store

MATCH_BUDGET = 2500
MAX_REMINDED = 10


class ContextInjector:
    def __init__(self, store: Store, filters: LessonFilterFactory, matcher: Matcher, opening: OpeningNotes) -> None:
        self._store = store
        self._filters = filters
        self._matcher = matcher
        self._opening = opening
        self._delivery = DeliveryService(store)

    async def start(self, context: HookContext, has_lost_context: bool = False) -> str:
        if has_lost_context:
            self.compacted(context)
        return await self._opening.give(context, await self._filters.of(context))

    async def prompt(self, context: HookContext, text: str) -> str:
        lesson_filter, held = await self._filters.of(context), self._delivery.in_context(context.conversation)
        match = await self._matcher.match(
            text,
            lesson_filter.project,
            exclude=held,
            is_wanted=lesson_filter.needs,
            outer=lesson_filter.place.superprojects,
        )
        return notes(await self._give(Route.PROMPT, context, lesson_filter, match), self._unjudged(context))

    async def failure(self, context: HookContext, command: str, output: str) -> str:
        lesson_filter = await self._filters.of(context, directories_in(command))
        held, outer = self._delivery.in_context(context.conversation), lesson_filter.place.superprojects
        match = await self._matcher.match_failure(
            command, output, lesson_filter.project, held, lesson_filter.needs, outer
        )
        return notes(await self._give(Route.FAILURE, context, lesson_filter, match))

    async def paths_used(self, context: HookContext, find_paths: Callable[[], Sequence[str]]) -> str:
        """The notes for lessons scoped to a path, when the conversation first works under that path."""
        if not self._store.lessons.any_has_path():
            return ""
        place, held, paths = (
            await self._filters.place(context),
            self._delivery.in_context(context.conversation),
            find_paths(),
        )
        limited = self._store.lessons.limited_to(place.folders_around(paths))
        if not (due := [each for each in limited if place.owns(each) and each.id not in held]):
            return ""
        lesson_filter = await self._filters.of(context, paths)
        hits = [MatchHit(each.id, each.title, None) for each in due if lesson_filter.needs(each)]
        return (
            notes(await self._give(Route.PATH, context, lesson_filter, Match(hits, False, len(hits)))) if hits else ""
        )

    def compacted(self, context: HookContext) -> None:
        with self._store.database.bookkeeping():
            self._store.deliveries.clear_context(context.conversation)

    def lost_opening(self, context: HookContext) -> None:
        with self._store.database.bookkeeping():
            self._store.deliveries.clear_opening(context.conversation)

    async def _give(self, route: Route, context: HookContext, lesson_filter: LessonFilter, match: Match) -> list[str]:
        """Render the matched lessons that fit the budget, and record their delivery."""
        scores = {hit.id: hit.score for hit in match.pointers}
        found = await lesson_filter.without_outdated(self._store.lessons.many(scores))
        # Checked again: another hook of this conversation may have been answered during the match.
        held, size = self._delivery.in_context(context.conversation), ADAPTERS[context.host].size
        entries: dict[str, str] = {}
        for lesson in (each for each in found if each.id not in held):
            if size(notes([*entries.values(), text := quoted(lesson, BODY_CHARS)])) <= MATCH_BUDGET:
                entries[lesson.id] = text
        given = [Delivery(lesson, scores[lesson]) for lesson in entries]
        self._delivery.record(route, context.conversation, lesson_filter.place, given)
        characters = len(notes(list(entries.values())))
        self._store.deliveries.note_recall(match.over_floor, len(entries), match.degraded, characters)
        return list(entries.values())

    def _unjudged(self, context: HookContext) -> list[str]:
        """The lessons that the agent has read but not rated. It is reminded of each only once."""
        store, read = self._store, list[str]()
        with store.database.bookkeeping():
            read += store.strengths.survivors_of(store.deliveries.take_reminders(context.conversation))
        verdicts = {Action.USEFUL, Action.NOT_USEFUL}
        owed = [lesson for lesson in read if not verdicts & store.usage.actions_in(lesson, context.conversation)]
        return owed[:MAX_REMINDED]
