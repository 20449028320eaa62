"""The person's latest decisions, kept so that they can be taken back until the daemon restarts."""

import secrets
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from reflectd.config.errors import ReflectdError
from reflectd.daemon.runtime.pacing import in_steps
from reflectd.store.lessons.editor import Written
from reflectd.store.store import Store

REMEMBERED = 200
PER_STEP = 5
CHECKED_PER_STEP = 100

Reversal = Callable[[], object]  # undoes an effect outside the lessons' documents


@dataclass
class _Change:
    """What was done about one lesson."""

    lesson: str
    edits: list[Written]
    reversal: Reversal | None
    was_archived: bool

    @property
    def has_effect(self) -> bool:
        return bool(self.edits or self.reversal or self.was_archived)


@dataclass
class Decision:
    """One action of the person's, which may cover many lessons and is undone as a whole."""

    id: str = field(default_factory=lambda: secrets.token_hex(8))
    changes: list[_Change] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)  # why each of the other lessons was left as it is

    @property
    def lessons(self) -> list[str]:
        return [change.lesson for change in self.changes]


class UndoHistory:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._decisions: deque[Decision] = deque(maxlen=REMEMBERED)

    async def carry_out(
        self, lessons: Sequence[str], decide: Callable[[str], Reversal | None], *, stops_at_refusal: bool = False
    ) -> Decision:
        """Apply `decide` to each lesson as one undoable decision, a few at a time so that other requests can run."""
        decision, store, is_kept = Decision(), self._store, False
        async for step in in_steps(list(dict.fromkeys(lessons)), PER_STEP):
            with store.database.transaction():
                for lesson in step:
                    try:
                        was_archived = store.lessons.find(lesson).status == "archived"
                        with store.database.transaction(), store.editor.recording() as edits:
                            reversal = decide(lesson)
                        decision.changes.append(_Change(lesson, edits, reversal, was_archived))
                    except ReflectdError as error:
                        decision.refusals.append(str(error))
                        if stops_at_refusal:
                            break
            if not is_kept and (is_kept := any(change.has_effect for change in decision.changes)):
                self._decisions.append(decision)
            if stops_at_refusal and decision.refusals:
                break
        return decision

    async def undo(self, decision_id: str | None = None) -> Decision:
        """Undo that decision, or the latest. Returns the lessons that were put back, and why the others were not."""
        found = next((each for each in reversed(self._decisions) if decision_id in (None, each.id)), None)
        if found is None:
            raise ReflectdError(
                "There is nothing to undo. Decisions are remembered until the daemon restarts or its settings change; "
                "`reflectd restore` and `reflectd review reject` reverse older ones."
            )
        self._decisions.remove(found)
        undone = Decision(found.id)
        async for step in in_steps(found.changes[::-1], PER_STEP):
            with self._store.database.transaction():
                for change in step:
                    self._undo(change, undone)
        return undone

    def _undo(self, change: _Change, undone: Decision) -> None:
        try:
            with self._store.database.transaction():
                for edit in reversed(change.edits):
                    self._store.editor.undo(edit)
                if change.reversal:
                    change.reversal()
                # A restore is a usage event, and those are never taken back.
                if change.was_archived and (lesson := self._store.lessons.find(change.lesson)).is_live:
                    raise ReflectdError(f"“{lesson.title}” cannot go back to the archive. Retire it instead.")
            undone.changes.insert(0, change)
        except ReflectdError as error:
            undone.refusals.append(str(error))

    async def drop_forgotten(self) -> None:
        """Drop the changes to forgotten lessons, since an edit holds the text that it replaced."""
        for decision in list(self._decisions):
            gone: set[str] = set()
            async for step in in_steps(decision.lessons, CHECKED_PER_STEP):
                gone |= set(step) - {lesson.id for lesson in self._store.lessons.many(step)}
            decision.changes = [change for change in decision.changes if change.lesson not in gone]
