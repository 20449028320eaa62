"""Choosing the lessons for a patch, drafting it and running its gate. The checkout is only read."""

import os
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from msgspec.structs import replace

from reflectd.config.errors import ReflectdError
from reflectd.config.scope_words import described
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.llm.client import LlmClient
from reflectd.daemon.patches import instruction_block
from reflectd.daemon.patches.changes import Change, naming
from reflectd.daemon.patches.checkout import Checkout
from reflectd.daemon.patches.checkout_finder import CheckoutFinder
from reflectd.daemon.patches.checkout_locks import CheckoutLocks
from reflectd.daemon.patches.drafting import draft
from reflectd.daemon.patches.gate import Gate, GateResult, has_command
from reflectd.daemon.patches.options import PatchOptions
from reflectd.daemon.patches.outdating import as_drafted, wording_of
from reflectd.daemon.patches.repository import PatchRepository
from reflectd.store.lessons.queries import Lesson, Lessons
from reflectd.store.local.patches import Patch
from reflectd.store.log.projects import Projects
from reflectd.store.store import Store

ID_BYTES = 5

_NOT_RUN = GateResult(
    False, "The gate has not run: a model wrote this code, and you have yet to agree to running it.\n"
)


class NothingToPropose(ReflectdError):
    pass


@dataclass(frozen=True)
class ProposalRequest:
    project: str
    checkout: Checkout
    lessons: Sequence[Lesson]
    reword: bool = False  # replace entries that the block already has
    enforce: bool = False
    automatic: bool = False


class PatchProposer:
    def __init__(
        self,
        store: Store,
        patch_repository: PatchRepository,
        gate: Gate,
        options: PatchOptions,
        locks: CheckoutLocks,
        model: LlmClient | None,
    ) -> None:
        self._store = store
        self._patch_repository = patch_repository
        self._gate = gate
        self._options = options
        self._locks = locks
        self._model = model

    def core_lessons(self, project: str) -> list[Lesson]:
        self._store.strengths.settle()
        core = self._store.lessons.many(self._store.lessons.ids(["core"], project))
        return [each for each in core if not any(each.only)]  # the file would be read everywhere

    async def propose(self, request: ProposalRequest) -> Patch:
        self._options.enabled_for(request.project)
        if limited := next((each for each in request.lessons if any(each.only)), None):
            raise ReflectdError(
                f"Lesson {limited.id[:8]} holds {described(*limited.only)}, and the whole team would get the patch. "
                "Leave it out, or clear its scope with `reflectd edit`."
            )
        own = Path(os.path.realpath(self._patch_repository.directory))  # noqa: ASYNC240
        for place in (request.checkout.root, Path(str(resources.files("reflectd")))):
            if own.is_relative_to(place):
                raise ReflectdError(f"Workspaces would be in {own}, inside {place}. Set REFLECTD_HOME outside it.")
        work = self._check if request.enforce else self._instructions
        return await self._locks.take(str(request.checkout.root), lambda: work(request))

    async def _instructions(self, request: ProposalRequest) -> Patch:
        changes, lessons = _block_changes(request)
        if not changes:
            files = " and ".join(request.checkout.instruction_files())
            raise NothingToPropose(f"There is nothing to propose: these lessons are in {files} already.")
        patch = self._new(request, lessons, changes)
        # Proposing the same again judges the same patch afresh.
        same = (other for other in self._store.patches.all() if other.is_open and _is_repeat(other, patch))
        patch = replace(next(same, patch), drafted_from=patch.drafted_from)
        with self._patch_repository.gating(patch, changes):
            result = await self._gate.judge(changes, request.checkout, self._options.of(request.project))
            return self._patch_repository.file(patch, changes, result)

    async def _check(self, request: ProposalRequest) -> Patch:
        if self._model is None:
            raise ReflectdError("--enforce needs a model. Choose one with `reflectd setup model`.")
        options = self._options.of(request.project)
        changes = await draft(self._model, request.lessons, request.checkout, options)
        # Without a command the gate runs nothing, and can say at once that the patch cannot pass.
        result = _NOT_RUN if has_command(options) else await self._gate.judge(changes, request.checkout, options)
        return self._patch_repository.file(self._new(request, request.lessons, changes), changes, result)

    def _new(self, request: ProposalRequest, lessons: Sequence[Lesson], changes: Sequence[Change]) -> Patch:
        return Patch(
            id=secrets.token_hex(ID_BYTES),
            project=request.project,
            checkout=str(request.checkout.root),
            created_at=self._store.clock(),
            lessons=tuple(lesson.id for lesson in lessons),
            files=tuple(change.path for change in changes),
            wording=wording_of(lessons),
            drafted_from=as_drafted(lessons),
            drafted_by_model=request.enforce,
            automatic=request.automatic,
            executables=tuple(change.path for change in changes if change.executable),
        )


def _is_repeat(old: Patch, new: Patch) -> bool:
    """Whether `old` writes the same words to the same files. One that a kill left half merged never counts."""
    same = all(getattr(old, field) == getattr(new, field) for field in ("checkout", "files", "wording", "automatic"))
    return same and not old.drafted_by_model and not old.intent


def _block_changes(request: ProposalRequest) -> tuple[list[Change], list[Lesson]]:
    """The changes, and the lessons that they write."""
    offered = {instruction_block.key_of(lesson.id): instruction_block.entry_for(lesson) for lesson in request.lessons}
    changes, written = [], set[str]()
    for path, before in request.checkout.instruction_files().items():
        with naming(path):
            held = instruction_block.entries_of(before)
            new = {
                key: text for key, text in offered.items() if key not in held or (request.reword and held[key] != text)
            }
            if new:
                changes.append(Change(path, before, instruction_block.with_entries(before, new)))
                written.update(new)
    return changes, [lesson for lesson in request.lessons if instruction_block.key_of(lesson.id) in written]


@dataclass(frozen=True)
class PatchSelection:
    """Works out which lessons, project and checkout `reflectd patch propose` means."""

    _lessons: Lessons
    _projects: Projects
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
            name = self._projects.name(owner)
            raise ReflectdError(f"There is nothing to propose: {name} has no core lessons yet. Name some by their ids.")
        return ProposalRequest(owner, checkout, chosen, reword=bool(named), enforce=enforce)

    def _live(self, prefix: str) -> Lesson:
        lesson = self._lessons.find(prefix)
        if not lesson.is_live:
            raise ReflectdError(f"Lesson {prefix} is {lesson.status}. `reflectd show {prefix}` says how to revive it.")
        return lesson

    async def _project(self, lessons: Sequence[Lesson], project: str | None, cwd: str) -> str:
        """The one named, else the lessons' own, else the caller's."""
        owners = set() if project else {lesson.project for lesson in lessons if lesson.project}
        if len(owners) > 1:
            names = ", ".join(sorted(map(self._projects.name, owners)))
            raise ReflectdError(f"These lessons belong to several projects ({names}). Give --project.")
        owner = owners.pop() if owners else await self._lookup.resolve(project, cwd, register=True)
        if owner is None:
            raise ReflectdError("This directory is not in a git repository. Give --project.")
        return owner
