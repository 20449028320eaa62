"""The four MCP tools that an agent can call. Each answers with text for the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from reflectd.config.errors import ReflectdError
from reflectd.config.scope_words import described
from reflectd.daemon.hosts.events import Remote
from reflectd.daemon.lessons import verdicts
from reflectd.daemon.lessons.candidates import Candidate, CandidateService, HoldReason, Refused
from reflectd.daemon.lessons.delivery import DeliveryService
from reflectd.daemon.lessons.evidence import EvidenceKind
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.lessons.rendering import notes, quoted
from reflectd.daemon.lessons.triggers import suggestions
from reflectd.daemon.lessons.workplace import Workplace
from reflectd.daemon.matching.matcher import Matcher
from reflectd.daemon.recall.live_learning import LiveLearner
from reflectd.daemon.rules.instructions import says_everywhere
from reflectd.daemon.text.vocabulary import category_of
from reflectd.store.lessons.queries import Lesson
from reflectd.store.lessons.upsert import CONVERSATION, Outcome
from reflectd.store.local.deliveries import Route
from reflectd.store.model.drafts import BY_AGENT, Draft, Source
from reflectd.store.store import Store
from reflectd.store.usage.strength_cache import LIVE, Status

MAX_RESULTS = 20
SEARCHED_BODY_CHARS = 600
READ_BODY_CHARS = 20_000


@dataclass(frozen=True)
class Caller:
    """The conversation that calls a tool, and where it works."""

    conversation: str | None
    directory: str = ""
    project: str = ""  # overrides the directory
    refusal: str = ""  # why it may only read, if so
    remote: Remote | None = None


class McpTools:
    def __init__(self, store: Store, lookup: ProjectLookup, matcher: Matcher, live: LiveLearner) -> None:
        self._live = live
        self._store = store
        self._lookup = lookup
        self._matcher = matcher

    async def search_lessons(self, caller: Caller, query: str, limit: int = 5, include_archived: bool = False) -> str:
        place = await self._place(caller)
        statuses: tuple[Status, ...] = (*LIVE, "archived") if include_archived else LIVE
        limit = min(max(limit, 1), MAX_RESULTS)
        found = self._store.lessons.many(await self._matcher.search(query, statuses, limit, place.project))
        lessons = [each for each in found if place.suits(each.only)]
        return self._deliver(caller, place, lessons, SEARCHED_BODY_CHARS) or "No lesson matches."

    async def get_lessons(self, caller: Caller, ids: list[str]) -> str:
        if not 0 < len(ids) <= MAX_RESULTS:
            raise ReflectdError(f"Give between 1 and {MAX_RESULTS} ids, not {len(ids)}.")
        place = await self._place(caller)
        found = {name: self._readable(name) for name in ids}
        lessons = list({lesson.id: lesson for lesson in found.values() if lesson}.values())
        unknown = _unknown([name for name, lesson in found.items() if not lesson])
        if not lessons:
            raise ReflectdError(unknown)
        return f"{self._deliver(caller, place, lessons, READ_BODY_CHARS)}\n{unknown}".strip()

    def _readable(self, name: str) -> Lesson | None:
        """The lesson with that id, or the one that has replaced it. None if it is proposed or rejected."""
        lessons = self._store.lessons
        lesson = lessons.get(verdicts.lesson_named(self._store, name) or "")
        while lesson and lesson.status in ("merged", "superseded"):
            lesson = lessons.get(lesson.superseded_by or lesson.survivor)
        return lesson if lesson and (lesson.is_live or lesson.status == "archived") else None

    def _deliver(self, caller: Caller, place: Workplace, lessons: Sequence[Lesson], body_chars: int) -> str:
        if not caller.refusal:
            DeliveryService(self._store).record(Route.TOOL, caller.conversation, place, [each.id for each in lessons])
        return notes([quoted(lesson, body_chars, self._label(lesson, place.project)) for lesson in lessons])

    def _label(self, lesson: Lesson, project: str | None) -> str:
        labels = []
        if lesson.project and lesson.project != project:
            labels.append(f"project {self._store.projects.name(lesson.project)}")
        if limits := described(lesson.only.machine, lesson.only.os, None):
            labels.append(limits)
        if not lesson.is_live:
            labels.append(lesson.status)
        return ", ".join(labels)

    async def rate_lessons(
        self, caller: Caller, useful: list[str] | None = None, not_useful: list[str] | None = None
    ) -> str:
        project = (await self._place(caller, to_write=True)).project
        found, unknown = verdicts.judged(self._store, useful or (), not_useful or ())
        if unknown and not found:
            raise ReflectdError(_unknown(unknown))
        if not found:
            raise ReflectdError("Nothing was recorded. Give each lesson's id in either useful or not_useful.")
        recorded = verdicts.record_live(self._store, found, caller.conversation, project)
        repeats = f" {len(found) - recorded} had been counted already." if recorded < len(found) else ""
        return f"Recorded {recorded} verdict{'s' * (recorded != 1)}.{repeats} {_unknown(unknown)}".strip()

    async def add_lesson(
        self,
        caller: Caller,
        title: str,
        body: str = "",
        scope: Literal["project", "global"] = "project",
        supersedes: str | list[str] | None = None,
        quote: str = "",
        stops: str | list[str] = "",
    ) -> str:
        here = await self._place(caller, to_write=True)
        project = here.project if scope == "project" else None
        old = [
            self._lesson(name) for name in ([supersedes] if isinstance(supersedes, str) else supersedes or ()) if name
        ]
        found = self._live.check_evidence(caller.conversation or "", title, body, quote)
        source = Source(CONVERSATION, caller.conversation or "", found.quote, host=found.host, path=here.path)
        sources = (source,) if caller.conversation else ()
        suggested = suggestions([stops] if isinstance(stops, str) else stops)
        draft = Draft(title, body, project, category_of(title), method=BY_AGENT, sources=sources, triggers=suggested)
        # An agent can be misled by what it reads, so what reaches further than its project waits for the person.
        is_everywhere = found.basis is EvidenceKind.PERSON and says_everywhere(found.quote)
        try:
            learned = CandidateService(self._store).offer(
                Candidate(draft, found.basis, here.project, says_everywhere=is_everywhere, supersedes=old)
            )
        except Refused as refusal:
            repeated = refusal.lesson and refusal.lesson.id
            return f"Not added: it repeats lesson {repeated}. Rate that one, or name it in supersedes."
        if learned.outcome == Outcome.FORGOTTEN:
            raise ReflectdError("Not added: the person erased this lesson.")
        lesson = self._store.lessons.find(learned.id)
        verb = "Added" if learned.outcome == Outcome.NEW else "Already known as"
        if lesson.status != "proposed":
            return f"{verb} lesson {learned.id} ({lesson.status})."
        why = (
            " Its quote is neither their words nor a command that ran."
            if lesson.content.hold == HoldReason.UNTRUSTED
            else ""
        )
        return f"{verb} lesson {learned.id} (proposed: it waits for the person).{why}"

    def _lesson(self, name: str) -> Lesson:
        if lesson := verdicts.lesson_named(self._store, name):
            return self._store.lessons.find(self._store.lessons.find(lesson).survivor)
        raise ReflectdError(_unknown([name]))

    async def _place(self, caller: Caller, *, to_write: bool = False) -> Workplace:
        if to_write and caller.refusal:
            raise ReflectdError(caller.refusal)
        return await self._lookup.workplace(caller.directory, caller.project, caller.remote, register=to_write)


def _unknown(names: Sequence[str]) -> str:
    return (
        f"No lesson has the id {', '.join(name[:40] for name in names)}. Use the id in square brackets."
        if names
        else ""
    )
