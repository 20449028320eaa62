"""Operations on lessons."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import partial

import msgspec

from reflectd.config import routes
from reflectd.config.errors import ReflectdError
from reflectd.config.replies.lessons import (
    AddedLessonJson,
    EditedLessonJson,
    LessonDetailJson,
    LessonJson,
    RatedLessonJson,
)
from reflectd.daemon.api.rpc import Endpoint
from reflectd.daemon.lessons.authoring import Authoring, Changes, Placement
from reflectd.daemon.lessons.details import LessonDetails
from reflectd.daemon.lessons.presentation import Presenter
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.matching.matcher import Matcher
from reflectd.store.lessons.queries import Lesson
from reflectd.store.model.drafts import Draft
from reflectd.store.model.events import Action
from reflectd.store.store import Store
from reflectd.store.usage.strength_cache import LIVE, Status

FINDABLE: tuple[Status, ...] = (*LIVE, "archived", "proposed")


@dataclass(frozen=True)
class LessonOperations:
    _store: Store
    _lookup: ProjectLookup
    _matcher: Matcher
    _presenter: Presenter
    _authoring: Authoring
    _details: LessonDetails

    def endpoints(self) -> list[Endpoint]:
        return [
            Endpoint(routes.LESSONS_ADD, self.add),
            Endpoint(routes.LESSONS_LISTING, self.listing),
            Endpoint(routes.LESSONS_SEARCH, self.search),
            Endpoint(routes.LESSONS_SHOW, self.show),
            Endpoint(routes.LESSONS_EDIT, self.edit),
            Endpoint(routes.LESSONS_RATE, self.rate),
            Endpoint(routes.LESSONS_RESTORE, self.restore),
        ]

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
    ) -> AddedLessonJson:
        draft = Draft(title, body, tags=tags)
        lesson, is_new = await self._authoring.add(draft, stops, only, Placement(cwd, project, everywhere))
        return {**self._presenter.lesson(lesson), "is_new": is_new}

    async def listing(
        self, project: str | None = None, every_status: bool = False, only_global: bool = False, cwd: str = ""
    ) -> AsyncIterator[list[LessonJson]]:
        owner = await self._lookup.resolve(project, cwd) if project else None
        found = self._store.lessons.ids(None if every_status else LIVE, owner, only_global=only_global)
        async for part in self._presenter.in_parts(found):
            yield part

    async def search(self, text: str, limit: int = 10, project: str | None = None, cwd: str = "") -> list[LessonJson]:
        own = await self._lookup.resolve(project, cwd)
        return self._presenter.lessons(self._store.lessons.many(await self._matcher.search(text, FINDABLE, limit, own)))

    async def show(self, lesson: str, history: bool = False, cwd: str = "") -> LessonDetailJson:
        here = await self._lookup.working_in(cwd)
        return self._details.of(self._store.lessons.find(lesson), here, with_history=history)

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
        seen: dict[str, object] | None = None,
    ) -> EditedLessonJson:
        """`seen` has fields of the lesson's JSON as the person read them. If one has changed, nothing is saved."""
        changes, to = Changes(title, body, tags, stops, only, share), Placement(cwd, project, everywhere)
        before, after = await self._authoring.edit(lesson, changes, to, partial(self._check_unchanged, seen or {}))
        return {**self._presenter.lesson(after), "copy_of": None if after == before else before}

    def _check_unchanged(self, seen: dict[str, object], lesson: Lesson) -> None:
        now = dict(self._presenter.lesson(lesson)) if seen else {}
        if changed := [key for key, value in seen.items() if _sorted_json(now.get(key)) != _sorted_json(value)]:
            raise ReflectdError(f"Its {changed[0].removesuffix('_id')} was changed meanwhile, so nothing was saved.")

    async def rate(
        self, lesson: str, useful: bool, session: str | None = None, project: str | None = None, cwd: str = ""
    ) -> RatedLessonJson:
        where = await self._lookup.resolve(project, cwd, register=True)
        found = self._store.lessons.find(lesson)
        verdict = Action.USEFUL if useful else Action.NOT_USEFUL
        recorded = self._store.usage.record([(found.id, verdict)], session, where)
        await asyncio.sleep(0)  # peers get the verdict before the shared tier is chosen again for the reply
        return {**self._presenter.lesson(found.id), "recorded": bool(recorded)}

    def restore(self, lesson: str) -> LessonJson:
        found = self._store.lessons.find(lesson)
        self._store.editor.restore(found.id)
        return self._presenter.lesson(found.id)


def _sorted_json(value: object) -> bytes:
    return msgspec.json.encode(value, order="sorted")
