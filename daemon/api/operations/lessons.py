"""Operations on lessons."""

import asyncio
from collections.abc import AsyncIterator

import msgspec

from reflectd.config.errors import ReflectdError
from reflectd.daemon.history.exclusions import ExcludedProject
from reflectd.daemon.lessons.arming import LATEST_USES, Standing, standing, uses_of
from reflectd.daemon.lessons.explanation import explain
from reflectd.daemon.lessons.presentation import Json, Presenter
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.lessons.review import why_held
from reflectd.daemon.lessons.transcripts import transcripts_of
from reflectd.daemon.lessons.triggers import CommandTrigger, check_stops, command_triggers
from reflectd.daemon.lessons.workplace import Workplace
from reflectd.daemon.matching.matcher import Matcher
from reflectd.store.days import iso_day
from reflectd.store.lessons.queries import Lesson
from reflectd.store.lessons.upsert import Outcome
from reflectd.store.model.drafts import Draft, Only
from reflectd.store.model.events import Action
from reflectd.store.store import Store
from reflectd.store.usage.strength_cache import LIVE, Status

RELATED_SHOWN = 5
FINDABLE: tuple[Status, ...] = (*LIVE, "archived", "proposed")


class LessonOperations:
    def __init__(
        self, store: Store, lookup: ProjectLookup, matcher: Matcher, presenter: Presenter, guard_mode: str
    ) -> None:
        self._guard_mode = guard_mode
        self._matcher = matcher
        self._store = store
        self._lookup = lookup
        self._presenter = presenter

    async def add(
        self,
        title: str,
        body: str = "",
        tags: tuple[str, ...] = (),
        project: str | None = None,
        everywhere: bool = False,
        cwd: str = "",
        stops: tuple[str, ...] = (),
        only: dict[str, str] | None = None,
    ) -> Json:
        check_stops(stops)
        owner = None if everywhere else await self._lookup.resolve(project, cwd, register=True)
        if owner is None and not everywhere:
            raise ReflectdError("This directory is not in a git repository. Give --project or --global.")
        here = await self._lookup.workplace(cwd)
        if everywhere and here.is_excluded:
            raise ExcludedProject(cwd)
        with self._store.locality.learning_in(here.project if everywhere else owner):
            learned = self._store.upserter.learn(
                Draft(title, body, owner, tags=tags).limited_to(_scope(Only(), only, here))
            )
            if learned.outcome == Outcome.FORGOTTEN:
                raise ReflectdError("A lesson with this text was forgotten, which is permanent. Word it differently.")
            lesson = self._store.editor.edit(learned.id, stops=stops) if stops else learned.id
        return self._presenter.lesson(lesson) | {"is_new": learned.outcome is Outcome.NEW}

    async def listing(
        self, project: str | None = None, every_status: bool = False, only_global: bool = False, cwd: str = ""
    ) -> AsyncIterator[list[Json]]:
        owner = await self._lookup.resolve(project, cwd) if project else None
        found = self._store.lessons.ids(None if every_status else LIVE, owner, only_global=only_global)
        async for part in self._presenter.in_parts(found):
            yield part

    async def search(self, text: str, limit: int = 10, project: str | None = None, cwd: str = "") -> list[Json]:
        own = await self._lookup.resolve(project, cwd)
        return self._presenter.lessons(self._store.lessons.many(await self._matcher.search(text, FINDABLE, limit, own)))

    async def show(self, lesson: str, history: bool = False, cwd: str = "") -> Json:
        here = await self._lookup.working_in(cwd)
        found, presenter = self._store.lessons.find(lesson), self._presenter
        shown = presenter.lesson(found) | {
            "explanation": explain(self._store, found),
            "conversations": self._store.lessons.conversation_count(found.survivor),
            "triggers": [self._trigger(each, found, found.project or here) for each in command_triggers(found)],
            "transcripts": transcripts_of(self._store, found),
            "held": why_held(found),
            "clashes": presenter.clashes(found),
            "successor": self._successor(found),
            "related": [
                presenter.lesson(other) | {"through": through}
                for other, through in self._store.graph.related(found.id, found.content, RELATED_SHOWN).items()
            ],
            "devices": {source.device: presenter.device(source.device) for source in found.content.sources},
        }
        if history:
            shown["history"] = presenter.history(found.id)
            shown["events"] = [
                {"day": iso_day(use.day), "action": use.action.name.lower(), "device": presenter.device(use.device)}
                for use in self._store.lessons.uses(found.survivor)
            ]
        return shown

    def _successor(self, lesson: Lesson) -> Json | None:
        """The lesson that it was merged into or superseded by."""
        other = self._store.lessons.get(lesson.survivor if lesson.survivor != lesson.id else lesson.superseded_by or "")
        return {"id": other.id, "title": other.title} if other else None

    def _trigger(self, trigger: CommandTrigger, lesson: Lesson, project: str | None) -> Json:
        found, uses = standing(self._store, trigger, lesson, project), uses_of(self._store, trigger, project)
        if not lesson.is_live:
            found = Standing(False, f"the lesson is {lesson.status}")
        elif self._guard_mode != "stop" and found.is_armed:
            found = Standing(False, f'guard.mode is "{self._guard_mode}"')
        return {
            "command": trigger.text,
            "origin": trigger.origin,
            "armed": found.is_armed,
            "reason": found.reason,
            "latest_uses": ["failed" if use.failure else "worked" for use in uses[:LATEST_USES]],
            **self._store.stops.counts(lesson.id, trigger.text)._asdict(),
        }

    async def edit(
        self,
        lesson: str,
        title: str | None = None,
        body: str | None = None,
        tags: tuple[str, ...] | None = None,
        project: str | None = None,
        everywhere: bool = False,
        cwd: str = "",
        stops: tuple[str, ...] | None = None,
        only: dict[str, str] | None = None,
        share: bool = False,
        seen: Json | None = None,
    ) -> Json:
        """`seen` has fields of the lesson's JSON as the person read them. If one has changed, nothing is saved."""
        check_stops(stops or ())
        owner = await self._lookup.resolve(project, cwd, register=True) if project else None
        if not (owner or everywhere):
            await self._lookup.check_writable(self._store.lessons.find(lesson).project)
        here, found, editor = await self._lookup.workplace(cwd), self._store.lessons.find(lesson), self._store.editor
        now = self._presenter.lesson(found) if seen else {}
        if changed := [key for key, value in (seen or {}).items() if _sorted_json(now.get(key)) != _sorted_json(value)]:
            raise ReflectdError(f"Its {changed[0].removesuffix('_id')} was changed meanwhile, so nothing was saved.")
        # New words come from where the person is, as those of `add --global` do.
        is_worded = (title, body, tags, stops) != (None,) * 4
        if is_worded and here.is_excluded:
            raise ExcludedProject(cwd)
        with self._store.locality.learning_in(
            here.project if is_worded and not (owner or everywhere or share) else None
        ):
            scope = _scope(found.only, only, here) if only else None
            moved = "" if everywhere else owner
            edited = editor.edit(found.id, title=title, body=body, tags=tags, stops=stops, project=moved, only=scope)
            edited = editor.share(edited) if share else edited
        return self._presenter.lesson(edited) | {"copy_of": None if edited == found.id else found.id}

    async def rate(
        self, lesson: str, useful: bool, session: str | None = None, project: str | None = None, cwd: str = ""
    ) -> Json:
        where = await self._lookup.resolve(project, cwd, register=True)
        found = self._store.lessons.find(lesson)
        verdict = Action.USEFUL if useful else Action.NOT_USEFUL
        recorded = self._store.usage.record([(found.id, verdict)], session, where)
        await asyncio.sleep(0)  # peers get the verdict before the shared tier is chosen again for the reply
        return self._presenter.lesson(found.id) | {"recorded": bool(recorded)}

    def restore(self, lesson: str) -> Json:
        found = self._store.lessons.find(lesson)
        self._store.editor.restore(found.id)
        return self._presenter.lesson(found.id)


def _sorted_json(value: object) -> bytes:
    return msgspec.json.encode(value, order="sorted")


def _scope(before: Only, given: dict[str, str] | None, here: Workplace) -> Only:
    if unknown := set(given or ()) - set(Only._fields):
        raise ReflectdError(f"A scope has no part {min(unknown)!r}. Give machine, os or path.")
    only = before._replace(**given or {})
    inside = here.relative(here.project, only.path) if only.path.startswith("/") or only.path == "." else None
    return only if inside is None else only._replace(path=inside)
