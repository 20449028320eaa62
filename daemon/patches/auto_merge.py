"""The `auto_merge` setting: writing core lessons into instruction files without review. No model is involved."""

from dataclasses import dataclass

from reflectd.config.errors import ReflectdError
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.patches.checkout_finder import CheckoutFinder, NoCheckout
from reflectd.daemon.patches.instruction_block import key_of
from reflectd.daemon.patches.merging import PatchMerger, ProbeFailed
from reflectd.daemon.patches.options import PatchOptions, merges_automatically
from reflectd.daemon.patches.outdating import OutdatedPatch
from reflectd.daemon.patches.proposals import NothingToPropose, PatchProposer, ProposalRequest
from reflectd.daemon.patches.repository import PatchRepository
from reflectd.daemon.runtime.error_reporting import ErrorReporter
from reflectd.daemon.runtime.jobs import JobResult
from reflectd.store.lessons.queries import Lesson
from reflectd.store.local.patches import Patch
from reflectd.store.store import Store


@dataclass(frozen=True)
class AutoMerge:
    _store: Store
    _lookup: ProjectLookup
    _options: PatchOptions
    _checkouts: CheckoutFinder
    _patch_repository: PatchRepository
    _proposals: PatchProposer
    _merging: PatchMerger
    _reporter: ErrorReporter

    async def run(self) -> JobResult[dict[str, list[str]]]:
        merged, failures, hidden = [], [], await self._lookup.hidden()
        for project in self._store.projects.all():
            if project.id in hidden or not merges_automatically(self._options.of(project.id)):
                continue
            try:
                merged.append((await self._merge(project.id)).id)
            except (NothingToPropose, NoCheckout, OutdatedPatch):
                continue
            except ProbeFailed as error:
                failures.append(f"{project.name}: {error.summary}")
            except (ReflectdError, OSError) as error:
                failures.append(f"{project.name}: {self._reporter.describe(error)}")
        return JobResult(bool(merged), {"merged": merged}, failures)

    async def _merge(self, project: str) -> Patch:
        if not (lessons := self._undecided(project)):
            raise NothingToPropose
        patch = await self._proposals.propose(
            ProposalRequest(project, await self._checkouts.of(project), lessons, automatic=True)
        )
        # The scheduler keeps one patch waiting for a project, not one for each run.
        for older in self._patches(project):
            if older.automatic and older.is_open and not older.intent and older.id != patch.id:
                self._patch_repository.discard(older)
        return await self._merging.approve(patch)

    def _undecided(self, project: str) -> list[Lesson]:
        """Core lessons that were never merged, rejected or rolled back, and that no person is reviewing."""
        decided = [
            lesson
            for patch in self._patches(project)
            if not patch.drafted_by_model and not (patch.automatic and patch.is_open)
            for lesson in patch.lessons
        ]
        survivors = [lesson.survivor for lesson in self._store.lessons.many(decided)]
        keys = set(map(key_of, [*decided, *survivors]))
        return [lesson for lesson in self._proposals.core_lessons(project) if key_of(lesson.id) not in keys]

    def _patches(self, project: str) -> list[Patch]:
        spellings = self._store.projects.spellings(project)
        return [patch for patch in self._store.patches.all() if patch.project in spellings]
