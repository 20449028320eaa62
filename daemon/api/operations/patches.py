"""Operations on patches."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from reflectd.config.errors import ReflectdError
from reflectd.daemon.lessons.presentation import Json
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.patches.changes import unified_diff
from reflectd.daemon.patches.checkout_finder import Checkouts
from reflectd.daemon.patches.merging import Merging
from reflectd.daemon.patches.options import Options
from reflectd.daemon.patches.outdating import OUTDATED, why_outdated
from reflectd.daemon.patches.proposals import Proposals, Request
from reflectd.daemon.patches.repository import PatchRepository
from reflectd.daemon.patches.workspace import Contents, DamagedWorkspace, passed_gate
from reflectd.store.days import iso_time
from reflectd.store.lessons.queries import Lesson
from reflectd.store.local.patches import Patch
from reflectd.store.store import Store


@dataclass(frozen=True)
class PatchOperations:
    _store: Store
    _lookup: ProjectLookup
    _options: Options
    _checkouts: Checkouts
    _patch_repository: PatchRepository
    _proposals: Proposals
    _merging: Merging

    async def propose(
        self, lessons: tuple[str, ...] = (), project: str | None = None, enforce: bool = False, cwd: str = ""
    ) -> Json:
        """A model's draft is not run here: `gate` does that, once the person has read it."""
        named = list({lesson.id: lesson for lesson in map(self._live, lessons)}.values())
        owner = await self._project(named, project, cwd)
        directory = os.path.join(cwd, os.path.expanduser(project or ""))  # noqa: ASYNC240 (no I/O)
        checkout = await self._checkouts.of(owner, directory, cwd)
        self._checkouts.remember(owner, checkout)
        if not (chosen := named or self._proposals.core_lessons(owner)):
            name = self._store.projects.name(owner)
            raise ReflectdError(f"There is nothing to propose: {name} has no core lessons yet. Name some by their ids.")
        patch = await self._proposals.propose(Request(owner, checkout, chosen, reword=bool(named), enforce=enforce))
        return self._detail(patch) | {"warnings": self._options.warnings()}

    def listing(self) -> list[Json]:
        return [self._summary(patch) for patch in (*self._unfiled(), *self._store.patches.all())]

    def show(self, patch: str) -> Json:
        return self._detail(self._find(patch))

    async def gate(self, patch: str) -> Json:
        """Runs a model's code, so a client calls it only on the person's word."""
        return self._detail(await self._merging.regate(self._find(patch)))

    async def approve(self, patch: str) -> Json:
        return self._detail(await self._merging.approve(self._find(patch)))

    async def reject(self, patch: str) -> Json:
        return self._detail(await self._merging.reject(self._find(patch)))

    async def rollback(self, patch: str) -> Json:
        return self._detail(await self._merging.rollback(self._find(patch)))

    def _unfiled(self) -> list[Patch]:
        """New patches whose first gate is running."""
        return [patch for patch, _ in reversed(self._patch_repository.at_gate.values()) if not patch.seal]

    def _find(self, prefix: str) -> Patch:
        start = prefix.strip().lower()
        unfiled = (patch for patch in self._unfiled() if start and patch.id.startswith(start))
        return next(unfiled, None) or self._store.patches.find(prefix)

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

    def _summary(self, patch: Patch) -> Json:
        outdated, is_at_gate = why_outdated(self._store, patch), patch.id in self._patch_repository.at_gate
        return {
            "id": patch.id,
            "state": OUTDATED if outdated else patch.state,
            "outdated": outdated,
            "gate_running": is_at_gate,
            "workspace": str(self._patch_repository.workspace(patch).path),
            "files": list(patch.files),
            "project": self._store.projects.name(patch.project),
            "checkout": patch.checkout,
            "created_at": iso_time(patch.created_at),
            "lessons": [{"id": each.id, "title": each.title} for each in self._store.lessons.many(patch.lessons)],
            "drafted_by_model": patch.drafted_by_model,
            "awaits_gate": patch.is_open and not (patch.judged or is_at_gate or outdated),
            "unfinished": patch.intent,
        }

    def _detail(self, patch: Patch) -> Json:
        passed = passed_gate(patch)
        try:
            contents = self._patch_repository.contents(patch)
        except DamagedWorkspace as error:
            contents, passed = Contents([], str(error)), passed and not patch.is_open
        return self._summary(patch) | {
            "diff": unified_diff(contents.changes).decode(errors="replace"),
            "gate": {"passed": passed, "command": shlex.join(patch.gate_command), "output": contents.gate_output},
        }
