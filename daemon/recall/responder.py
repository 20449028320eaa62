"""Dispatching each hook event to the injector, the live learner and the guard, and combining their replies."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from reflectd.daemon.history.conversation import Turn
from reflectd.daemon.hosts import events
from reflectd.daemon.hosts.events import Event, HookContext, Reply
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.recall.callers import Callers
from reflectd.daemon.recall.guard import Guard
from reflectd.daemon.recall.injection import ContextInjector
from reflectd.daemon.recall.live_learning import LiveLearner
from reflectd.daemon.recall.outbox import joined
from reflectd.daemon.runtime.pause import Pause
from reflectd.daemon.text.failures import failed, stopping_lessons
from reflectd.daemon.text.shell import paths_in


@dataclass(frozen=True)
class Responder:
    _lookup: ProjectLookup
    _injector: ContextInjector
    _learner: LiveLearner
    _guard: Guard
    _callers: Callers
    _pause: Pause
    _excluded_agents: Collection[str]
    _queue_for_reading: Callable[[str, str], None]

    @property
    def is_paused(self) -> bool:
        return self._pause.is_on

    def take_back_stop(self, context: HookContext) -> None:
        self._guard.take_back(context)

    async def respond(self, context: HookContext, event: Event | None) -> Reply:
        context = await self._lookup.continued(context, self._callers.latest(context.conversation))
        self._callers.note(context)
        if context.agent in self._excluded_agents:
            self._callers.note_worker(context.conversation)
        if isinstance(event, events.ToolCalled):
            self._callers.announce(context.conversation, context.directory, event.call_id)
        if self._callers.is_worker(context.conversation):
            return Reply()
        match event:
            case events.SessionStarted(has_lost_context, has_lost_opening):
                if has_lost_opening:
                    self._injector.lost_opening(context)
                return Reply(await self._injector.start(context, has_lost_context))
            case events.PromptSubmitted(words):
                # Learning comes first, so that a lesson which this prompt supersedes is not given for it.
                learned = await self._learner.prompt(context, words)
                return joined(Reply(await self._injector.prompt(context, words)), learned)
            case events.CommandStarting(command):
                return await self._guard.check(context, command)
            case events.CommandFinished(turn) if not stopping_lessons(turn):
                return Reply(await self._after(context, turn))
            case events.FilesUsed(paths):
                return Reply(await self._injector.paths_used(context, lambda: paths))
            case events.Compacted():
                self._injector.compacted(context)
                self._queue_for_reading(context.conversation, context.transcript)
            case events.SessionEnded():
                self._queue_for_reading(context.conversation, context.transcript)
        return Reply()

    async def _after(self, context: HookContext, turn: Turn) -> str:
        await self._guard.note_result(context, turn)
        request = await self._learner.command(context, turn)
        said = await self._injector.failure(context, turn.text, turn.output) if failed(turn) else request
        return joined(Reply(said), Reply(await self._injector.paths_used(context, lambda: paths_in(turn.text)))).notes
