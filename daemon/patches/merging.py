"""Approving, rejecting and rolling back patches.

    approve:   gate, if its subject changed → snapshot → intent → write → probe → merged
    rollback:  inverse change → intent → write → rolled_back

An intent is a write-ahead record that the checkout is about to change. If a kill leaves one behind, the inverse change
is applied, which is safe to repeat: an unprobed merge is undone and a rollback is finished. Until then the checkout
takes no other merge.

A lesson may change whenever an approval waits, so the patch is compared with its lessons after each wait.
"""

import shlex
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from reflectd.config.errors import ReflectdError
from reflectd.config.settings import Reflection
from reflectd.daemon.patches.changes import Change
from reflectd.daemon.patches.checkout import Checkout
from reflectd.daemon.patches.checkout_finder import CheckoutFinder
from reflectd.daemon.patches.checkout_locks import CheckoutLocks
from reflectd.daemon.patches.gate import CommandResult, CommandRunner, Gate, without_secrets
from reflectd.daemon.patches.options import PatchOptions
from reflectd.daemon.patches.outdating import check_current
from reflectd.daemon.patches.repository import NoSnapshot, PatchRepository, Snapshot, wrong_state
from reflectd.daemon.runtime.error_reporting import ErrorReporter
from reflectd.store.local.patches import Intent, Patch, State
from reflectd.store.store import Store

QUOTED_OUTPUT_CHARS = 300


class PatchMerger:
    def __init__(
        self,
        store: Store,
        patch_repository: PatchRepository,
        gate: Gate,
        commands: CommandRunner,
        checkouts: CheckoutFinder,
        options: PatchOptions,
        locks: CheckoutLocks,
        reporter: ErrorReporter,
    ) -> None:
        self._store = store
        self._records = store.patches
        self._patch_repository = patch_repository
        self._gate = gate
        self._commands = commands
        self._checkouts = checkouts
        self._options = options
        self._locks = locks
        self._reporter = reporter

    async def regate(self, patch: Patch) -> Patch:
        return await self._with_lock(patch, self._regate, State.READY, State.GATE_FAILED)

    async def approve(self, patch: Patch) -> Patch:
        return await self._with_lock(patch, self._approve, State.READY)

    async def reject(self, patch: Patch) -> Patch:
        return await self._with_lock(patch, self._reject, State.READY, State.GATE_FAILED)

    async def rollback(self, patch: Patch) -> Patch:
        return await self._with_lock(patch, self._rollback, State.MERGED)

    def recover(self) -> None:
        """Finish or undo whatever a kill interrupted."""
        for patch in self._records.all():
            if patch.intent:
                try:
                    self._settle_intent(patch)
                except ReflectdError as error:
                    self._reporter.report("patches", "restore_failed", str(error))

    async def _with_lock(self, patch: Patch, step: Callable[[Patch], Awaitable[Patch]], *states: State) -> Patch:
        """Run `step` under the checkout's lock, if the patch is then in one of `states`."""

        async def work() -> Patch:
            for other in self._records.all():
                if other.intent and other.checkout == patch.checkout:
                    settled = self._settle_intent(other)
                    if (other.id, other.intent, step) == (patch.id, Intent.ROLLBACK, self._rollback):
                        return settled
            current = self._records.find(patch.id)
            if current.state not in states:
                if step == self._approve:  # passing the gate would not help
                    check_current(self._store, current)
                raise wrong_state(current)
            return await step(current)

        return await self._locks.take(patch.checkout, work)

    async def _rebased(self, patch: Patch) -> tuple[Checkout, list[Change]]:
        check_current(self._store, patch)
        checkout = Checkout(Path(patch.checkout))
        await self._checkouts.check(patch.project, checkout)
        # Read again, since forgetting a lesson may have resealed the workspace meanwhile.
        changes = checkout.rebased(self._patch_repository.workspace(patch).read(self._records.find(patch.id)).changes)
        if all(change.before == change.after for change in changes):
            raise ReflectdError(f"The checkout has all of patch {patch.id} already. Reject it.")
        return checkout, changes

    async def _regate(self, patch: Patch) -> Patch:
        options = self._options.enabled_for(patch.project)
        checkout, changes = await self._rebased(patch)
        return await self._judge(patch, changes, checkout, options)

    async def _judge(self, patch: Patch, changes: list[Change], checkout: Checkout, options: Reflection) -> Patch:
        with self._patch_repository.gating(patch, changes):
            return self._patch_repository.file(patch, changes, await self._gate.judge(changes, checkout, options))

    async def _reject(self, patch: Patch) -> Patch:
        return self._patch_repository.move(patch, State.REJECTED)

    async def _approve(self, patch: Patch) -> Patch:
        options = self._options.enabled_for(patch.project)
        checkout, changes = await self._rebased(patch)
        if await self._gate.subject(changes, checkout, options) != patch.judged:
            await self._judge(patch, changes, checkout, options)
        check_current(self._store, patch := self._records.find(patch.id))
        if patch.state != State.READY:
            raise ReflectdError(f"Things have changed since the gate passed. {wrong_state(patch)}")
        if edited := [change.path for change in changes if checkout.read(change.path) != change.before]:
            raise ReflectdError(f"{', '.join(edited)} changed while the gate ran. Approve again.")
        if options.probe_command and not any(options.probe_command[0].endswith(path) for path in patch.files):
            self._commands.program(options.probe_command[0], checkout.root, checkout.root)
        return await self._merge(patch, checkout, [each for each in changes if each.before != each.after], options)

    async def _merge(self, patch: Patch, checkout: Checkout, changes: list[Change], options: Reflection) -> Patch:
        self._patch_repository.keep_snapshot(patch, Snapshot(changes, checkout.missing_directories(patch.files)))
        patch = self._patch_repository.intend(patch, Intent.MERGE)
        try:
            checkout.write(changes)
            failure = await self._probe(checkout, changes, options)
            if failure is None:
                check_current(self._store, patch)
        except BaseException:  # also a shutdown, which says nothing about the patch
            self._settle_intent(patch)
            raise
        if failure is None:
            return self._patch_repository.move(patch, State.MERGED)
        patch = self._patch_repository.intend(patch, Intent.ROLLBACK)
        status = "" if failure.status is None else f"exit status {failure.status}."
        try:
            self._patch_repository.add_to_log(patch, _probe_log(options.probe_command, failure))
        finally:
            self._settle_intent(patch)
        said = " ".join(failure.output.split())[-QUOTED_OUTPUT_CHARS:]
        raise ProbeFailed(patch, f"{status} {said}".strip())

    async def _probe(self, checkout: Checkout, changes: Sequence[Change], options: Reflection) -> CommandResult | None:
        """Read the written files back and run the probe command. Returns the failure, or None."""
        if unwritten := [change.path for change in changes if checkout.read(change.path) != change.after]:
            return CommandResult(None, f"{', '.join(unwritten)} does not read back as written")
        if not options.probe_command:
            return None
        outcome = await self._commands.run(options.probe_command, checkout.root, checkout.root)
        return None if outcome.status == 0 else outcome

    async def _rollback(self, patch: Patch) -> Patch:
        # A conflict or a lost snapshot is refused here, while nothing has begun.
        self._inverse(patch, self._patch_repository.snapshots.read(patch.id))
        return self._settle_intent(self._patch_repository.intend(patch, Intent.ROLLBACK))

    def _inverse(self, patch: Patch, snapshot: Snapshot) -> list[Change]:
        return Checkout(Path(patch.checkout)).rebased(change.inverse() for change in snapshot.changes)

    def _settle_intent(self, patch: Patch) -> Patch:
        """Undo the patch's change in the checkout, and record the resulting state."""
        checkout = Checkout(Path(patch.checkout))
        try:
            snapshot = self._patch_repository.snapshots.read(patch.id)
            checkout.write(self._inverse(patch, snapshot))
        except NoSnapshot:  # nothing can ever undo it, so it must not hold up the checkout
            self._patch_repository.move(patch, State.MERGED)
            raise
        except (ReflectdError, OSError) as error:
            cause = self._reporter.describe(error)
            raise ReflectdError(f"Patch {patch.id} could not be undone in {checkout.root}. {cause}") from error
        checkout.remove_if_empty(snapshot.directories)
        return self._patch_repository.move(patch, State.READY if patch.intent == Intent.MERGE else State.ROLLED_BACK)


def _probe_log(command: Sequence[str], failure: CommandResult) -> str:
    """The log text for a failed probe. The conclusion comes last, since only the end of a long log is printed."""
    ran = f"$ {shlex.join(without_secrets(command))}\n" if command else ""
    status = "" if failure.status is None else f" with exit status {failure.status}"
    return f"\n{ran}{failure.output.rstrip()}\nThe probe failed{status}, so the patch was rolled back.\n"


class ProbeFailed(ReflectdError):
    def __init__(self, patch: Patch, detail: str) -> None:
        summary = f"Patch {patch.id} was rolled back in {patch.checkout}, because its probe failed"
        super().__init__(f"{summary}: {detail}")
        # Without the probe's output, which may quote a lesson.
        self.summary = f"{summary}. `reflectd patch show {patch.id}` says why."
