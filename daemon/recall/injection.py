"""What a conversation is told, and when: within a budget, and never the same lesson twice until it is compacted."""

from collections import deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from reflectd.daemon.lessons.project_scope import Scopes
from reflectd.daemon.lessons.rendering import notes, quoted
from reflectd.daemon.matching.matcher import Match, Matcher
from reflectd.daemon.recall.callers import REMEMBERED, Callers
from reflectd.daemon.recall.shared_file import SharedFile
from reflectd.store.model.events import Action
from reflectd.store.store import Store
from reflectd.store.usage.strength_cache import LIVE

STRONGEST_OF_PROJECT = 5
STRONGEST_GLOBAL = 3
# Hosts cut injected text at about 10,000 characters, and OpenCode gets both blocks at once.
START_CHARS = 5500
MATCH_CHARS = 2500
BODY_CHARS = 400
MAX_REMINDED = 10


@dataclass(frozen=True)
class HookContext:
    host: str
    conversation: str
    directory: str
    agent: str = ""
    transcript: str = ""
    project: str = ""  # overrides the directory


class ContextInjector:
    def __init__(
        self,
        store: Store,
        scopes: Scopes,
        matcher: Matcher,
        shared: SharedFile,
        callers: Callers,
        excluded_agents: Collection[str],
        queue_for_reading: Callable[[str, str], None],
    ) -> None:
        self._store = store
        self._scopes = scopes
        self._matcher = matcher
        self._shared = shared
        self._callers = callers
        self._excluded_agents = excluded_agents
        self._queue_for_reading = queue_for_reading
        self._started: deque[str] = deque(maxlen=REMEMBERED)

    async def start(self, visit: HookContext, after_compaction: bool = False) -> str:
        if self._is_worker(visit):
            return ""
        project, hidden = await self._project(visit), await self._scopes.hidden()
        if after_compaction:
            with self._store.database.bookkeeping():
                self._store.deliveries.clear_context(visit.conversation)
        return notes(self._opening(visit, project, hidden))

    async def prompt(self, visit: HookContext, text: str) -> str:
        if self._is_worker(visit):
            return ""
        project, hidden = await self._project(visit), await self._scopes.hidden()
        match = await self._matcher.match(text, project, exclude=self._held(visit))
        entries: list[str] = []
        unjudged: list[str] = []
        with self._store.database.bookkeeping():
            entries = self._matched(visit, project, match)
            # OpenCode has no event for a start: the plugin sends one, which the daemon may have been down for.
            if visit.host == "opencode" and visit.conversation not in self._started:
                entries += self._opening(visit, project, hidden)
            unjudged = self._unjudged(visit)
        return notes(entries, unjudged)

    async def failure(self, visit: HookContext, command: str, output: str) -> str:
        if self._is_worker(visit):
            return ""
        project = await self._project(visit)
        match = await self._matcher.match_failure(command, output, project, self._held(visit))
        return notes(self._matched(visit, project, match))

    def compacted(self, visit: HookContext) -> None:
        self._store.deliveries.clear_context(visit.conversation)
        if visit.conversation in self._started:
            self._started.remove(visit.conversation)
        self.ended(visit)

    def ended(self, visit: HookContext) -> None:
        if not self._is_worker(visit):
            self._queue_for_reading(visit.conversation, visit.transcript)

    async def announce_call(self, visit: HookContext, call_id: str = "") -> None:
        self._note_worker(visit)
        self._callers.announce(visit.conversation, visit.directory, call_id)

    def _note_worker(self, visit: HookContext) -> None:
        if visit.agent in self._excluded_agents:
            self._callers.note_worker(visit.conversation)

    def _is_worker(self, visit: HookContext) -> bool:
        self._note_worker(visit)
        return self._callers.is_worker(visit.conversation)

    async def _project(self, visit: HookContext) -> str | None:
        if visit.project:
            return await self._scopes.reported(visit.project)
        return await self._scopes.working_in(visit.directory)

    def _held(self, visit: HookContext) -> set[str]:
        """What the conversation has in its context, under the ids that those lessons go by now."""
        held = self._store.deliveries.in_context(visit.conversation)
        return held | set(self._store.standings.survivors_of(held))

    def _opening(self, visit: HookContext, project: str | None, hidden: Collection[str]) -> list[str]:
        lessons, held = self._store.lessons, self._held(visit)
        if visit.conversation not in self._started:
            self._started.append(visit.conversation)
        shared = [each for each in self._shared.members() if each.id not in held]
        in_file = [each.id for each in shared] if shared and self._shared.is_loaded_by(visit.host) else []
        strongest = lessons.ids(LIVE, project, limit=STRONGEST_OF_PROJECT) if project and project not in hidden else []
        strongest += lessons.ids(LIVE, only_global=True, limit=STRONGEST_GLOBAL)
        entries = {each.id: self._shared.entry(each) for each in shared if each.project not in hidden}
        entries |= {each.id: quoted(each, BODY_CHARS) for each in lessons.many(strongest)}
        chosen = _within(START_CHARS, {key: text for key, text in entries.items() if key not in {*held, *in_file}})
        with self._store.database.bookkeeping():
            self._record(visit, project, [*in_file, *chosen])
            if chosen:
                self._store.deliveries.note_recall(None, len(chosen), False, len(notes(list(chosen.values()))))
        return list(chosen.values())

    def _matched(self, visit: HookContext, project: str | None, match: Match) -> list[str]:
        # Asked again: another hook of this conversation may have been answered during the match.
        held = self._held(visit)
        found = self._store.lessons.many(pointer.id for pointer in match.pointers if pointer.id not in held)
        chosen = _within(MATCH_CHARS, {lesson.id: quoted(lesson, BODY_CHARS) for lesson in found})
        entries = list(chosen.values())
        with self._store.database.bookkeeping():
            self._record(visit, project, list(chosen))
            self._store.deliveries.note_recall(match.over_floor, len(chosen), match.degraded, len(notes(entries)))
        return entries

    def _record(self, visit: HookContext, project: str | None, lessons: Sequence[str]) -> None:
        self._store.usage.mark_active(project)
        self._store.usage.record([(lesson, Action.INJECT) for lesson in lessons], visit.conversation, project)
        if visit.conversation:
            self._store.deliveries.add(visit.conversation, lessons)

    def _unjudged(self, visit: HookContext) -> list[str]:
        read = self._store.standings.survivors_of(self._store.deliveries.take_reminders(visit.conversation))
        verdicts = {Action.USEFUL, Action.NOT_USEFUL}
        owed = [lesson for lesson in read if not verdicts & self._store.usage.actions_in(lesson, visit.conversation)]
        return owed[:MAX_REMINDED]


def _within(budget: int, entries: dict[str, str]) -> dict[str, str]:
    chosen = {}
    budget -= len(notes([""]))
    for lesson, text in entries.items():
        if len(text) < budget:
            chosen[lesson] = text
            budget -= len(text) + 1
    return chosen
