"""A patch's directory, with its diff, gate log and files for the person to read.

The store holds a hash (`Patch.seal`) of the files that decide a merge, so any change to those is noticed.
"""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from reflectd.config.errors import ReflectdError
from reflectd.config.files import write_atomically
from reflectd.daemon.lessons.explanation import explain
from reflectd.daemon.lessons.rendering import escape_tags
from reflectd.daemon.patches.changes import Change, unified_diff
from reflectd.daemon.patches.outdating import OUTDATED
from reflectd.daemon.patches.working_tree import remove_tree
from reflectd.store.days import iso_time
from reflectd.store.lessons.queries import Lesson
from reflectd.store.local.patches import Patch, State
from reflectd.store.model.events import Action
from reflectd.store.store import Store

DIFF, GATE_LOG, BASE, MERGE = "patch.diff", "gate.log", "base", "merge"
_MARKERS = {State.READY: "READY_FOR_REVIEW.txt", State.GATE_FAILED: "GATE_FAILED.txt", OUTDATED: "OUTDATED.txt"}


class DamagedWorkspace(ReflectdError):
    pass


@dataclass(frozen=True)
class Contents:
    changes: Sequence[Change]
    gate_output: str


@dataclass(frozen=True)
class Workspace:
    path: Path

    @property
    def _staged(self) -> Path:
        return self.path.with_suffix(".new")

    def stage(self, contents: Contents, candidate: str) -> str:
        """Write the next version beside this one. Returns the hash by which `settle` knows to put it in place."""
        files = {DIFF: unified_diff(contents.changes), GATE_LOG: contents.gate_output.encode()}
        for change in contents.changes:
            sides = {f"{BASE}/{change.path}": change.before, f"{MERGE}/{change.path}": change.after}
            files |= {name: data for name, data in sides.items() if data is not None}
        remove_tree(self._staged)
        for name, data in {"CANDIDATE.md": candidate.encode(), **files}.items():
            write_atomically(self._staged / name, data)
        return _seal(files)

    def settle(self, patch: Patch, outdated: str | None) -> None:
        """Bring the directory in line with the record, wherever a kill left it."""
        if self._staged.exists() and _seal(_sealed_files(self._staged)) == patch.seal:
            remove_tree(self.path)
            self._staged.rename(self.path)
        remove_tree(self._staged)
        if self.path.exists():
            self._label(patch, outdated)

    def read(self, patch: Patch) -> Contents:
        files = _sealed_files(self.path)
        if _seal(files) != patch.seal:
            what = "was changed after the gate saw it" if files else "is gone"
            remedy = f"Run `reflectd patch reject {patch.id}`, and propose again."
            raise DamagedWorkspace(f"The workspace {self.path} {what}. {remedy if patch.is_open else ''}".strip())
        changes = [
            Change(
                path,
                files.get(f"{BASE}/{path}"),
                files.get(f"{MERGE}/{path}"),
                in_block=not patch.drafted_by_model,
                executable=path in patch.executables,
            )
            for path in patch.files
        ]
        return Contents(changes, files[GATE_LOG].decode())

    def remove(self) -> None:
        remove_tree(self._staged)
        remove_tree(self.path)

    def _label(self, patch: Patch, outdated: str | None) -> None:
        notes = {
            State.READY: f"The gate passed. Read {DIFF}, then run `reflectd patch approve {patch.id}`.\n",
            State.GATE_FAILED: f"See {GATE_LOG}. `reflectd patch gate {patch.id}` runs the gate.\n",
        }
        label = OUTDATED if outdated else State.READY if passed_gate(patch) else State.GATE_FAILED
        for state, name in _MARKERS.items():
            if state != label:
                (self.path / name).unlink(missing_ok=True)
        note = (
            f"{outdated}\n" if outdated else notes.get(patch.state, f"This patch is {patch.state.replace('_', ' ')}.\n")
        )
        for name, data in {
            _MARKERS[label]: note.encode(),
            "meta.json": _meta(patch, OUTDATED if outdated else patch.state),
        }.items():
            if not (self.path / name).is_file() or (self.path / name).read_bytes() != data:
                (self.path / name).unlink(missing_ok=True)
                (self.path / name).write_bytes(data)


def passed_gate(patch: Patch) -> bool:
    return patch.state == State.READY or patch.merged_at is not None


def _meta(patch: Patch, state: str) -> bytes:
    passed = passed_gate(patch)
    meta = {
        "id": patch.id,
        "state": state,
        "created_at": iso_time(patch.created_at),
        "checkout": patch.checkout,
        "lessons": patch.lessons,
        "files": patch.files,
        "drafted_by_model": patch.drafted_by_model,
        "reliability_gate_passed": passed,
        "ready_for_human_review": state == State.READY,
        "auto_merged": patch.automatic and patch.merged_at is not None,
        "reliability_gate": {"passed": passed, "returncode": patch.gate_status, "command": patch.gate_command},
    }
    return msgspec.json.format(msgspec.json.encode(meta)) + b"\n"


def _sealed_files(directory: Path) -> dict[str, bytes]:
    paths = [directory / DIFF, directory / GATE_LOG, *(directory / BASE).rglob("*"), *(directory / MERGE).rglob("*")]
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths if path.is_file()}


def _seal(files: Mapping[str, bytes]) -> str:
    hashes = sorted((name, hashlib.sha256(data).hexdigest()) for name, data in files.items())
    return hashlib.sha256(ascii(hashes).encode()).hexdigest()


def rationale(store: Store, patch: Patch) -> str:
    """The text of CANDIDATE.md, which says why a patch is proposed."""
    what = "A model drafted this check" if patch.drafted_by_model else "It writes these lessons down"
    lines = [f"# Patch {patch.id}", "", f"{what}, in {', '.join(patch.files)}.", ""]
    for lesson in store.lessons.many(patch.lessons):
        lines += _case_for(store, lesson)
    return escape_tags("\n".join(lines))


def _case_for(store: Store, lesson: Lesson) -> Iterator[str]:
    yield from (f"## {' '.join(lesson.title.split())}", "", f"Lesson {lesson.id}, strength {lesson.strength:g}.", "")
    yield from (*(f"> {line}" for line in lesson.body.splitlines()), "", "### Evidence", "")
    for source in lesson.content.sources:
        yield f"- {source.type} {source.id}" + (f": “{' '.join(source.quote.split())}”" if source.quote else "")
    if not lesson.content.sources:
        yield f"- None is recorded. Its method is “{lesson.content.method}”."
    actions = [use.action for use in store.lessons.uses(lesson.survivor)]
    yield from ("", "### Verdicts", "")
    yield f"{actions.count(Action.USEFUL)} useful, {actions.count(Action.NOT_USEFUL)} not useful."
    yield from ("", " ".join(explain(store, lesson)), "")
