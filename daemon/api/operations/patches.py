"""Operations on patches."""

import shlex
from dataclasses import dataclass

from reflectd.config import routes
from reflectd.config.replies.patches import PatchDetailJson, PatchJson, ProposedPatchJson
from reflectd.daemon.api.rpc import Endpoint
from reflectd.daemon.patches.changes import unified_diff
from reflectd.daemon.patches.merging import PatchMerger
from reflectd.daemon.patches.options import PatchOptions
from reflectd.daemon.patches.outdating import OUTDATED, why_outdated
from reflectd.daemon.patches.proposals import PatchProposer, PatchSelection
from reflectd.daemon.patches.repository import PatchRepository
from reflectd.daemon.patches.workspace import Contents, DamagedWorkspace, passed_gate
from reflectd.store.days import iso_time
from reflectd.store.local.patches import Patch
from reflectd.store.store import Store


@dataclass(frozen=True)
class PatchOperations:
    _store: Store
    _options: PatchOptions
    _selection: PatchSelection
    _repository: PatchRepository
    _proposals: PatchProposer
    _merging: PatchMerger

    def endpoints(self) -> list[Endpoint]:
        return [
            Endpoint(routes.PATCHES_PROPOSE, self.propose),
            Endpoint(routes.PATCHES_LISTING, self.listing),
            Endpoint(routes.PATCHES_SHOW, self.show),
            Endpoint(routes.PATCHES_GATE, self.gate),
            Endpoint(routes.PATCHES_APPROVE, self.approve),
            Endpoint(routes.PATCHES_REJECT, self.reject),
            Endpoint(routes.PATCHES_ROLLBACK, self.rollback),
        ]

    async def propose(
        self, lessons: tuple[str, ...] = (), project: str | None = None, enforce: bool = False, cwd: str = ""
    ) -> ProposedPatchJson:
        """Code that a model drafted is not run here. `gate` runs it, once the person has read it."""
        patch = await self._proposals.propose(await self._selection.request(lessons, project, enforce, cwd))
        return {**self._detail(patch), "warnings": self._options.warnings()}

    def listing(self) -> list[PatchJson]:
        return [self._summary(patch) for patch in (*self._unsaved(), *self._store.patches.all())]

    def show(self, patch: str) -> PatchDetailJson:
        return self._detail(self._find(patch))

    async def gate(self, patch: str) -> PatchDetailJson:
        """Runs a model's code, so a client calls it only after the person has agreed."""
        return self._detail(await self._merging.regate(self._find(patch)))

    async def approve(self, patch: str) -> PatchDetailJson:
        return self._detail(await self._merging.approve(self._find(patch)))

    async def reject(self, patch: str) -> PatchDetailJson:
        return self._detail(await self._merging.reject(self._find(patch)))

    async def rollback(self, patch: str) -> PatchDetailJson:
        return self._detail(await self._merging.rollback(self._find(patch)))

    def _unsaved(self) -> list[Patch]:
        """New patches whose first gate is running."""
        return [patch for patch, _ in reversed(self._repository.at_gate.values()) if not patch.seal]

    def _find(self, prefix: str) -> Patch:
        start = prefix.strip().lower()
        unsaved = (patch for patch in self._unsaved() if start and patch.id.startswith(start))
        return next(unsaved, None) or self._store.patches.find(prefix)

    def _summary(self, patch: Patch) -> PatchJson:
        outdated, is_at_gate = why_outdated(self._store, patch), patch.id in self._repository.at_gate
        return {
            "id": patch.id,
            "state": OUTDATED if outdated else patch.state,
            "outdated": outdated,
            "gate_running": is_at_gate,
            "workspace": str(self._repository.workspace(patch).path),
            "files": list(patch.files),
            "project": self._store.projects.name(patch.project),
            "checkout": patch.checkout,
            "created_at": iso_time(patch.created_at),
            "lessons": [{"id": each.id, "title": each.title} for each in self._store.lessons.many(patch.lessons)],
            "drafted_by_model": patch.drafted_by_model,
            "awaits_gate": patch.is_open and not (patch.judged or is_at_gate or outdated),
            "unfinished": patch.intent,
        }

    def _detail(self, patch: Patch) -> PatchDetailJson:
        passed = passed_gate(patch)
        try:
            contents = self._repository.contents(patch)
        except DamagedWorkspace as error:
            contents, passed = Contents([], str(error)), passed and not patch.is_open
        return {
            **self._summary(patch),
            "diff": unified_diff(contents.changes).decode(errors="replace"),
            "gate": {"passed": passed, "command": shlex.join(patch.gate_command), "output": contents.gate_output},
        }
