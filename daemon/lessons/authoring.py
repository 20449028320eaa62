"""Adding and editing lessons by hand: which project they go to, and whether they stay on this machine."""

from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from reflectd.config.errors import ReflectdError
from reflectd.daemon.history.exclusions import ExcludedProject
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.lessons.triggers import check_stops
from reflectd.daemon.lessons.workplace import Workplace
from reflectd.store.lessons.queries import Lesson
from reflectd.store.lessons.upsert import Outcome
from reflectd.store.model.drafts import Draft, Only
from reflectd.store.store import Store


@dataclass(frozen=True)
class Placement:
    """Where the person is, and where they want the lesson."""

    cwd: str
    project: str | None = None
    everywhere: bool = False


@dataclass(frozen=True)
class Changes:
    """The fields to edit. None leaves a field as it is."""

    title: str | None = None
    body: str | None = None
    tags: tuple[str, ...] | None = None
    stops: tuple[str, ...] | None = None
    only: dict[str, str] | None = None
    share: bool = False

    @property
    def has_text(self) -> bool:
        return any(each is not None for each in (self.title, self.body, self.tags, self.stops))


@dataclass(frozen=True)
class Authoring:
    _store: Store
    _lookup: ProjectLookup

    async def add(
        self, draft: Draft, stops: tuple[str, ...], only: dict[str, str] | None, to: Placement
    ) -> tuple[str, bool]:
        """Returns the lesson's id, and whether it is new."""
        check_stops(stops)
        owner = None if to.everywhere else await self._lookup.resolve(to.project, to.cwd, register=True)
        if owner is None and not to.everywhere:
            raise ReflectdError("This directory is not in a git repository. Give --project or --global.")
        here = await self._lookup.workplace(to.cwd)
        if to.everywhere and here.is_excluded:
            raise ExcludedProject(to.cwd)
        with self._store.locality.learning_in(here.project if to.everywhere else owner):
            learned = self._store.upserter.learn(replace(draft, project=owner).limited_to(_scope(Only(), only, here)))
            if learned.outcome == Outcome.FORGOTTEN:
                raise ReflectdError("A lesson with this text was forgotten, which is permanent. Word it differently.")
            lesson = self._store.editor.edit(learned.id, stops=stops) if stops else learned.id
        return lesson, learned.outcome is Outcome.NEW

    async def edit(
        self, lesson: str, changes: Changes, to: Placement, check: Callable[[Lesson], None]
    ) -> tuple[str, str]:
        """Returns the id before and after, which differ if the edit made a copy.

        `check` may raise to refuse the edit. Nothing else runs between it and the write.
        """
        check_stops(changes.stops or ())
        owner = await self._lookup.resolve(to.project, to.cwd, register=True) if to.project else None
        is_moved = bool(owner or to.everywhere)
        if not is_moved:
            await self._lookup.check_writable(self._store.lessons.find(lesson).project)
        here = await self._lookup.workplace(to.cwd)
        found, editor = self._store.lessons.find(lesson), self._store.editor
        check(found)
        # New text may be about the project that the person is in, so it is as private as that project.
        if changes.has_text and here.is_excluded:
            raise ExcludedProject(to.cwd)
        origin = here.project if changes.has_text and not (is_moved or changes.share) else None
        with self._store.locality.learning_in(origin):
            edited = editor.edit(
                found.id,
                title=changes.title,
                body=changes.body,
                tags=changes.tags,
                stops=changes.stops,
                project="" if to.everywhere else owner,
                only=_scope(found.only, changes.only, here) if changes.only else None,
            )
            return found.id, editor.share(edited) if changes.share else edited


def _scope(before: Only, given: dict[str, str] | None, here: Workplace) -> Only:
    if unknown := set(given or ()) - set(Only._fields):
        raise ReflectdError(f"A scope has no part {min(unknown)!r}. Give machine, os or path.")
    only = before._replace(**given or {})
    inside = here.relative(here.project, only.path) if only.path.startswith("/") or only.path == "." else None
    return only if inside is None else only._replace(path=inside)
