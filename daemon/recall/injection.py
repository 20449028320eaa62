"""What a conversation is told, and when: within a budget, and never the same lesson twice until it is compacted."""

from collections import deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import islice

from reflectd.daemon.lessons.file_conflicts import FileConflicts
from reflectd.daemon.lessons.instruction_files import InstructionFiles
from reflectd.daemon.lessons.project_scope import Scopes
from reflectd.daemon.lessons.rendering import notes, quoted
from reflectd.daemon.matching.matcher import Match, Matcher
from reflectd.daemon.recall.callers import REMEMBERED, Callers
from reflectd.daemon.recall.shared_file import SharedFile
from reflectd.store.lessons.queries import Lesson
from reflectd.store.model.events import Action
from reflectd.store.store import Store
from reflectd.store.usage.strength_cache import LIVE

STRONGEST_OF_PROJECT = 5
STRONGEST_GLOBAL = 3
MAX_CONSIDERED = 60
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
    is_subagent: bool = False  # its prompts are a model's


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
        files: InstructionFiles,
        conflicts: FileConflicts,
    ) -> None:
        self._files = files
        self._conflicts = conflicts
        self._store = store
        self._scopes = scopes
        self._matcher = matcher
        self._shared = shared
        self._callers = callers
        self._excluded_agents = excluded_agents
        self._queue_for_reading = queue_for_reading
        self._started: deque[str] = deque(maxlen=REMEMBERED)

    async def start(self, context: HookContext, after_compaction: bool = False) -> str:
        if self.is_worker(context):
            return ""
        project, hidden = await self._project(context), await self._scopes.hidden()
        if after_compaction:
            with self._store.database.bookkeeping():
                self._store.deliveries.clear_context(context.conversation)
        return notes(self._opening(context, project, hidden, await self._is_wanted(context, project)))

    async def prompt(self, context: HookContext, text: str) -> str:
        if self.is_worker(context):
            return ""
        project, hidden = await self._project(context), await self._scopes.hidden()
        is_wanted = await self._is_wanted(context, project)
        match = await self._matcher.match(text, project, exclude=self._held(context), is_wanted=is_wanted)
        entries: list[str] = []
        unjudged: list[str] = []
        with self._store.database.bookkeeping():
            entries = self._matched(context, project, match)
            # OpenCode has no event for a start: the plugin sends one, which the daemon may have been down for.
            if context.host == "opencode" and context.conversation not in self._started:
                entries += self._opening(context, project, hidden, is_wanted)
            unjudged = self._unjudged(context)
        return notes(entries, unjudged)

    async def failure(self, context: HookContext, command: str, output: str) -> str:
        if self.is_worker(context):
            return ""
        project = await self._project(context)
        is_wanted = await self._is_wanted(context, project)
        match = await self._matcher.match_failure(command, output, project, self._held(context), is_wanted)
        return notes(self._matched(context, project, match))

    def compacted(self, context: HookContext) -> None:
        self._store.deliveries.clear_context(context.conversation)
        if context.conversation in self._started:
            self._started.remove(context.conversation)
        self.ended(context)

    def ended(self, context: HookContext) -> None:
        if not self.is_worker(context):
            self._queue_for_reading(context.conversation, context.transcript)

    async def announce_call(self, context: HookContext, call_id: str = "") -> None:
        self._note_worker(context)
        self._callers.announce(context.conversation, context.directory, call_id)

    def _note_worker(self, context: HookContext) -> None:
        if context.agent in self._excluded_agents:
            self._callers.note_worker(context.conversation)

    def is_worker(self, context: HookContext) -> bool:
        self._note_worker(context)
        return self._callers.is_worker(context.conversation)

    async def _project(self, context: HookContext) -> str | None:
        if context.project:
            return await self._scopes.reported(context.project)
        return await self._scopes.working_in(context.directory)

    async def _is_wanted(self, context: HookContext, project: str | None) -> Callable[[Lesson], bool]:
        """Not a lesson that the host's instruction files state already, nor one that the team's contradict."""
        loaded, team = await self._files.at(context.host, context.directory)
        self._conflicts.note_directory(project, context.directory)
        return lambda lesson: not (loaded.state(lesson) or self._conflicts.is_withheld(lesson, team))

    def _held(self, context: HookContext) -> set[str]:
        """What the conversation has in its context, under the ids that those lessons go by now."""
        held = self._store.deliveries.in_context(context.conversation)
        return held | set(self._store.standings.survivors_of(held))

    def _opening(
        self, context: HookContext, project: str | None, hidden: Collection[str], is_wanted: Callable[[Lesson], bool]
    ) -> list[str]:
        lessons, held = self._store.lessons, self._held(context)
        if context.conversation not in self._started:
            self._started.append(context.conversation)
        shared = [each for each in self._shared.members() if each.id not in held]
        in_file = [each.id for each in shared] if shared and self._shared.is_loaded_by(context.host) else []
        own = lessons.ids(LIVE, project, limit=MAX_CONSIDERED) if project and project not in hidden else []
        everywhere = lessons.ids(LIVE, only_global=True, limit=MAX_CONSIDERED)
        strongest = [
            *islice(filter(is_wanted, lessons.many(own)), STRONGEST_OF_PROJECT),
            *islice(filter(is_wanted, lessons.many(everywhere)), STRONGEST_GLOBAL),
        ]
        entries = {
            each.id: self._shared.entry(each) for each in shared if each.project not in hidden and is_wanted(each)
        }
        entries |= {each.id: quoted(each, BODY_CHARS) for each in strongest}
        chosen = _within(START_CHARS, {key: text for key, text in entries.items() if key not in {*held, *in_file}})
        with self._store.database.bookkeeping():
            self._record(context, project, [*in_file, *chosen])
            if chosen:
                self._store.deliveries.note_recall(None, len(chosen), False, len(notes(list(chosen.values()))))
        return list(chosen.values())

    def _matched(self, context: HookContext, project: str | None, match: Match) -> list[str]:
        # Asked again: another hook of this conversation may have been answered during the match.
        held = self._held(context)
        found = self._store.lessons.many(pointer.id for pointer in match.pointers if pointer.id not in held)
        chosen = _within(MATCH_CHARS, {lesson.id: quoted(lesson, BODY_CHARS) for lesson in found})
        entries = list(chosen.values())
        with self._store.database.bookkeeping():
            self._record(context, project, list(chosen))
            self._store.deliveries.note_recall(match.over_floor, len(chosen), match.degraded, len(notes(entries)))
        return entries

    def _record(self, context: HookContext, project: str | None, lessons: Sequence[str]) -> None:
        self._store.usage.mark_active(project)
        self._store.usage.record([(lesson, Action.INJECT) for lesson in lessons], context.conversation, project)
        if context.conversation:
            self._store.deliveries.add(context.conversation, lessons)

    def _unjudged(self, context: HookContext) -> list[str]:
        read = self._store.standings.survivors_of(self._store.deliveries.take_reminders(context.conversation))
        verdicts = {Action.USEFUL, Action.NOT_USEFUL}
        owed = [lesson for lesson in read if not verdicts & self._store.usage.actions_in(lesson, context.conversation)]
        return owed[:MAX_REMINDED]


def _within(budget: int, entries: dict[str, str]) -> dict[str, str]:
    chosen = {}
    budget -= len(notes([""]))
    for lesson, text in entries.items():
        if len(text) < budget:
            chosen[lesson] = text
            budget -= len(text) + 1
    return chosen
