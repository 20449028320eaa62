"""What a conversation is told, and when: within a budget, and never the same lesson twice until it is compacted."""

from reflectd.daemon.hosts.events import HookContext
from reflectd.daemon.hosts.registry import ADAPTERS
from reflectd.daemon.lessons.delivery import DeliveryService
from reflectd.daemon.lessons.rendering import BODY_CHARS, notes, quoted
from reflectd.daemon.matching.matcher import Match, Matcher
from reflectd.daemon.recall.audience import Audience, Audiences
from reflectd.daemon.recall.opening_notes import OpeningNotes
from reflectd.store.local.deliveries import Delivery, Route
from reflectd.store.model.events import Action
from reflectd.store.store import Store

MATCH_BUDGET = 2500
MAX_REMINDED = 10


class ContextInjector:
    def __init__(self, store: Store, audiences: Audiences, matcher: Matcher, opening: OpeningNotes) -> None:
        self._store = store
        self._audiences = audiences
        self._matcher = matcher
        self._opening = opening
        self._delivery = DeliveryService(store)

    async def start(self, context: HookContext, has_forgotten: bool = False) -> str:
        if has_forgotten:
            self.compacted(context)
        return await self._opening.give(context, await self._audiences.of(context))

    async def prompt(self, context: HookContext, text: str) -> str:
        audience, held = await self._audiences.of(context), self._delivery.in_context(context.conversation)
        match = await self._matcher.match(text, audience.project, exclude=held, is_wanted=audience.needs)
        return notes(await self._give(Route.PROMPT, context, audience, match), self._unjudged(context))

    async def failure(self, context: HookContext, command: str, output: str) -> str:
        audience, held = await self._audiences.of(context), self._delivery.in_context(context.conversation)
        match = await self._matcher.match_failure(command, output, audience.project, held, audience.needs)
        return notes(await self._give(Route.FAILURE, context, audience, match))

    def compacted(self, context: HookContext) -> None:
        with self._store.database.bookkeeping():
            self._store.deliveries.clear_context(context.conversation)

    async def _give(self, route: Route, context: HookContext, audience: Audience, match: Match) -> list[str]:
        scores = {hit.id: hit.score for hit in match.pointers}
        found = await audience.without_outdated(self._store.lessons.many(scores))
        # Asked again: another hook of this conversation may have been answered during the match.
        held, size = self._delivery.in_context(context.conversation), ADAPTERS[context.host].size
        entries: dict[str, str] = {}
        for lesson in (each for each in found if each.id not in held):
            if size(notes([*entries.values(), text := quoted(lesson, BODY_CHARS)])) <= MATCH_BUDGET:
                entries[lesson.id] = text
        given = [Delivery(lesson, scores[lesson]) for lesson in entries]
        self._delivery.record(route, context.conversation, audience.project, given)
        characters = len(notes(list(entries.values())))
        self._store.deliveries.note_recall(match.over_floor, len(entries), match.degraded, characters)
        return list(entries.values())

    def _unjudged(self, context: HookContext) -> list[str]:
        store, read = self._store, list[str]()
        with store.database.bookkeeping():
            read += store.standings.survivors_of(store.deliveries.take_reminders(context.conversation))
        verdicts = {Action.USEFUL, Action.NOT_USEFUL}
        owed = [lesson for lesson in read if not verdicts & store.usage.actions_in(lesson, context.conversation)]
        return owed[:MAX_REMINDED]
