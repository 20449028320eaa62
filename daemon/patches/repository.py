"""Keeping each patch's record, workspace and snapshot in step, and free of forgotten text.

The record is written between staging files and putting them in place, so `tidy` can finish after any kill.
Nothing here awaits: an erasure never sees a half-made step.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from reflectd.config.errors import ReflectdError
from reflectd.config.files import write_atomically
from reflectd.daemon.patches.changes import Change
from reflectd.daemon.patches.gate import GateResult
from reflectd.daemon.patches.instruction_block import key_of
from reflectd.daemon.patches.outdating import why_outdated
from reflectd.daemon.patches.working_tree import remove_tree
from reflectd.daemon.patches.workspace import Contents, DamagedWorkspace, Workspace, rationale
from reflectd.daemon.runtime.event_bus import EventBus
from reflectd.store.local.patches import Intent, Patch, State
from reflectd.store.store import Store

SNAPSHOTS_KEPT = 5  # for each checkout
_HASH_BYTES = 32

_NEXT = {
    State.READY: (State.READY, State.GATE_FAILED, State.MERGED, State.ROLLED_BACK, State.REJECTED),
    State.GATE_FAILED: (State.READY, State.GATE_FAILED, State.REJECTED),
    State.MERGED: (State.MERGED, State.ROLLED_BACK),
    State.REJECTED: (),
    State.ROLLED_BACK: (),
}
_EVENTS = {State.MERGED: "PatchMerged", State.REJECTED: "PatchRejected", State.ROLLED_BACK: "PatchRolledBack"}


class NoSnapshot(ReflectdError):
    pass


class Snapshot(msgspec.Struct, frozen=True):
    """For rolling back: each file's content before and after a merge, or that it did not exist."""

    changes: list[Change]
    directories: list[str]  # that the merge created


@dataclass(frozen=True)
class Snapshots:
    directory: Path

    def write(self, patch: str, snapshot: Snapshot) -> None:
        data = msgspec.msgpack.encode(snapshot)
        write_atomically(self.directory / patch, hashlib.sha256(data).digest() + data)

    def read(self, patch: str) -> Snapshot:
        remedy = "Nothing was restored; undo it by hand or with git."
        try:
            stored = (self.directory / patch).read_bytes()
        except FileNotFoundError:
            raise NoSnapshot(
                f"Patch {patch} has no snapshot (a checkout's last {SNAPSHOTS_KEPT} are kept). {remedy}"
            ) from None
        digest, data = stored[:_HASH_BYTES], stored[_HASH_BYTES:]
        if hashlib.sha256(data).digest() != digest:
            raise NoSnapshot(f"The snapshot {self.directory / patch} is damaged. {remedy}")
        return msgspec.msgpack.decode(data, type=Snapshot)

    def remove(self, patch: str) -> None:
        (self.directory / patch).unlink(missing_ok=True)


class PatchRepository:
    def __init__(self, store: Store, bus: EventBus, directory: Path) -> None:
        self._store = store
        self._records = store.patches
        self._bus = bus
        self.directory = directory
        self.scratch = directory / "scratch"
        self.snapshots = Snapshots(directory / "snapshots")
        self._workspaces = directory / "workspaces"
        # The patches whose gate is running. A new one has no record or workspace until its verdict is in.
        self.at_gate: dict[str, tuple[Patch, Sequence[Change]]] = {}

    def workspace(self, patch: Patch) -> Workspace:
        return Workspace(self._workspaces / patch.id)

    def contents(self, patch: Patch) -> Contents:
        if not patch.seal:
            _, changes = self.at_gate[patch.id]
            return Contents([change.masked(self._records.quotes_forgotten) for change in changes], "")
        return Contents([], "") if patch.state == State.REJECTED else self.workspace(patch).read(patch)

    @contextmanager
    def gating(self, patch: Patch, changes: Sequence[Change]) -> Iterator[None]:
        """Mark the patch as being at the gate for the length of the block."""
        self.at_gate[patch.id] = patch, changes
        self._bus.publish("PatchGateStarted", {"id": patch.id})
        try:
            yield
        except BaseException:
            self._bus.publish("PatchGateAborted", {"id": patch.id})
            raise
        finally:
            del self.at_gate[patch.id]

    def file(self, patch: Patch, changes: Sequence[Change], result: GateResult) -> Patch:
        """Store a new or re-gated patch with the gate's result."""
        if self._has_forgotten_lesson(patch):
            raise ReflectdError("A lesson of this patch was forgotten meanwhile. Propose again without it.")
        state = State.READY if result.passed else State.GATE_FAILED
        _check_step(patch, state)
        judged = replace(
            patch, state=state, judged=result.subject, gate_command=result.command, gate_status=result.status
        )
        filed = self._write(judged, Contents(changes, result.output))
        self._bus.publish("PatchGated" if patch.seal else "PatchProposed", {"id": patch.id, "state": state})
        return filed

    def _write(self, patch: Patch, contents: Contents) -> Patch:
        # The checkout may hold a forgotten lesson, which must not come back from there.
        is_forgotten, output = self._records.quotes_forgotten, contents.gate_output
        quoted = {key: entry for change in contents.changes for key, entry in change.quoted().items()}
        for key in filter(is_forgotten, quoted):
            for line in filter(None, map(str.strip, quoted[key].removeprefix(f"- [{key}]").splitlines())):
                output = output.replace(line, "(forgotten)")
        changes = [change.masked(is_forgotten) for change in contents.changes]
        keys = sorted(key for key in {*quoted, *map(key_of, patch.lessons)} if not is_forgotten(key))
        workspace = self.workspace(patch)
        seal = workspace.stage(Contents(changes, output), rationale(self._store, patch))
        patch = self._records.save(replace(patch, seal=seal, quoted=tuple(keys)))
        self._settle(patch)
        return patch

    def add_to_log(self, patch: Patch, text: str) -> None:
        patch = self._records.find(patch.id)
        with suppress(DamagedWorkspace):  # it has no log to add to
            held = self.workspace(patch).read(patch)
            self._write(patch, Contents(held.changes, held.gate_output + text))

    def intend(self, patch: Patch, intent: Intent) -> Patch:
        """Record that the checkout is about to be changed."""
        return self._records.save(replace(self._records.find(patch.id), intent=intent))

    def keep_snapshot(self, patch: Patch, snapshot: Snapshot) -> None:
        changes = [change.masked(self._records.quotes_forgotten) for change in snapshot.changes]
        self.snapshots.write(patch.id, replace(snapshot, changes=changes))

    def move(self, patch: Patch, state: State) -> Patch:
        """Record an outcome, which ends any intent."""
        held = self._records.find(patch.id)
        _check_step(held, state)
        was_written = state in (State.MERGED, State.ROLLED_BACK)
        merged_at = held.merged_at or (self._store.clock() if was_written else None)
        moved = self._records.save(replace(held, state=state, intent=None, merged_at=merged_at))
        if state != held.state and state in _EVENTS:
            self._bus.publish(_EVENTS[state], {"id": patch.id})
        self._settle(moved)
        self._prune_snapshots()
        return moved

    def discard(self, patch: Patch) -> None:
        self._records.delete(patch.id)
        self.workspace(patch).remove()

    def tidy(self) -> None:
        """Clean up after a kill. Call this at start-up, before anything else runs."""
        remove_tree(self.scratch)
        for directory in (self.scratch, self._workspaces, self.snapshots.directory):
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        patches = {patch.id: patch for patch in self._records.all()}
        for path in self._workspaces.iterdir():
            if path.stem not in patches and path.is_dir():
                remove_tree(path)
        for patch in patches.values():
            self._settle(patch)
        self._prune_snapshots()

    def _settle(self, patch: Patch) -> None:
        if patch.state == State.REJECTED:
            self.workspace(patch).remove()
        else:
            self.workspace(patch).settle(patch, why_outdated(self._store, patch))

    def relabel(self) -> None:
        """Update open patches' workspaces after lessons change, so that none calls an outdated patch ready."""
        for patch in self._records.all():
            if patch.is_open:
                self._settle(patch)

    def _prune_snapshots(self) -> None:
        patches = self._records.all()
        wanted = {patch.id for patch in patches if patch.intent}
        merged = sorted((each for each in patches if each.state == State.MERGED), key=lambda each: each.merged_at or 0)
        for checkout in {patch.checkout for patch in merged}:
            wanted.update([patch.id for patch in merged if patch.checkout == checkout][-SNAPSHOTS_KEPT:])
        for path in self.snapshots.directory.iterdir():
            if path.name not in wanted:
                path.unlink()

    def _has_forgotten_lesson(self, patch: Patch) -> bool:
        return any(self._records.quotes_forgotten(key_of(lesson)) for lesson in patch.lessons)

    def erase_forgotten(self) -> None:
        """Remove forgotten lessons from all patches. An open one is rejected; in others a hash replaces the entry."""
        for patch in self._records.all():
            if patch.state == State.REJECTED or not any(map(self._records.quotes_forgotten, patch.quoted)):
                continue
            if patch.is_open and self._has_forgotten_lesson(patch):
                if patch.intent:
                    raise ReflectdError(f"Patch {patch.id} holds forgotten text until its merge has ended.")
                self.move(patch, State.REJECTED)
            elif patch.drafted_by_model:  # there is no telling where its code repeats the lesson
                self.snapshots.remove(patch.id)
                self._drop_workspace(patch)
            else:
                self._mask(patch)

    def _mask(self, patch: Patch) -> None:
        try:
            self.keep_snapshot(patch, self.snapshots.read(patch.id))
        except NoSnapshot:
            self.snapshots.remove(patch.id)
        try:
            changes = self.workspace(patch).read(patch).changes
        except DamagedWorkspace:
            self._drop_workspace(patch)
        else:
            self._write(patch, Contents(changes, "The output was erased, since it may quote a forgotten lesson.\n"))

    def _drop_workspace(self, patch: Patch) -> None:
        self.workspace(patch).remove()
        self._records.save(replace(patch, quoted=()))


def _check_step(patch: Patch, state: State) -> None:
    if state not in _NEXT[patch.state]:
        raise wrong_state(patch)


def wrong_state(patch: Patch) -> ReflectdError:
    reasons = {
        State.READY: "has not been merged. Approve or reject it.",
        State.GATE_FAILED: f"has not passed its gate. `reflectd patch show {patch.id}` says why.",
        State.MERGED: f"is merged already. `reflectd patch rollback {patch.id}` undoes it.",
        State.REJECTED: "was rejected. Propose its lessons again if you want them.",
        State.ROLLED_BACK: "was rolled back. Propose its lessons again if you want them.",
    }
    return ReflectdError(f"Patch {patch.id} {reasons[patch.state]}")
