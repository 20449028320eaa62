"""The guard: before a command runs, stop it once if a lesson warns against it.

It never rewrites or approves a command, and running the same command again goes through.
"""

from collections import OrderedDict
from collections.abc import Mapping

from reflectd.config.settings import GuardMode
from reflectd.daemon.history.conversation import Turn
from reflectd.daemon.hosts.events import HookContext, Reply
from reflectd.daemon.lessons import outcomes
from reflectd.daemon.lessons.arming import arming_status
from reflectd.daemon.lessons.delivery import DeliveryService
from reflectd.daemon.lessons.rendering import stop_reason, warning
from reflectd.daemon.lessons.trigger_index import TriggerIndex
from reflectd.daemon.lessons.triggers import CommandTrigger
from reflectd.daemon.lessons.workplace import Workplace
from reflectd.daemon.recall.lesson_filter import LessonFilterFactory
from reflectd.daemon.recurrence.command_uses import may_hide_failure, use_of
from reflectd.daemon.text.command_patterns import Call, calls_in
from reflectd.daemon.text.failures import diagnose, failed
from reflectd.daemon.text.shell import directories_in
from reflectd.store.lessons.queries import Lesson
from reflectd.store.local.deliveries import Delivery, Route
from reflectd.store.local.stops import Stop
from reflectd.store.store import Store

MAX_LESSONS = 3  # in one reason
REMEMBERED = 256


class Guard:
    def __init__(self, store: Store, filters: LessonFilterFactory, index: TriggerIndex, mode: GuardMode) -> None:
        self._store = store
        self._filters = filters
        self._index = index
        self._mode = mode
        self._delivery = DeliveryService(store)
        self._latest: OrderedDict[str, float] = OrderedDict()  # when each conversation was last stopped

    async def check(self, context: HookContext, command: str) -> Reply:
        """The reply to a command that is about to run: nothing, a warning or a stop."""
        if self._mode == "off":
            return Reply()
        store, calls = self._store, calls_in(command)
        outcomes.observe(store, context.conversation, calls)
        if not (matched := self._unannounced(context, await self._index.matching(calls))):
            return Reply()
        place = await self._filters.place(context)
        armed = [each for each in matched if self._is_armed(each, place)]
        if not armed:
            return Reply()
        lesson_filter = await self._filters.of(context, directories_in(command))
        named = dict.fromkeys(each.lesson for each in armed)
        lessons = await lesson_filter.without_outdated(list(filter(lesson_filter.allows, store.lessons.many(named))))
        # Checked again after the awaits, since the agent may have started two commands at once.
        allowed = {lesson.id for lesson in lessons}
        due = self._unannounced(context, {each: matched[each] for each in armed if each.lesson in allowed})
        lessons = sorted(
            (each for each in lessons if any(trigger.lesson == each.id for trigger in due)), key=_precedence
        )
        if not lessons:
            return Reply()
        stops = self._mode == "stop"
        now, shown = store.clock(), lessons[:MAX_LESSONS]
        with store.database.bookkeeping() as attempt:
            given = [Delivery(each.lesson, trigger=each.text) for each in due]
            self._delivery.record(Route.STOP if stops else Route.WARNING, context.conversation, place, given)
            for trigger, call in due.items() if stops else ():
                stop = Stop(trigger.lesson, trigger.text, outcomes.name_of(call, calls), now)
                store.stops.add(context.conversation, "" if place.is_excluded else place.project or "", stop)
        # A stop that is not on record would be repeated, and the command could never go through.
        if attempt.was_skipped or not stops:
            return Reply(warning(shown))
        self._latest[context.conversation] = now
        if len(self._latest) > REMEMBERED:
            self._latest.popitem(last=False)
        return Reply(stop_reason(shown), stops=True)

    def take_back(self, context: HookContext) -> None:
        """Delete the record of the latest stop. The hook had timed out, so the command ran anyway."""
        if at := self._latest.pop(context.conversation, None):
            with self._store.database.bookkeeping():
                self._store.stops.remove(context.conversation, at)
                self._store.deliveries.unlog(Route.STOP, context.conversation, at)

    async def note_result(self, context: HookContext, turn: Turn) -> None:
        """Record how a command fared if any trigger matches it, armed or not."""
        store, matched = self._store, await self._index.matching(calls_in(turn.text))
        failure = diagnose(turn.redacted_text, turn.redacted_output) if matched and failed(turn) else None
        if not matched or (failure is None and (failed(turn) or may_hide_failure(turn.text))):
            return
        place = await self._filters.place(context)
        if place.is_excluded or not any(self._holds(each.lesson, place) for each in matched):
            return
        with store.database.bookkeeping():
            for call in set(matched.values()):
                wanted = {
                    feature for each in matched if each.pattern.matches(call) for feature in each.pattern.required
                }
                if use := use_of(call, failure, store.clock(), wanted):
                    store.command_uses.add(place.project or "", context.conversation, [use], is_live=True)
            for lesson in {each.lesson for each in matched if failure and each.signature == failure.signature}:
                store.stops.note_recurrence(context.conversation, lesson)

    def _unannounced(self, context: HookContext, matched: Mapping[CommandTrigger, Call]) -> dict[CommandTrigger, Call]:
        """The matches about which this conversation has not yet been stopped or warned."""
        if not matched:
            return {}
        stops = self._store.stops.made_in(context.conversation)
        told = self._store.deliveries.triggered(context.conversation) | {(each.lesson, each.trigger) for each in stops}
        # The same command goes through even if its trigger has been edited meanwhile.
        told |= {(each.lesson, each.command) for each in stops}
        return {
            each: call
            for each, call in matched.items()
            if told.isdisjoint([(each.lesson, each.text), (each.lesson, call.name)])
        }

    def _holds(self, lesson: str, place: Workplace) -> bool:
        return any(place.owns(each) and place.suits(each.only) for each in self._store.lessons.many([lesson]))

    def _is_armed(self, trigger: CommandTrigger, place: Workplace) -> bool:
        lesson = self._store.lessons.get(trigger.lesson) if self._holds(trigger.lesson, place) else None
        return bool(lesson and lesson.is_live and arming_status(self._store, trigger, lesson, place.project).is_armed)


def _precedence(lesson: Lesson) -> tuple[bool, float, str]:
    return not lesson.content.is_stated, -lesson.strength, lesson.id
