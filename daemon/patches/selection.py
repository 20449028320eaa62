"""Working out which lessons, project and checkout `reflectd patch propose` means."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from reflectd.config.errors import ReflectdError
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.patches.checkout_finder import CheckoutFinder
from reflectd.daemon.patches.proposals import PatchProposer, ProposalRequest
from reflectd.store.lessons.queries import Lesson
from reflectd.store.store import Store


@dataclass(frozen=True)
class PatchSelection:
    _store: Store
    _lookup: ProjectLookup
    _checkouts: CheckoutFinder
    _proposals: PatchProposer

    async def request(self, lessons: Sequence[str], project: str | None, enforce: bool, cwd: str) -> ProposalRequest:
        named = list({lesson.id: lesson for lesson in map(self._live, lessons)}.values())
        owner = await self._project(named, project, cwd)
        directory = os.path.join(cwd, os.path.expanduser(project or ""))  # noqa: ASYNC240 (no I/O)
        checkout = await self._checkouts.of(owner, directory, cwd)
        self._checkouts.remember(owner, checkout)
        if not (chosen := named or self._proposals.core_lessons(owner)):
            name = self._store.projects.name(owner)
            raise ReflectdError(f"There is nothing to propose: {name} has no core lessons yet. Name some by their ids.")
        return ProposalRequest(owner, checkout, chosen, reword=bool(named), enforce=enforce)

    def _live(self, prefix: str) -> Lesson:
        lesson = self._store.lessons.find(prefix)
        if not lesson.is_live:
            raise ReflectdError(f"Lesson {prefix} is {lesson.status}. `reflectd show {prefix}` says how to revive it.")
        return lesson

    async def _project(self, lessons: Sequence[Lesson], project: str | None, cwd: str) -> str:
        """The one named, else the lessons' own, else the caller's."""
        owners = set() if project else {lesson.project for lesson in lessons if lesson.project}
        if len(owners) > 1:
            names = ", ".join(sorted(map(self._store.projects.name, owners)))
            raise ReflectdError(f"These lessons belong to several projects ({names}). Give --project.")
        owner = owners.pop() if owners else await self._lookup.resolve(project, cwd, register=True)
        if owner is None:
            raise ReflectdError("This directory is not in a git repository. Give --project.")
        return owner
