"""Approving, rejecting and rolling back.

    approve:   gate, if its subject changed → snapshot → intent → write → probe → merged
    rollback:  inverse change → intent → write → rolled_back

An intent that outlives its operation is settled by the inverse change, which is safe to repeat: an unprobed
merge is undone and a rollback is finished. Until then the checkout takes no other merge.
"""

from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from reflectd.config.errors import ReflectdError
from reflectd.config.settings import Reflection
from reflectd.daemon.patches.changes import Change
from reflectd.daemon.patches.checkout import Checkout
from reflectd.daemon.patches.checkout_finder import Checkouts
from reflectd.daemon.patches.checkout_locks import CheckoutLocks
from reflectd.daemon.patches.gate import Gate
from reflectd.daemon.patches.gate_runner import Commands
from reflectd.daemon.patches.options import Options
from reflectd.daemon.patches.repository import PatchRepository, wrong_state
from reflectd.daemon.patches.snapshots import NoSnapshot, Snapshot
from reflectd.daemon.runtime.error_reporting import ErrorReporter
from reflectd.store.local.patches import Intent, Patch, Patches, State

QUOTED_OUTPUT_CHARS = 300


class Merging:
    def __init__(
        self,
        records: Patches,
        shelf: PatchRepository,
        gate: Gate,
        commands: Commands,
        checkouts: Checkouts,
        options: Options,
        turns: CheckoutLocks,
        failures: ErrorReporter,
    ) -> None:
        self._records = records
        self._shelf = shelf
        self._gate = gate
        self._commands = commands
        self._checkouts = checkouts
        self._options = options
        self._turns = turns
        self._failures = failures

    async def regate(self, patch: Patch) -> Patch:
        return await self._in_turn(patch, self._regate, State.READY, State.GATE_FAILED)

    async def approve(self, patch: Patch) -> Patch:
        return await self._in_turn(patch, self._approve, State.READY)

    async def reject(self, patch: Patch) -> Patch:
        return await self._in_turn(patch, self._reject, State.READY, State.GATE_FAILED)

    async def rollback(self, patch: Patch) -> Patch:
        return await self._in_turn(patch, self._rollback, State.MERGED)

    def recover(self) -> None:
        for patch in self._records.all():
            if patch.intent:
                try:
                    self._settle_intent(patch)
                except ReflectdError as error:
                    self._failures.report("patches", "restore_failed", str(error))

    async def _in_turn(self, patch: Patch, step: Callable[[Patch], Awaitable[Patch]], *states: State) -> Patch:
        async def work() -> Patch:
            for other in self._records.all():
                if other.intent and other.checkout == patch.checkout:
                    settled = self._settle_intent(other)
                    if (other.id, other.intent, step) == (patch.id, Intent.ROLLBACK, self._rollback):
                        return settled
            current = self._records.find(patch.id)
            if current.state not in states:
                raise wrong_state(current)
            return await step(current)

        return await self._turns.take(patch.checkout, work)

    async def _rebased(self, patch: Patch) -> tuple[Checkout, list[Change]]:
        checkout = Checkout(Path(patch.checkout))
        await self._checkouts.check(patch.project, checkout)
        # Read again, since forgetting a lesson may have resealed the workspace meanwhile.
        changes = checkout.rebased(self._shelf.workspace(patch).read(self._records.find(patch.id)).changes)
        if all(change.before == change.after for change in changes):
            raise ReflectdError(f"The checkout has all of patch {patch.id} already. Reject it.")
        return checkout, changes

    async def _regate(self, patch: Patch) -> Patch:
        options = self._options.enabled_for(patch.project)
        checkout, changes = await self._rebased(patch)
        return self._shelf.file(patch, changes, await self._gate.judge(changes, checkout, options))

    async def _reject(self, patch: Patch) -> Patch:
        return self._shelf.move(patch, State.REJECTED)

    async def _approve(self, patch: Patch) -> Patch:
        options = self._options.enabled_for(patch.project)
        checkout, changes = await self._rebased(patch)
        if await self._gate.subject(changes, checkout, options) != patch.judged:
            patch = self._shelf.file(patch, changes, await self._gate.judge(changes, checkout, options))
        if (patch := self._records.find(patch.id)).state != State.READY:
            raise ReflectdError(f"Things have changed since the gate passed. {wrong_state(patch)}")
        if edited := [change.path for change in changes if checkout.read(change.path) != change.before]:
            raise ReflectdError(f"{', '.join(edited)} changed while the gate ran. Approve again.")
        if options.probe_command and not any(options.probe_command[0].endswith(path) for path in patch.files):
            self._commands.program(options.probe_command[0], checkout.root, checkout.root)
        return await self._merge(patch, checkout, [each for each in changes if each.before != each.after], options)

    async def _merge(self, patch: Patch, checkout: Checkout, changes: list[Change], options: Reflection) -> Patch:
        self._shelf.keep_snapshot(patch, Snapshot(changes, checkout.missing_directories(patch.files)))
        patch = self._shelf.intend(patch, Intent.MERGE)
        try:
            checkout.write(changes)
            fault = await self._probe(checkout, changes, options)
        except BaseException:  # also a shutdown, which says nothing about the patch
            self._settle_intent(patch)
            raise
        if fault is None:
            return self._shelf.move(patch, State.MERGED)
        self._settle_intent(self._shelf.intend(patch, Intent.ROLLBACK))
        raise ProbeFailed(f"Patch {patch.id} was rolled back, because its probe failed", fault)

    async def _probe(self, checkout: Checkout, changes: Sequence[Change], options: Reflection) -> str | None:
        """What is wrong, if anything. No model and no network of reflectd's has a say."""
        if unwritten := [change.path for change in changes if checkout.read(change.path) != change.after]:
            return f"{', '.join(unwritten)} does not read back as written"
        if not options.probe_command:
            return None
        outcome = await self._commands.run(options.probe_command, checkout.root, checkout.root)
        if outcome.status == 0:
            return None
        said = " ".join(outcome.output.split())[-QUOTED_OUTPUT_CHARS:]
        return said if outcome.status is None else f"exit status {outcome.status}. {said}".strip()

    async def _rollback(self, patch: Patch) -> Patch:
        # A conflict or a lost snapshot is refused here, while nothing has begun.
        self._inverse(patch, self._shelf.snapshots.read(patch.id))
        return self._settle_intent(self._shelf.intend(patch, Intent.ROLLBACK))

    def _inverse(self, patch: Patch, snapshot: Snapshot) -> list[Change]:
        return Checkout(Path(patch.checkout)).rebased(change.inverse() for change in snapshot.changes)

    def _settle_intent(self, patch: Patch) -> Patch:
        checkout = Checkout(Path(patch.checkout))
        try:
            snapshot = self._shelf.snapshots.read(patch.id)
            checkout.write(self._inverse(patch, snapshot))
        except NoSnapshot:  # nothing can ever undo it, so it must not hold up the checkout
            self._shelf.move(patch, State.MERGED)
            raise
        except (ReflectdError, OSError) as error:
            cause = self._failures.describe(error)
            raise ReflectdError(f"Patch {patch.id} could not be undone in {checkout.root}. {cause}") from error
        checkout.remove_if_empty(snapshot.directories)
        return self._shelf.move(patch, State.READY if patch.intent == Intent.MERGE else State.ROLLED_BACK)


class ProbeFailed(ReflectdError):
    def __init__(self, summary: str, detail: str) -> None:
        super().__init__(f"{summary}: {detail}")
        self.summary = summary  # without the probe's output, which may quote a lesson
